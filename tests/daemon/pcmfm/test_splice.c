// Where the outputs of two receivers may be spliced. Both are simulated, so that they can differ in
// any way.
#include "tests/support/check.h"

#include "daemon/pcmfm/demod/splice.h"

enum {
    BITS = 80000,
    STEP_SAMPLES = 10, // a bit
    NEWER_FIRST_BIT = 1013,
    NEVER = 0,
};

// Bits are numbered as they were sent.
struct receiver_model {
    size_t unlocked_from, unlocked_to;
    size_t wrong_bit;
    float wrong_magnitude;
    double late_bits;
    size_t slip_from; // from here on, it has counted one bit more
};

static struct soft_bits decide(const struct receiver_model *model, size_t bit, size_t first_bit,
                               float soft[SEGMENT_BITS])
{
    for (size_t index = 0; index < SEGMENT_BITS; index++) {
        const float sent = random_at(bit + index) % 2 ? 1 : -1;
        soft[index] = bit + index == model->wrong_bit ? -sent * model->wrong_magnitude : 5 * sent;
    }
    const bool locked = bit < model->unlocked_from || bit >= model->unlocked_to;
    return (struct soft_bits){
        .first_bit = bit - first_bit + (model->slip_from && bit >= model->slip_from),
        .first_sample = ((double)bit + model->late_bits) * STEP_SAMPLES,
        .count = SEGMENT_BITS,
        .soft = soft,
        .link = {.locked = locked, .llr_scale = locked},
    };
}

// The first bit that comes from the newer receiver, or NEVER. Checks that no bit is lost or doubled
// there.
static size_t find_splice(struct receiver_model older, struct receiver_model newer,
                          uint64_t unlocked_bits, size_t newer_bits)
{
    static struct chunk_output output;
    float soft[SEGMENT_BITS];
    chunk_output_clear(&output);
    for (size_t bit = NEWER_FIRST_BIT; bit < newer_bits; bit += SEGMENT_BITS) {
        const struct soft_bits run = decide(&newer, bit, NEWER_FIRST_BIT, soft);
        chunk_output_append(&output, &run);
    }
    struct splice splice = {.output = &output};
    size_t bit = 0;
    bool is_safe = false;
    for (; bit < BITS && !is_safe; bit += SEGMENT_BITS) {
        const struct soft_bits run = decide(&older, bit, 0, soft);
        is_safe = splice_is_safe(&splice, &run, unlocked_bits + bit);
    }
    if (is_safe) {
        chunk_output_skip_to(&output, splice.next_bit);
        const struct soft_bits *next = chunk_output_next(&output, HUGE_VAL);
        assert_near(next->first_sample / STEP_SAMPLES, (double)bit + newer.late_bits, 1e-6);
        decide(&newer, bit, 0, soft);
        assert_memory_equal(next->soft, soft, next->count * sizeof *soft);
    }
    return is_safe ? bit : NEVER;
}

static void assert_splice_follows(size_t bit, struct receiver_model older,
                                  struct receiver_model newer)
{
    assert_in_range(find_splice(older, newer, 0, BITS), bit + SPLICE_WARM_UP_BITS - SEGMENT_BITS,
                    bit + SPLICE_WARM_UP_BITS + 4 * (size_t)SEGMENT_BITS);
}

static const struct receiver_model STEADY = {0};

static void agreement_hands_over_after_the_warm_up(void **state)
{
    (void)state;
    assert_splice_follows(NEWER_FIRST_BIT, STEADY, STEADY);
    assert_splice_follows(NEWER_FIRST_BIT, STEADY, (struct receiver_model){.late_bits = 0.2});
    assert_splice_follows(NEWER_FIRST_BIT, STEADY, (struct receiver_model){.late_bits = -0.2});
    assert_splice_follows(NEWER_FIRST_BIT, STEADY,
                          (struct receiver_model){.wrong_bit = 9000, .wrong_magnitude = 1});
}

static void a_contradiction_or_a_slip_starts_the_warm_up_again(void **state)
{
    (void)state;
    assert_splice_follows(9000, STEADY,
                          (struct receiver_model){.wrong_bit = 9000, .wrong_magnitude = 5});
    assert_splice_follows(9000, (struct receiver_model){.slip_from = 9000}, STEADY);
}

static void time_without_lock_does_not_count(void **state)
{
    (void)state;
    const struct receiver_model fade = {.unlocked_to = 30000};
    assert_splice_follows(30000, fade, fade);
    assert_splice_follows(30000, STEADY, fade);
    assert_splice_follows(30000, fade, STEADY);
}

static void another_clock_or_an_overflowed_output_never_takes_over(void **state)
{
    (void)state;
    assert_int_equal(find_splice(STEADY, (struct receiver_model){.late_bits = 0.3}, 0, BITS),
                     NEVER);
    assert_int_equal(find_splice(STEADY, STEADY, 0, 2 * (size_t)CHUNK_OUTPUT_BITS), NEVER);
}

static void noise_hands_over_only_when_the_clock_is_forgotten(void **state)
{
    (void)state;
    const struct receiver_model noise = {.unlocked_to = BITS};
    assert_int_equal(find_splice(noise, noise, 200000 - BITS, BITS), NEVER);
    assert_in_range(find_splice(noise, noise, SPLICE_FORGOTTEN_BITS, BITS), SPLICE_WARM_UP_BITS,
                    22000);

    const struct receiver_model rising = {.unlocked_to =
                                              // the signal may be there for a while before lock
                                          23000};
    assert_true(find_splice(rising, rising, SPLICE_FORGOTTEN_BITS, BITS) >
                23000 + SPLICE_WARM_UP_BITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agreement_hands_over_after_the_warm_up),
        cmocka_unit_test(a_contradiction_or_a_slip_starts_the_warm_up_again),
        cmocka_unit_test(time_without_lock_does_not_count),
        cmocka_unit_test(another_clock_or_an_overflowed_output_never_takes_over),
        cmocka_unit_test(noise_hands_over_only_when_the_clock_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
