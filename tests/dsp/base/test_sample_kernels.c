// The kernels on runs of samples and on series, each against its definition in double precision.
#include "dsp/base/kernels.h"
#include "dsp/base/memory.h"
#include "tests/support/check.h"

enum {
    LONGEST = 1009
};

static const size_t awkward_lengths[] = {0, 1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65, LONGEST};
static const enum iq_format formats[] = {IQ_CI16, IQ_CF32, IQ_CI8, IQ_CU8};

static double part_at(enum iq_format format, const uint8_t *raw, size_t index)
{
    float real;
    switch (format) {
    case IQ_CI16:
        return (int16_t)(raw[2 * index] | raw[2 * index + 1] << 8) / 32768.0;
    case IQ_CF32:
        memcpy(&real, raw + 4 * index, sizeof real);
        return isnormal(real) && fabsf(real) <= LARGEST_SAMPLE && fabsf(real) >= SMALLEST_SAMPLE
                   ? (double)real
                   : 0;
    case IQ_CI8:
        return (int8_t)raw[index] / 128.0;
    default:
        return (raw[index] - 127.5) / 128;
    }
}

// Random bytes are, as floats, now and then NaN, infinite, huge or denormal.
static void decode_takes_any_bytes_at_any_alignment(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    uint8_t bytes[1 + LONGEST * IQ_MAX_SAMPLE_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_at(i);
    memcpy(bytes + 1, (const float[]){NAN, INFINITY, -INFINITY, -0.0f}, 4 * sizeof(float));

    for (size_t trial = 0; trial < COUNT_OF(formats) * COUNT_OF(awkward_lengths); trial++) {
        const enum iq_format format = formats[trial % COUNT_OF(formats)];
        const size_t count = awkward_lengths[trial / COUNT_OF(formats)];
        float complex samples[LONGEST + 1];
        samples[count] = 42;
        const float energy = kernels->decode(format, bytes + 1, count, samples);

        double expected_energy = 0;
        for (size_t i = 0; i < 2 * count; i++) {
            const double part = part_at(format, bytes + 1, i);
            assert_near(((float *)samples)[i], part, 0);
            expected_energy += part * part;
        }
        assert_near(energy, expected_energy, 1e-5 * expected_energy);
        assert_near(crealf(samples[count]), 42, 0);
    }
}

static void encode_rounds_and_clips(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    uint64_t seed = 1;
    float parts[2 * LONGEST];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (float)draw(&seed, -1.2, 1.2);

    static const struct {
        enum iq_format format;
        double lowest, highest, step;
    } ranges[] = {{IQ_CI16, -1, 32767 / 32768.0, 1 / 32768.0},
                  {IQ_CI8, -1, 127 / 128.0, 1 / 128.0},
                  {IQ_CU8, -127.5 / 128, 127.5 / 128, 1 / 128.0},
                  {IQ_CF32, -2, 2, 0}};
    for (size_t r = 0; r < COUNT_OF(ranges); r++) {
        uint8_t bytes[1 + LONGEST * IQ_MAX_SAMPLE_BYTES];
        kernels->encode(ranges[r].format, (float complex *)parts, LONGEST, bytes + 1);
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            assert_near(part_at(ranges[r].format, bytes + 1, i),
                        fmin(fmax(parts[i], ranges[r].lowest), ranges[r].highest),
                        0.51 * ranges[r].step);
    }
}

static void mix_multiplies(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    for (size_t n = 0; n < COUNT_OF(awkward_lengths); n++) {
        float complex samples[LONGEST + 1];
        float complex nco[LONGEST + 1];
        for (int i = 0; i <= LONGEST; i++) {
            samples[i] = (float complex)exact_phasor(0.31 * i);
            nco[i] = (float complex)exact_phasor(-0.07 * i);
        }
        kernels->mix(samples, awkward_lengths[n], (float complex)exact_phasor(0.2), nco);
        for (int i = 0; i <= LONGEST; i++) {
            const double cycles = (size_t)i < awkward_lengths[n] ? 0.24 * i + 0.2 : 0.31 * i;
            assert_near(cabs((double complex)samples[i] - exact_phasor(cycles)), 0, 1e-6);
        }
    }
}

static void modulate_is_the_complex_exponential(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    uint64_t seed = 2;
    float cycles[1024] = {0, 0.25f, 0.5f, -0.5f, 1, 1e6f};
    float complex samples[COUNT_OF(cycles)];
    for (size_t i = 6; i < COUNT_OF(cycles); i++)
        cycles[i] = (float)draw(&seed, -300, 300);
    kernels->modulate(cycles, COUNT_OF(cycles), 2, samples);
    for (size_t i = 0; i < COUNT_OF(cycles); i++)
        assert_near(cabs((double complex)samples[i] / 2 - exact_phasor(cycles[i])), 0, 2e-6);
}

// Error rates hang on the tails, so those are checked as well as the power.
static void noise_is_white_and_gaussian(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    enum {
        CHUNK = 1024,
        CHUNKS = 1024
    };
    const double count = (double)CHUNK * CHUNKS;
    struct noise_source source;
    noise_source_seed(&source, 7);
    double power = 0;
    double beyond_three_sigma = 0;
    double complex mean = 0;
    double complex next = 0;
    double complex next_vector = 0;
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        float complex noise[CHUNK] = {0};
        kernels->add_noise(&source, (float)M_SQRT2, CHUNK, noise);
        for (int i = 0; i < CHUNK; i++) {
            power += (double)power_of(noise[i]) / count;
            beyond_three_sigma += (crealf(noise[i]) > 3) + (cimagf(noise[i]) < -3);
            mean += (double complex)noise[i] / count;
            next += (double complex)(noise[i] * conjf(noise[(i + 1) % CHUNK])) / count;
            next_vector +=
                (double complex)(noise[i] * conjf(noise[(i + WIDEST_LANES) % CHUNK])) / count;
        }
    }
    // Each tolerance is about four standard deviations.
    assert_near(power, 2, 0.008);
    assert_near(beyond_three_sigma, count * erfc(3 / M_SQRT2), 220);
    assert_near(cabs(mean), 0, 0.005);
    assert_near(cabs(next), 0, 0.007);
    assert_near(cabs(next_vector), 0, 0.007);
}

