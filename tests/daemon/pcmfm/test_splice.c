// Where a newer receiver may take over. The two are made up, so that they can differ in any way.
#include "tests/support/check.h"

#include "daemon/pcmfm/demod/splice.h"

enum {
    BITS = 80000,
    STEP_SAMPLES = 10, // a bit
    NEWER_FIRST_BIT = 1013,
    NEVER = 0,
};

// Bits are numbered as they were sent.
struct story {
    size_t unlocked_from, unlocked_to;
    size_t wrong_bit;
    float wrong_margin;
    double late_bits;
    size_t slip_from; // from here on, it has counted one bit more
};

static struct soft_bits decide(const struct story *story, size_t bit, size_t first_bit,
                               float soft[SEGMENT_BITS])
{
    for (size_t index = 0; index < SEGMENT_BITS; index++) {
        const float sent = random_at(bit + index) % 2 ? 1 : -1;
        soft[index] = bit + index == story->wrong_bit ? -sent * story->wrong_margin : 5 * sent;
    }
    const bool locked = bit < story->unlocked_from || bit >= story->unlocked_to;
    return (struct soft_bits){
        .first_bit = bit - first_bit + (story->slip_from && bit >= story->slip_from),
        .first_sample = ((double)bit + story->late_bits) * STEP_SAMPLES,
        .count = SEGMENT_BITS,
        .soft = soft,
        .link = {.locked = locked, .llr_scale = locked},
    };
}

// The first bit that comes from the tape, or NEVER. Checks that none is lost or doubled there.
static size_t find_seam(struct story older, struct story newer, uint64_t unlocked_bits,
                        size_t tape_bits)
{
    struct tape tape;
    struct error error;
    float soft[SEGMENT_BITS];
    assert_true(tape_open(&tape, tape_bits, &error));
    for (size_t bit = NEWER_FIRST_BIT; bit < BITS; bit += SEGMENT_BITS) {
        const struct soft_bits run = decide(&newer, bit, NEWER_FIRST_BIT, soft);
        tape_record(&tape, &run);
    }
    struct seam seam = {.tape = &tape};
    size_t bit = 0;
    bool is_safe = false;
    for (; bit < BITS && !is_safe; bit += SEGMENT_BITS) {
        const struct soft_bits run = decide(&older, bit, 0, soft);
        is_safe = seam_is_safe(&seam, &run, unlocked_bits + bit);
    }
    if (is_safe) {
        tape_cut(&tape, seam.next_bit);
        const struct soft_bits *next = tape_play(&tape, HUGE_VAL);
        assert_near(next->first_sample / STEP_SAMPLES, (double)bit + newer.late_bits, 1e-6);
        decide(&newer, bit, 0, soft);
        assert_memory_equal(next->soft, soft, next->count * sizeof *soft);
    }
    tape_close(&tape);
    return is_safe ? bit : NEVER;
}

static void assert_seam_follows(size_t bit, struct story older, struct story newer)
{
    assert_in_range(find_seam(older, newer, 0, BITS), bit + SEAM_WARM_UP_BITS - SEGMENT_BITS,
                    bit + SEAM_WARM_UP_BITS + 4 * (size_t)SEGMENT_BITS);
}

static const struct story STEADY = {0};

static void agreement_hands_over_after_the_warm_up(void **state)
{
    (void)state;
    assert_seam_follows(NEWER_FIRST_BIT, STEADY, STEADY);
    assert_seam_follows(NEWER_FIRST_BIT, STEADY, (struct story){.late_bits = 0.2});
    assert_seam_follows(NEWER_FIRST_BIT, STEADY, (struct story){.late_bits = -0.2});
    assert_seam_follows(NEWER_FIRST_BIT, STEADY,
                        (struct story){.wrong_bit = 9000, .wrong_margin = 1});
}

static void a_contradiction_or_a_slip_starts_the_warm_up_again(void **state)
{
    (void)state;
    assert_seam_follows(9000, STEADY, (struct story){.wrong_bit = 9000, .wrong_margin = 5});
    assert_seam_follows(9000, (struct story){.slip_from = 9000}, STEADY);
}

static void time_without_lock_does_not_count(void **state)
{
    (void)state;
    const struct story fade = {.unlocked_to = 30000};
    assert_seam_follows(30000, fade, fade);
    assert_seam_follows(30000, STEADY, fade);
    assert_seam_follows(30000, fade, STEADY);
}

static void another_clock_or_a_cut_tape_never_takes_over(void **state)
{
    (void)state;
    assert_int_equal(find_seam(STEADY, (struct story){.late_bits = 0.3}, 0, BITS), NEVER);
    assert_int_equal(find_seam(STEADY, STEADY, 0, BITS / 2), NEVER);
}

static void noise_hands_over_only_when_the_clock_is_forgotten(void **state)
{
    (void)state;
    const struct story noise = {.unlocked_to = BITS};
    assert_int_equal(find_seam(noise, noise, 200000 - BITS, BITS), NEVER);
    assert_in_range(find_seam(noise, noise, SEAM_FORGOTTEN_BITS, BITS), SEAM_WARM_UP_BITS, 22000);

    const struct story rising = {.unlocked_to = 23000}; // perhaps heard for a while before that
    assert_true(find_seam(rising, rising, SEAM_FORGOTTEN_BITS, BITS) > 23000 + SEAM_WARM_UP_BITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agreement_hands_over_after_the_warm_up),
        cmocka_unit_test(a_contradiction_or_a_slip_starts_the_warm_up_again),
        cmocka_unit_test(time_without_lock_does_not_count),
        cmocka_unit_test(another_clock_or_a_cut_tape_never_takes_over),
        cmocka_unit_test(noise_hands_over_only_when_the_clock_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
