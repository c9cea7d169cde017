// The BERT, on patterns whose faults are put there bit by bit.
#include "tests/support/check.h"

#include <stdlib.h>

#include "dsp/pcm/bert.h"
#include "tests/support/bit_string.h"

enum {
    BITS = 20000,
    RECENT_BITS = 4096,
    LOCKING_BITS = 128,
};

#define FOR_EACH_PN(kind)                                                                          \
    for (enum pattern_kind kind = PATTERN_PN9; (kind) <= PATTERN_PN31; (kind)++)

static struct bit_string *pattern_under(enum pattern_kind kind, enum line_code code)
{
    struct bit_string *line = bit_string_create();
    struct pattern pattern = pattern_start(kind, 0);
    struct line_coder coder = line_coder_start(code, false);
    coder.line = 0x1234;
    while (line->count < BITS)
        bit_string_add(line, line_encode(&coder, pattern_next(&pattern)), 1);
    return line;
}

static void take_run(void *bert, const struct soft_bits *run)
{
    bert_take(bert, run);
}

// Frees the line.
static struct bert_status test(struct bit_string *line, enum pattern_kind kind, enum line_code code)
{
    struct bert bert;
    bert_init(&bert, kind, code, RECENT_BITS);
    bit_string_decode(line, code, kind, take_run, &bert);
    bert_finish(&bert);
    free(line);
    return bert_read(&bert);
}

static uint64_t add_errors(struct bit_string *line, size_t first, size_t end, double rate)
{
    uint64_t errors = 0, seed = first;
    for (size_t bit = first; bit < end; bit++) {
        const bool is_wrong = draw(&seed, 0, 1) < rate;
        line->bits[bit] ^= is_wrong;
        errors += is_wrong;
    }
    return errors;
}

static void each_wrong_bit_counts_once_in_either_polarity(void **state)
{
    (void)state;
    static const double rates[] = {0, 1e-3, 1e-2, 0.1};
    FOR_EACH_PN (kind) {
        for (size_t index = 0; index < 2 * COUNT_OF(rates); index++) {
            struct bit_string *line = pattern_under(kind, CODE_NRZ_L);
            bit_string_invert(line, 0, index % 2 * BITS);
            const uint64_t errors = add_errors(line, LOCKING_BITS, BITS, rates[index / 2]);
            const struct bert_status status = test(line, kind, CODE_NRZ_L);
            assert_true(status.locked);
            assert_int_equal(status.is_inverted, index % 2);
            assert_int_equal(status.total.errors, errors);
            assert_in_range(status.total.bits, BITS - LOCKING_BITS, BITS);
            assert_int_equal(status.slips + status.lock_losses, 0);
        }
    }
}

// Near its start PN31 is mostly zeros, and differs little from itself a bit later.
static void a_slip_is_no_error(void **state)
{
    (void)state;
    static const int slips[] = {1, -1, 2, -7, 100};
    FOR_EACH_PN (kind) {
        for (size_t at = 200; at < 3000; at += 37) {
            struct bit_string *line = pattern_under(kind, CODE_NRZ_L);
            bit_string_slip(line, at, slips[at % COUNT_OF(slips)]);
            const struct bert_status status = test(line, kind, CODE_NRZ_L);
            assert_int_equal(status.slips, 1);
            assert_int_equal(status.total.errors, 0);
            assert_int_equal(status.lock_losses, 0);
            assert_in_range(status.total.bits, BITS - 600, BITS);
        }
    }
}

static void a_burst_is_errors_and_a_long_fade_a_loss(void **state)
{
    (void)state;
    FOR_EACH_PN (kind) {
        struct bit_string *line = pattern_under(kind, CODE_NRZ_L);
        const uint64_t errors = add_errors(line, 3000, 4024, 0.5) + add_errors(line, 6000, 6300, 1);
        add_errors(line, 10000, 13000, 0.5);
        const struct bert_status status = test(line, kind, CODE_NRZ_L);
        assert_int_equal(status.total.errors, errors);
        assert_int_equal(status.lock_losses, 1);
        assert_in_range(status.uncompared_bits, 3000, 3000 + 3 * LOCKING_BITS);
        assert_in_range(status.total.bits + status.uncompared_bits, BITS - LOCKING_BITS, BITS);
        assert_int_equal(status.slips, 0);
        assert_true(status.locked);
    }
}

