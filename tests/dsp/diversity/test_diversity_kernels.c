// The combiner's kernels at each SIMD level, against their definitions in double precision.
#include "dsp/base/iq_format.h"
#include "dsp/diversity/kernels.h"
#include "tests/support/check.h"

// The last turns by nearly half a cycle in each sample.
static const struct block_nco NCOS[] = {{0, 0}, {0.3f, 0.004f}, {-0.45f, -0.07f}, {0.9f, 0.47f}};

static const struct diversity_kernels *kernels_under_test(void **state)
{
    return diversity_kernels_for(level_under_test(state));
}

static struct block_samples random_block(uint64_t seed, double scale)
{
    struct block_samples block;
    for (int at = 0; at < BLOCK_ROW; at++) {
        block.re[at] = (float)draw(&seed, -scale, scale);
        block.im[at] = (float)draw(&seed, -scale, scale);
    }
    return block;
}

// The block's first sample is 0, and those of the margin before it are negative.
static double complex sample_of(const struct block_samples *block, int sample)
{
    return (double complex)complex_of(block->re[BLOCK_MARGIN + sample],
                                      block->im[BLOCK_MARGIN + sample]);
}

static double complex nco_at(struct block_nco nco, int sample)
{
    return exact_phasor((double)nco.cycles + sample * (double)nco.cycles_per_sample);
}

static void filter_is_a_convolution_with_symmetric_taps(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    uint64_t seed = 1;
    struct line_filter taps;
    float input[BLOCK_SAMPLES + 2 * LINE_FILTER_REACH], output[BLOCK_SAMPLES];
    for (size_t at = 0; at < COUNT_OF(taps.from_middle); at++)
        taps.from_middle[at] = (float)draw(&seed, -1, 1);
    for (size_t at = 0; at < COUNT_OF(input); at++)
        input[at] = (float)draw(&seed, -1, 1);

    const float *from = input + LINE_FILTER_REACH;
    kernels->filter(&taps, from, output);
    for (int at = 0; at < BLOCK_SAMPLES; at++) {
        double expected = 0;
        for (int away = -LINE_FILTER_REACH; away <= LINE_FILTER_REACH; away++)
            expected += (double)taps.from_middle[away < 0 ? -away : away] * (double)from[at + away];
        assert_near(output[at], expected, 1e-5);
    }
}

static struct block_moments moments_of(const struct diversity_kernels *kernels,
                                       const struct block_samples *block)
{
    return kernels->moments(block->re + BLOCK_MARGIN, block->im + BLOCK_MARGIN);
}

static void moments_follow_their_definition_at_any_level_of_signal(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    const double scales[] = {1e-12, 1e-3, 1, 1e12};
    for (size_t index = 0; index < COUNT_OF(scales); index++) {
        const struct block_samples block = random_block(1000 * index, scales[index]);
        double powers[BLOCK_SAMPLES], power = 0, variance = 0;
        for (int at = 0; at < BLOCK_SAMPLES; at++) {
            powers[at] = pow(cabs(sample_of(&block, at)), 2);
            power += powers[at] / BLOCK_SAMPLES;
        }
        for (int at = ENVELOPE_LAG; at < BLOCK_SAMPLES; at++)
            variance +=
                pow(powers[at] - powers[at - ENVELOPE_LAG], 2) / 2 / (BLOCK_SAMPLES - ENVELOPE_LAG);

        const struct block_moments moments = moments_of(kernels, &block);
        assert_near(moments.power, power, 1e-5 * power);
        assert_near(moments.envelope_variance, variance / (power * power), 1e-5);
    }
}

static void silence_has_no_moments(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    const double scales[] = {0, (double)SMALLEST_SAMPLE / 2};
    for (size_t index = 0; index < COUNT_OF(scales); index++) {
        const struct block_samples block = random_block(1, scales[index]);
        const struct block_moments moments = moments_of(kernels, &block);
        assert_near(moments.power, 0, 0);
        assert_near(moments.envelope_variance, 0, 0);
    }
}

