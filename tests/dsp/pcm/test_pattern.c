// Test data: the PN sequences against their known beginnings, and the random bits.
#include "tests/support/check.h"

#include "dsp/pcm/pattern.h"

static uint64_t next_word(struct pattern *pattern)
{
    uint64_t word = 0;
    for (int bit = 0; bit < 64; bit++)
        word = word << 1 | pattern_next(pattern);
    return word;
}

static void pn_sequences_begin_as_published(void **state)
{
    (void)state;
    static const uint64_t beginnings[] = {
        [PATTERN_PN9] = 0xFF83DF1732094ED1,  [PATTERN_PN11] = 0xFFE00C078331FEC0,
        [PATTERN_PN15] = 0xFFFE000400180050, [PATTERN_PN20] = 0xFFFFF1C71C8DC8D2,
        [PATTERN_PN23] = 0xFFFFFE00007C001F, [PATTERN_PN31] = 0xFFFFFFFE0000001C,
    };
    for (enum pattern_kind kind = PATTERN_PN9; kind < COUNT_OF(beginnings); kind++) {
        struct pattern pattern = pattern_start(kind, 77);
        assert_int_equal(next_word(&pattern), beginnings[kind]);
    }
}

static void a_word_at_a_time_is_the_same_sequence(void **state)
{
    (void)state;
    for (enum pattern_kind kind = PATTERN_PN9; kind <= PATTERN_PN31; kind++) {
        struct pattern pattern = pattern_start(kind, 0);
        uint32_t word = (uint32_t)next_word(&pattern);
        for (int pair = 0; pair < 1000; pair++) {
            const uint32_t first = recurrence_next_word(pattern_recurrence(kind), word);
            word = recurrence_next_word(pattern_recurrence(kind), first);
            assert_int_equal((uint64_t)first << 32 | word, next_word(&pattern));
        }
    }
}

static void pn15_has_the_full_period(void **state)
{
    (void)state;
    struct pattern pattern = pattern_start(PATTERN_PN15, 0), fresh = pattern;
    int ones = 0;
    for (int bit = 0; bit < 32767; bit++)
        ones += pattern_next(&pattern);
    assert_int_equal(ones, 16384);
    assert_int_equal(next_word(&pattern), next_word(&fresh));
}

static void random_bits_are_balanced_and_unrelated_between_seeds(void **state)
{
    (void)state;
    struct pattern first = pattern_start(PATTERN_RANDOM, 0);
    struct pattern second = pattern_start(PATTERN_RANDOM, 1);
    int ones = 0, differences = 0, lagged_differences = 0;
    bool previous = false;
    for (int index = 0; index < 40000; index++) {
        const bool bit = pattern_next(&first), other = pattern_next(&second);
        ones += bit;
        differences += bit != other;
        lagged_differences += bit != previous;
        previous = other;
    }
    // Five standard deviations.
    assert_in_range(ones, 19500, 20500);
    assert_in_range(differences, 19500, 20500);
    assert_in_range(lagged_differences, 19500, 20500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pn_sequences_begin_as_published),
        cmocka_unit_test(a_word_at_a_time_is_the_same_sequence),
        cmocka_unit_test(pn15_has_the_full_period),
        cmocka_unit_test(random_bits_are_balanced_and_unrelated_between_seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
