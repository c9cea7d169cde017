// The front end's kernels, each against its definition in double precision.
#include "dsp/base/memory.h"
#include "dsp/frontend/kernels.h"
#include "tests/support/check.h"
#include "tests/support/direct_msd.h"

enum {
    CHUNKS = 2, // the second begins with the first one's past
    STREAM_SAMPLES = CHUNKS * CHUNK_SAMPLES,
};

static double complex halved_at(const double complex *stream, size_t output)
{
    static const double taps[HALF_BAND_PAST + 1] = {-1, 0, 9, 16, 9, 0, -1};
    double complex sum = 0;
    for (size_t back = 0; back < COUNT_OF(taps) && back <= 2 * output; back++)
        sum += taps[back] / 32 * stream[2 * output - back];
    return sum;
}

static void halve_is_a_convolution(void **state)
{
    const struct frontend_kernels *kernels = frontend_kernels_for(level_under_test(state));
    uint64_t seed = 4;
    double complex exact[STREAM_SAMPLES];
    float complex samples[STREAM_SAMPLES];
    float complex halved[STREAM_SAMPLES / 2];
    for (size_t i = 0; i < STREAM_SAMPLES; i++)
        samples[i] = (float complex)(exact[i] = exact_phasor(draw(&seed, 0, 1)));
    struct half_band half_band = {0};
    for (size_t at = 0; at < STREAM_SAMPLES; at += CHUNK_SAMPLES)
        kernels->decimate(&half_band, samples + at, halved + at / 2);
    for (size_t i = 0; i < COUNT_OF(halved); i++)
        assert_near(cabs((double complex)halved[i] - halved_at(exact, i)), 0, 1e-6);
}

// Plain C's `decode`, which has its own test, says what the bytes mean.
static void assert_downconverts(const struct frontend_kernels *kernels, struct downconversion job,
                                const uint8_t *raw, double cycles_per_sample)
{
    float complex decoded[STREAM_SAMPLES];
    const double energy = base_kernels_plain.decode(job.format, raw, STREAM_SAMPLES, decoded);
    const double tolerance = 1e-5 * sqrt(energy / STREAM_SAMPLES);
    double complex mixed[STREAM_SAMPLES];
    for (size_t i = 0; i < STREAM_SAMPLES; i++)
        mixed[i] = (double complex)(decoded[i] - job.dc) *
                   (job.nco ? exact_phasor(0.3 + cycles_per_sample * (double)i) : 1);

    const size_t decimation = job.half_band ? 2 : 1;
    float complex out[STREAM_SAMPLES];
    float complex sums[STREAM_SAMPLES / WIDEST_LANES];
    double found_energy = 0;
    for (size_t at = 0; at < STREAM_SAMPLES; at += CHUNK_SAMPLES) {
        job.start = (float complex)exact_phasor(0.3 + cycles_per_sample * (double)at);
        job.sums = sums + at / job.sum_samples;
        job.later_raw = raw;
        found_energy += (double)kernels->downconvert(&job, raw + at * iq_sample_bytes(job.format),
                                                     out + at / decimation);
    }
    assert_near(found_energy, energy, 1e-5 * energy);
    for (size_t i = 0; i < STREAM_SAMPLES / decimation; i++)
        assert_near(cabs((double complex)out[i] - (job.half_band ? halved_at(mixed, i) : mixed[i])),
                    0, tolerance);
    for (size_t piece = 0; piece < STREAM_SAMPLES / job.sum_samples; piece++) {
        double complex sum = 0;
        for (size_t i = 0; i < job.sum_samples; i++)
            sum += (double complex)decoded[piece * job.sum_samples + i];
        assert_near(cabs((double complex)sums[piece] - sum), 0, 10 * tolerance);
    }
}