static void mix_turns_the_block_and_its_margins_at_unit_power(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    const double scales[COUNT_OF(NCOS)] = {1, 1e-9, 1e9, 0.02};
    for (size_t index = 0; index < COUNT_OF(NCOS); index++) {
        const struct block_samples block = random_block(1, scales[index]);
        double power = 0;
        for (int at = -BLOCK_MARGIN; at < BLOCK_SAMPLES + BLOCK_MARGIN; at++)
            power += pow(cabs(sample_of(&block, at)), 2) / BLOCK_ROW;
        struct block_samples mixed;
        kernels->mix((struct block_view){block.re, block.im}, NCOS[index], &mixed);
        for (int at = -BLOCK_MARGIN; at < BLOCK_SAMPLES + BLOCK_MARGIN; at++) {
            const double complex expected =
                sample_of(&block, at) / sqrt(power) * nco_at(NCOS[index], at);
            assert_near(cabs(sample_of(&mixed, at) - expected), 0, 5e-4);
        }
    }
}

static void mix_leaves_silence_silent(void **state)
{
    struct block_samples block = {0};
    kernels_under_test(state)->mix((struct block_view){block.re, block.im}, NCOS[1], &block);
    for (int at = -BLOCK_MARGIN; at < BLOCK_SAMPLES + BLOCK_MARGIN; at++)
        assert_near(cabs(sample_of(&block, at)), 0, 0);
}

static void correlate_is_the_mean_product_at_each_lag(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    const struct block_samples later = random_block(1, 1), earlier = random_block(1000, 1);
    for (int lag = -BLOCK_MARGIN; lag <= BLOCK_MARGIN; lag++) {
        double complex sum = 0;
        for (int at = 0; at < BLOCK_SAMPLES; at++)
            sum += sample_of(&later, at + lag) * conj(sample_of(&earlier, at));
        const double complex mean = (double complex)kernels->correlate(&later, &earlier, lag);
        assert_near(cabs(mean - sum / BLOCK_SAMPLES), 0, 1e-6);
    }
}

// Lagrange's cubic through the two samples on either side.
static double complex interpolate(const struct block_samples *block, int sample, double fraction)
{
    double complex value = 0;
    for (int point = -1; point <= 2; point++) {
        double weight = 1;
        for (int other = -1; other <= 2; other++)
            if (other != point)
                weight *= (fraction - other) / (point - other);
        value += weight * sample_of(block, sample + point);
    }
    return value;
}

static void add_weighted_adds_the_advanced_block_under_a_ramp(void **state)
{
    const struct diversity_kernels *kernels = kernels_under_test(state);
    const float fractions[COUNT_OF(NCOS)] = {0, 0.25f, 0.6f, 0.999f};
    const float complex weights[2] = {complex_of(0.8f, -0.3f), complex_of(-0.2f, 0.9f)};
    const struct block_samples block = random_block(1, 1), before = random_block(1000, 1);
    for (size_t index = 0; index < COUNT_OF(NCOS); index++) {
        struct block_samples sum = before;
        kernels->add_weighted((struct block_view){block.re, block.im}, fractions[index],
                              NCOS[index], weights, &sum);
        for (int at = -BLOCK_MARGIN; at < BLOCK_SAMPLES + BLOCK_MARGIN; at++) {
            const double along = (at + 0.5) / BLOCK_SAMPLES;
            const double complex weight =
                (1 - along) * (double complex)weights[0] + along * (double complex)weights[1];
            double complex expected = sample_of(&before, at);
            if (at >= 0 && at < BLOCK_SAMPLES)
                expected += interpolate(&block, at, (double)fractions[index]) * weight *
                            nco_at(NCOS[index], at);
            assert_near(cabs(sample_of(&sum, at) - expected), 0, 4e-4);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(filter_is_a_convolution_with_symmetric_taps),
        AT_EACH_SIMD_LEVEL(moments_follow_their_definition_at_any_level_of_signal),
        AT_EACH_SIMD_LEVEL(silence_has_no_moments),
        AT_EACH_SIMD_LEVEL(mix_turns_the_block_and_its_margins_at_unit_power),
        AT_EACH_SIMD_LEVEL(mix_leaves_silence_silent),
        AT_EACH_SIMD_LEVEL(correlate_is_the_mean_product_at_each_lag),
        AT_EACH_SIMD_LEVEL(add_weighted_adds_the_advanced_block_under_a_ramp),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
