// The downconverter's kernels, each against its definition in double precision.
#include "dsp/frontend/downconverter.h"
#include "tests/support/check.h"
#include "tests/support/direct_msd.h"

enum {
    CHUNKS = 2, // the second begins with the first one's past
    STREAM_SAMPLES = CHUNKS * CHUNK_SAMPLES,
};

static double complex decimated_at(const double complex *stream, size_t output)
{
    static const double taps[HALF_BAND_PAST + 1] = {-1, 0, 9, 16, 9, 0, -1};
    double complex sum = 0;
    for (size_t back = 0; back < COUNT_OF(taps) && back <= 2 * output; back++)
        sum += taps[back] / 32 * stream[2 * output - back];
    return sum;
}

static void decimate_is_a_convolution(void **state)
{
    const struct frontend_kernels *kernels = frontend_kernels_for(level_under_test(state));
    uint64_t seed = 4;
    double complex exact[STREAM_SAMPLES];
    float complex samples[STREAM_SAMPLES];
    float complex decimated[STREAM_SAMPLES / 2];
    for (size_t i = 0; i < STREAM_SAMPLES; i++)
        samples[i] = (float complex)(exact[i] = exact_phasor(draw(&seed, 0, 1)));
    struct half_band half_band = {0};
    for (size_t at = 0; at < STREAM_SAMPLES; at += CHUNK_SAMPLES)
        kernels->decimate(&half_band, samples + at, decimated + at / 2);
    for (size_t i = 0; i < COUNT_OF(decimated); i++)
        assert_near(cabs((double complex)decimated[i] - decimated_at(exact, i)), 0, 1e-6);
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
        assert_near(
            cabs((double complex)out[i] - (job.half_band ? decimated_at(mixed, i) : mixed[i])), 0,
            tolerance);
    for (size_t part = 0; part < STREAM_SAMPLES / job.sum_samples; part++) {
        double complex sum = 0;
        for (size_t i = 0; i < job.sum_samples; i++)
            sum += (double complex)decoded[part * job.sum_samples + i];
        assert_near(cabs((double complex)sums[part] - sum), 0, 10 * tolerance);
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
        const float unusable[] = {NAN, INFINITY, -INFINITY, -1e16f};
        memcpy(bytes + 1 + 20 * sizeof(float), unusable, sizeof unusable);
        assert_downconverts(kernels, job, bytes + 1, cycles_per_sample);
    }
}

// Subnormal floats would make the later stages dozens of times slower.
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(decimate_is_a_convolution),
        AT_EACH_SIMD_LEVEL(downconvert_is_its_steps_in_turn_for_every_format),
        AT_EACH_SIMD_LEVEL(downconvert_lets_no_tiny_float_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