struct series {
    float re[PEAK_MAX_BINS], im[PEAK_MAX_BINS];
};

static struct series random_series(void)
{
    uint64_t seed = 3;
    struct series series;
    for (size_t i = 0; i < PEAK_MAX_BINS; i++) {
        series.re[i] = (float)draw(&seed, -1, 1);
        series.im[i] = (float)draw(&seed, -1, 1);
    }
    return series;
}

static double complex transform(const struct series *series, size_t count, double step_cycles)
{
    double complex sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double complex)complex_of(series->re[i], series->im[i]) *
               exact_phasor(-step_cycles * (double)i);
    return sum;
}

static void project_sums_along_a_line(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    const struct series series = random_series();
    for (size_t count = 0; count <= 1200; count = 2 * count + WIDEST_LANES) {
        const double complex sum =
            kernels->project(series.re, series.im, count, 0.375f, -0.171875f);
        assert_near(cabs(sum - transform(&series, count, -0.171875) * exact_phasor(-0.375)), 0,
                    1e-4);
    }
}

static void apply_window_splits_the_parts(void **state)
{
    enum {
        COUNT = 3 * WIDEST_LANES + 5
    };
    const struct series series = random_series();
    float complex frame[COUNT];
    float re[COUNT + 1] = {0}, im[COUNT + 1] = {0};
    for (size_t at = 0; at < COUNT; at++)
        frame[at] = complex_of(series.re[at], series.im[at]);
    const float *window = series.re + COUNT;
    base_kernels_for(level_under_test(state))->apply_window(frame, window, COUNT, re, im);
    for (size_t at = 0; at <= COUNT; at++) {
        assert_near(re[at], at < COUNT ? window[at] * series.re[at] : 0, 1e-6);
        assert_near(im[at], at < COUNT ? window[at] * series.im[at] : 0, 1e-6);
    }
}

static void power_spectrum_is_the_dft(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    const struct series series = random_series();
    for (size_t bins = WIDEST_LANES; bins <= PEAK_MAX_BINS; bins *= 2) {
        const size_t counts[] = {0, 1, 13, bins / 2 + 3, bins};
        for (size_t n = 0; n < COUNT_OF(counts); n++) {
            float power[PEAK_MAX_BINS];
            _Alignas(CACHE_LINE_BYTES) float scratch[SPECTRUM_SCRATCH_PER_BIN * PEAK_MAX_BINS];
            kernels->power_spectrum(series.re, series.im, counts[n], bins, scratch, power);
            const size_t stride = bins > 256 ? 13 : 1;
            for (size_t bin = 0; bin < bins; bin += stride)
                assert_near(sqrtf(power[bin]),
                            cabs(transform(&series, counts[n], (double)bin / (double)bins)), 1e-3);
        }
    }
}

static void find_peak_allows_for_the_handicaps(void **state)
{
    const struct base_kernels *kernels = base_kernels_for(level_under_test(state));
    for (size_t bins = WIDEST_LANES; bins <= PEAK_MAX_BINS; bins *= 2) {
        struct series series = random_series();
        // Each peak is struck out in turn, so that every bin has to be found once.
        for (size_t found = 0; found < bins; found++) {
            const size_t peak = kernels->find_peak(series.re, series.im, 0.5f, bins);
            assert_true(peak < bins);
            float most = -INFINITY;
            for (size_t bin = 0; bin < bins; bin++)
                most = larger(most, series.re[bin] - series.im[bin] / 2);
            assert_near(series.re[peak] - series.im[peak] / 2, most, 0);
            series.re[peak] = -10;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(decode_takes_any_bytes_at_any_alignment),
        AT_EACH_SIMD_LEVEL(encode_rounds_and_clips),
        AT_EACH_SIMD_LEVEL(mix_multiplies),
        AT_EACH_SIMD_LEVEL(modulate_is_the_complex_exponential),
        AT_EACH_SIMD_LEVEL(noise_is_white_and_gaussian),
        AT_EACH_SIMD_LEVEL(project_sums_along_a_line),
        AT_EACH_SIMD_LEVEL(apply_window_splits_the_parts),
        AT_EACH_SIMD_LEVEL(power_spectrum_is_the_dft),
        AT_EACH_SIMD_LEVEL(find_peak_allows_for_the_handicaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