static void downconvert_is_its_steps_in_turn_for_every_format(void **state)
{
    const struct frontend_kernels *kernels = frontend_kernels_for(level_under_test(state));
    const double cycles_per_sample = -0.0731;
    struct nco nco;
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        nco_set(&nco, i, (float complex)exact_phasor(cycles_per_sample * i));
    uint64_t seed = 5;
    float complex samples[STREAM_SAMPLES];
    for (size_t i = 0; i < STREAM_SAMPLES; i++)
        samples[i] = (float complex)exact_phasor(draw(&seed, 0, 1));

    for (unsigned trial = 0; trial < 4 * 4 * 5; trial++) {
        struct half_band half_band = {0};
        const struct downconversion job = {.format = (enum iq_format)(trial % 4),
                                           .nco = trial & 4 ? &nco : NULL,
                                           .half_band = trial & 8 ? &half_band : NULL,
                                           .sum_samples = (size_t)CHUNK_SAMPLES >> trial / 16,
                                           .dc = complex_of(0.25f, -0.125f)};
        uint8_t bytes[1 + STREAM_SAMPLES * IQ_MAX_SAMPLE_BYTES];
        kernels->base->encode(job.format, samples, STREAM_SAMPLES, bytes + 1);
        const float unfit[] = {NAN, INFINITY, -INFINITY, -1e16f};
        memcpy(bytes + 1 + 20 * sizeof(float), unfit, sizeof unfit);
        assert_downconverts(kernels, job, bytes + 1, cycles_per_sample);
    }
}

// They would make the later stages dozens of times slower.
static void downconvert_lets_no_tiny_float_through(void **state)
{
    float complex samples[CHUNK_SAMPLES];
    float complex out[CHUNK_SAMPLES];
    float complex sum;
    for (size_t i = 0; i < CHUNK_SAMPLES; i++)
        samples[i] = complex_of(1e-40f, -SMALLEST_SAMPLE / 2);
    const struct downconversion job = {.format = IQ_CF32,
                                       .sum_samples = CHUNK_SAMPLES,
                                       .sums = &sum,
                                       .later_raw = (const uint8_t *)samples};
    frontend_kernels_for(level_under_test(state))->downconvert(&job, samples, out);
    for (size_t i = 0; i < CHUNK_SAMPLES; i++)
        assert_true(out[i] == 0);
}

static void resample_takes_one_dot_product_for_each_output(void **state)
{
    enum {
        PHASES = 37,
        MOST_TAPS = 24
    };
    static const double samples_per_bit[] = {2.5, 7, 8, 10.41667, 13, 14, 14.0001, 21.9};
    uint64_t seed = 6;
    float complex inputs[4 * SEGMENT_SAMPLES];
    float doubled_taps[2 * MOST_TAPS * PHASES];
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = (float complex)exact_phasor(draw(&seed, 0, 1));
    for (size_t i = 0; i < COUNT_OF(doubled_taps); i += 2)
        doubled_taps[i] = doubled_taps[i + 1] = (float)draw(&seed, -1, 1);

    for (size_t taps = POLYPHASE_TAP_GROUP; taps <= MOST_TAPS; taps += POLYPHASE_TAP_GROUP) {
        for (size_t i = 0; i < COUNT_OF(samples_per_bit); i++) {
            const struct polyphase_bank bank = {
                taps, PHASES, (uint64_t)llround(0x1p32 * samples_per_bit[i] / SAMPLES_PER_BIT),
                doubled_taps, i % 2 ? -1 : 1};
            const uint64_t start = (uint64_t)draw(&seed, 0, 0x1p35);
            struct segment_samples segment;
            frontend_kernels_for(level_under_test(state))->resample(&bank, inputs, start, &segment);
            for (size_t n = 0; n < SEGMENT_SAMPLES; n++) {
                const double at = (double)(start + n * bank.step) / 0x1p32;
                const size_t phase = (size_t)((at - floor(at)) * PHASES);
                double complex sum = 0;
                for (size_t tap = 0; tap < taps; tap++)
                    sum += (double)doubled_taps[2 * (phase * taps + tap)] *
                           (double complex)inputs[(size_t)at + tap];
                assert_near(cabs(segment_sample(&segment, n) - (i % 2 ? conj(sum) : sum)), 0, 1e-5);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(halve_is_a_convolution),
        AT_EACH_SIMD_LEVEL(downconvert_is_its_steps_in_turn_for_every_format),
        AT_EACH_SIMD_LEVEL(downconvert_lets_no_tiny_float_through),
        AT_EACH_SIMD_LEVEL(resample_takes_one_dot_product_for_each_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
