// The output formats.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "daemon/pipeline/encoder.h"
#include "dsp/random.h"

enum {
    BITS = 10 * ENCODER_BATCH_BYTES + 3
};

struct recording {
    uint8_t bytes[BITS];
    size_t count;
};

static void record(void *context, const uint8_t *bytes, size_t count)
{
    struct recording *recording = context;
    assert_in_range(count, 1, ENCODER_BATCH_BYTES);
    memcpy(recording->bytes + recording->count, bytes, count);
    recording->count += count;
}

static void only_whole_bytes_leave_before_the_end(void **state)
{
    (void)state;
    const float margins[] = {1, -1, 0, 2, 1e-9f, -5, -1, 1, 1, -1, 1};
    struct recording recording = {0};
    struct encoder encoder = {.format = OUTPUT_PACKED, .sink = {record, &recording}};
    encoder_take(&encoder, &(struct decisions){.margins = margins, .count = 11});
    encoder_emit(&encoder);
    assert_int_equal(recording.count, 1);
    encoder_finish(&encoder);
    assert_int_equal(recording.count, 2);
    assert_memory_equal(recording.bytes, "\x99\xA0", 2);
}

static bool bit_at(size_t index)
{
    return index < BITS && random_at(index) % 2;
}

static void encode_in_uneven_runs(enum output_format format, struct recording *recording)
{
    struct encoder encoder = {.format = format, .sink = {record, recording}};
    for (size_t done = 0, step = 0; done < BITS; step++) {
        float margins[100];
        size_t count = 0;
        for (; count < step % 100 && done < BITS; count++)
            margins[count] = bit_at(done++) ? 1 : -1;
        encoder_take(&encoder, &(struct decisions){.margins = margins, .count = count});
    }
    encoder_finish(&encoder);
}

static void runs_of_any_length_are_packed(void **state)
{
    (void)state;
    struct recording recording = {0};
    encode_in_uneven_runs(OUTPUT_PACKED, &recording);
    assert_int_equal(recording.count, (BITS + 7) / 8);
    for (size_t bit = 0; bit < 8 * recording.count; bit++)
        assert_int_equal(recording.bytes[bit / 8] >> (7 - bit % 8) & 1, bit_at(bit));
}

static void runs_of_any_length_are_unpacked(void **state)
{
    (void)state;
    struct recording recording = {0};
    encode_in_uneven_runs(OUTPUT_UNPACKED, &recording);
    assert_int_equal(recording.count, BITS);
    for (size_t bit = 0; bit < BITS; bit++)
        assert_int_equal(recording.bytes[bit], bit_at(bit));
}

static void soft_bits_are_eighths_that_saturate_and_keep_their_sign(void **state)
{
    (void)state;
    const float margins[] = {1, -2.55f, 1e-9f, -1e-9f, 0, 1e30f, -1e30f};
    const int8_t expected[] = {4, -10, 1, -1, 0, 127, -127};
    struct recording recording = {0};
    struct encoder encoder = {.format = OUTPUT_SOFT, .sink = {record, &recording}};
    encoder_take(&encoder, &(struct decisions){.margins = margins,
                                               .count = sizeof expected,
                                               .link.log_odds_per_margin = 0.5f});
    encoder_finish(&encoder);
    assert_int_equal(recording.count, sizeof expected);
    assert_memory_equal(recording.bytes, expected, sizeof expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_bytes_leave_before_the_end),
        cmocka_unit_test(runs_of_any_length_are_packed),
        cmocka_unit_test(runs_of_any_length_are_unpacked),
        cmocka_unit_test(soft_bits_are_eighths_that_saturate_and_keep_their_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