static void a_slip_within_a_fade_is_counted(void **state)
{
    (void)state;
    struct bit_string *line = pattern_under(PATTERN_PN15, CODE_NRZ_L);
    add_errors(line, 10000, 13000, 0.5);
    bit_string_slip(line, 11000, 1);
    assert_int_equal(test(line, PATTERN_PN15, CODE_NRZ_L).slips, 1);
}

static void constant_bits_noise_and_other_patterns_give_no_lock(void **state)
{
    (void)state;
    FOR_EACH_PN (kind) {
        for (enum pattern_kind other = PATTERN_RANDOM; other <= PATTERN_PN31; other++) {
            struct bit_string *line =
                other == kind ? bit_string_create() : pattern_under(other, CODE_NRZ_L);
            line->count = BITS;
            bit_string_invert(line, BITS / 2, BITS / 2);
            const struct bert_status status = test(line, kind, CODE_RNRZ_L);
            assert_false(status.locked);
            assert_int_equal(status.total.bits + status.lock_losses, 0);
        }
    }
}

static void zeros_after_the_pattern_end_the_lock_and_are_no_errors(void **state)
{
    (void)state;
    struct bit_string *line = pattern_under(PATTERN_PN15, CODE_NRZ_L);
    line->count += 2000;
    const struct bert_status status = test(line, PATTERN_PN15, CODE_NRZ_L);
    assert_false(status.locked);
    assert_int_equal(status.total.errors, 0);
}

static void the_pattern_is_found_on_either_side_of_the_randomizer(void **state)
{
    (void)state;
    FOR_EACH_PN (kind) {
        for (int is_randomized = 0; is_randomized < 2; is_randomized++) {
            struct bit_string *line = pattern_under(kind, is_randomized ? CODE_RNRZ_L : CODE_NRZ_L);
            line->bits[5000] ^= 1;
            const struct bert_status status = test(line, kind, CODE_RNRZ_L);
            assert_int_equal(status.is_on_line, !is_randomized);
            assert_int_equal(status.total.errors, is_randomized ? 3 : 1);
        }
    }
}

static void a_source_that_dies_behind_the_randomizer_is_not_taken_for_pn15(void **state)
{
    (void)state;
    struct bit_string *line = pattern_under(PATTERN_PN15, CODE_RNRZ_L);
    for (size_t bit = BITS / 2; bit < BITS; bit++)
        line->bits[bit] = line->bits[bit - 14] ^ line->bits[bit - 15];
    assert_false(test(line, PATTERN_PN15, CODE_RNRZ_L).locked);
}

static void the_recent_count_forgets(void **state)
{
    (void)state;
    struct bit_string *line = pattern_under(PATTERN_PN23, CODE_NRZ_L);
    add_errors(line, 1000, BITS - RECENT_BITS - 2 * LOCKING_BITS, 0.01);
    line->bits[BITS - 1000] ^= 1;
    const struct bert_status status = test(line, PATTERN_PN23, CODE_NRZ_L);
    assert_true(status.total.errors > 100);
    assert_int_equal(status.recent.errors, 1);
    assert_in_range(status.recent.bits, RECENT_BITS * 7 / 8, RECENT_BITS + LOCKING_BITS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_wrong_bit_counts_once_in_either_polarity),
        cmocka_unit_test(a_slip_is_no_error),
        cmocka_unit_test(a_burst_is_errors_and_a_long_fade_a_loss),
        cmocka_unit_test(a_slip_within_a_fade_is_counted),
        cmocka_unit_test(constant_bits_noise_and_other_patterns_give_no_lock),
        cmocka_unit_test(zeros_after_the_pattern_end_the_lock_and_are_no_errors),
        cmocka_unit_test(the_pattern_is_found_on_either_side_of_the_randomizer),
        cmocka_unit_test(a_source_that_dies_behind_the_randomizer_is_not_taken_for_pn15),
        cmocka_unit_test(the_recent_count_forgets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
