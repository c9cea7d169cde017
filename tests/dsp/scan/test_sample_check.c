// Telling formats, clipping and silence from raw samples, over random links.
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/scan/sample_check.h"
#include "dsp/sim/generator.h"
#include "tests/support/check.h"
#include "tests/support/link.h"

enum {
    SAMPLES = 4096,
    LINKS = 200,
};

struct trial {
    uint64_t seed;
    _Alignas(float) uint8_t bytes[SAMPLES * IQ_MAX_SAMPLE_BYTES];
};

static bool next_bit(void *seed)
{
    return draw(seed, 0, 1) < 0.5;
}

// From a bare signal to bare noise.
static struct excerpt draw_link(struct trial *trial, enum iq_format format, double level_dbfs)
{
    uint64_t *seed = &trial->seed;
    const struct generator_settings settings = {
        .format = format,
        .sample_rate_hz = 1,
        .bit_rate_hz = exp(-draw(seed, 1, 5)),
        .frequency_offset_hz = draw(seed, -0.2, 0.2),
        .mod_index = 0.7,
        .has_noise = draw(seed, 0, 1) < 0.9,
        .ebn0_db = draw(seed, 0, 50),
        .rms_level = pow(10, level_dbfs / 20),
        .seed = *seed,
        .simd = simd_best_level(),
    };
    struct error error;
    struct generator *generator =
        must_have(generator_create(&settings, (struct bit_source){next_bit, seed}, &error), &error);
    generator_fill(generator, trial->bytes, SAMPLES);
    generator_destroy(generator);
    return (struct excerpt){trial->bytes, SAMPLES, .format = format};
}

static struct excerpt read_as(struct excerpt excerpt, enum iq_format format)
{
    excerpt.count = excerpt.count * iq_sample_bytes(excerpt.format) / iq_sample_bytes(format);
    excerpt.format = format;
    return excerpt;
}

static double faintest_dbfs(enum iq_format format)
{
    return iq_sample_bytes(format) == 2 ? -40 : -80;
}

static void sound_samples_raise_no_suspicion(void **state)
{
    (void)state;
    struct trial trial = {0};
    for (int link = 0; link < LINKS; link++) {
        const enum iq_format format = link % 4;
        const double level_dbfs = draw(&trial.seed, faintest_dbfs(format), -8);
        const struct sample_check_result result =
            sample_check(draw_link(&trial, format, level_dbfs));
        if (result.likely_format != format || result.is_constant || result.is_real ||
            result.clipped_share > 0)
            fail_msg("link %d, at %.1f dBFS: format %d, clipped %g", link, level_dbfs,
                     result.likely_format, result.clipped_share);
    }
}

static void each_format_is_known_when_read_as_any_other(void **state)
{
    (void)state;
    struct trial trial = {0};
    for (int link = 0; link < LINKS / 4; link++) {
        const enum iq_format format = link % 4;
        const double level_dbfs = draw(&trial.seed, faintest_dbfs(format), -12);
        const struct excerpt excerpt = draw_link(&trial, format, level_dbfs);
        for (enum iq_format other = IQ_CI16; other <= IQ_CU8; other++)
            if (sample_check(read_as(excerpt, other)).likely_format != format)
                fail_msg("link %d, at %.1f dBFS: %d was not known as %d", link, level_dbfs, format,
                         other);
    }
}

static void clipping_is_measured_at_whatever_level_it_happens(void **state)
{
    (void)state;
    struct trial trial = {0};
    for (int link = 0; link < LINKS / 4; link++) {
        const struct excerpt excerpt = draw_link(&trial, IQ_CI16, draw(&trial.seed, -23, -14));
        int16_t *parts = (int16_t *)trial.bytes;
        double clipped = 0;
        for (int16_t *part = parts; part < parts + (size_t)2 * SAMPLES; part += 2) {
            clipped += abs(part[0]) >= 2048 || abs(part[1]) >= 2048;
            part[0] = (int16_t)clamp(part[0], -2048, 2047); // a converter of 12 bits
            part[1] = (int16_t)clamp(part[1], -2048, 2047);
        }
        assert_near(sample_check(excerpt).clipped_share, clipped / SAMPLES, 0.03);
    }
}

static void overdriven_samples_are_clipped_and_of_their_own_format(void **state)
{
    (void)state;
    static const enum iq_format formats[] = {IQ_CI16, IQ_CI8, IQ_CU8};
    struct trial trial = {0};
    for (int link = 0; link < LINKS; link++) {
        const enum iq_format format = formats[link % 3];
        const double level_dbfs = draw(&trial.seed, 1, 50);
        const struct sample_check_result result =
            sample_check(draw_link(&trial, format, level_dbfs));
        if (result.likely_format != format || result.clipped_share == 0)
            fail_msg("link %d, at %.1f dBFS: format %d for %d, clipped %g", link, level_dbfs,
                     result.likely_format, format, result.clipped_share);
    }
}

static void one_channel_twice_or_beside_silence_is_real(void **state)
{
    (void)state;
    struct trial trial = {0};
    for (int link = 0; link < LINKS / 4; link++) {
        const enum iq_format format = link % 4;
        const struct excerpt excerpt = draw_link(&trial, format, draw(&trial.seed, -30, -10));
        const size_t bytes = iq_sample_bytes(format) / 2;
        for (uint8_t *part = trial.bytes; part < trial.bytes + 2 * bytes * SAMPLES;
             part += 2 * bytes) {
            if (link % 3 == 0)
                memcpy(part + bytes, part, bytes);
            else
                memset(link % 3 == 1 ? part : part + bytes, format == IQ_CU8 ? 128 : 0, bytes);
        }
        const struct sample_check_result result = sample_check(excerpt);
        if (!result.is_real || result.likely_format != format)
            fail_msg("link %d: format %d for %d", link, result.likely_format, format);
    }
}

static void constant_samples_and_those_that_are_no_number_are_seen(void **state)
{
    (void)state;
    float parts[] = {1, -1, 1, -1, 1, -1, 1, -1};
    const struct excerpt excerpt = {parts, 4, .format = IQ_CF32};
    assert_true(sample_check(excerpt).is_constant);
    parts[2] = parts[3] = NAN;
    parts[7] = -INFINITY;
    assert_false(sample_check(excerpt).is_constant);
    assert_int_equal(count_non_finite(excerpt), 2);
    assert_int_equal(count_non_finite(read_as(excerpt, IQ_CI16)), 0);
}

// The largest floats overflow a sum, and must not count for that.
static void a_non_finite_part_is_counted_at_any_place(void **state)
{
    (void)state;
    const float backgrounds[] = {0.5f, FLT_MAX}, bad_parts[] = {NAN, INFINITY, -INFINITY};
    float parts[2 * 40];
    for (size_t kind = 0; kind < COUNT_OF(backgrounds); kind++) {
        for (size_t at = 0; at < COUNT_OF(parts); at++)
            parts[at] = backgrounds[kind];
        for (size_t count = 0; count <= COUNT_OF(parts) / 2; count++) {
            const struct excerpt excerpt = {parts, count, .format = IQ_CF32};
            assert_int_equal(count_non_finite(excerpt), 0);
            for (size_t at = 0; at < COUNT_OF(parts); at++) {
                parts[at] = bad_parts[at % COUNT_OF(bad_parts)];
                assert_int_equal(count_non_finite(excerpt), at < 2 * count);
                parts[at] = backgrounds[kind];
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_non_finite_part_is_counted_at_any_place),
        cmocka_unit_test(sound_samples_raise_no_suspicion),
        cmocka_unit_test(each_format_is_known_when_read_as_any_other),
        cmocka_unit_test(clipping_is_measured_at_whatever_level_it_happens),
        cmocka_unit_test(overdriven_samples_are_clipped_and_of_their_own_format),
        cmocka_unit_test(one_channel_twice_or_beside_silence_is_real),
        cmocka_unit_test(constant_samples_and_those_that_are_no_number_are_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
