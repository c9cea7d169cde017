// The kernels on segments, each against its definition in double precision.
#include <stdlib.h>

#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/timing_estimator_core.h"
#include "tests/support/check.h"
#include "tests/support/comparisons.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

static void filter_is_a_convolution_without_delay(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    uint64_t seed = 1;
    struct filter_taps taps = {0};
    struct sample_strip strip;
    for (int tap = 0; tap <= FILTER_REACH_SAMPLES; tap++)
        taps.from_middle[tap] = (float)draw(&seed, -1, 1);
    for (int n = 0; n < STRIP_BITS * SAMPLES_PER_BIT; n++) {
        strip.re[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] = (float)draw(&seed, -1, 1);
        strip.im[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] = (float)draw(&seed, -1, 1);
    }

    struct sample_strip without_newest = strip;
    struct segment_samples newest;
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            newest.re[i][bit] = strip.re[i][STRIP_NEWEST + bit];
            newest.im[i][bit] = strip.im[i][STRIP_NEWEST + bit];
            without_newest.re[i][STRIP_NEWEST + bit] = without_newest.im[i][STRIP_NEWEST + bit] = 0;
        }
    }
    const int column = 5 * SEGMENT_BITS;
    struct sample_ring *ring = must_allocate(1, sizeof *ring);
    const float power =
        kernels->frontend->filter(&without_newest, &newest, &taps, ring, (size_t)column);
    assert_memory_equal(&without_newest, &strip, sizeof strip);

    double energy = 0;
    for (int n = 0; n < SEGMENT_SAMPLES; n++) {
        double complex sum = 0;
        for (int tap = -FILTER_REACH_SAMPLES; tap <= FILTER_REACH_SAMPLES; tap++) {
            const int at = SEGMENT_SAMPLES + n + tap;
            sum += (double)taps.from_middle[abs(tap)] *
                   (double complex)complex_of(strip.re[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT],
                                              strip.im[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT]);
        }
        const int i = n % SAMPLES_PER_BIT;
        const int bit = column + n / SAMPLES_PER_BIT;
        assert_near(cabs((double complex)complex_of(ring->re[i][bit], ring->im[i][bit]) - sum), 0,
                    2e-5);
        energy += pow(cabs(sum), 2);
    }
    assert_near(power, energy / SEGMENT_SAMPLES, 1e-4);
    free(ring);
}

// The tone is near a deviation of h / 2, and fits the ring a whole number of times.
static void interpolate_follows_a_tone_around_the_ring(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    const int ring_samples = SAMPLE_RING_BITS * SAMPLES_PER_BIT;
    const double cycles_per_sample = 1433.0 / ring_samples;
    struct sample_ring *ring = must_allocate(1, sizeof *ring);
    for (int n = 0; n < ring_samples + SEGMENT_SAMPLES; n++) {
        const double complex tone = exact_phasor(n * cycles_per_sample);
        ring->re[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] = (float)creal(tone);
        ring->im[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] = (float)cimag(tone);
    }

    uint64_t seed = 2;
    const int64_t origins[] = {0, ring_samples, (int64_t)ring_samples << 30};
    for (int trial = 0; trial < 600; trial++) {
        const struct ring_position from = {origins[trial % 3] + (int64_t)draw(&seed, -150, 50),
                                           (float)draw(&seed, -60, 60),
                                           (float)draw(&seed, -0.2, 0.2)};
        const int first_bit = trial % 2 * HALF_SEGMENT_BITS;
        struct segment_samples segment;
        kernels->interpolate(ring, from, &segment, first_bit);
        for (int n = 0; n < HALF_SEGMENT_BITS * SAMPLES_PER_BIT; n++) {
            const int bit = n / SAMPLES_PER_BIT;
            const double at = (double)(from.whole % ring_samples) + (double)from.fraction + n +
                              bit * (double)from.drift;
            assert_near(
                cabs(segment_sample(&segment, (size_t)first_bit * SAMPLES_PER_BIT + (size_t)n) -
                     exact_phasor(at * cycles_per_sample)),
                0, 4e-3);
        }
    }
    free(ring);
}

static void power_and_envelope_variance_are_moments_of_the_envelope(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    struct segment_samples segment;
    fill_with_noisy_signal(&segment, 1, (struct signal_params){0, 0.7f}, 3);
    double sum = 0;
    for (size_t n = 0; n < SEGMENT_SAMPLES; n++)
        sum += pow(cabs(segment_sample(&segment, n)), 2);
    assert_near(kernels->base->mean_power(&segment), sum / SEGMENT_SAMPLES, 1e-6);

    sum = 0;
    for (size_t n = 0; n < SEGMENT_SAMPLES; n++)
        sum += pow(pow(cabs(segment_sample(&segment, n)), 2) / 1.25 - 1, 2);
    assert_near(kernels->envelope_variance(&segment, 1.25f), sum / SEGMENT_SAMPLES, 1e-6);
}

// The ring's last segment reaches into the copy of its first.
static void the_autocorrelation_is_over_one_bit(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    struct sample_ring *ring = must_allocate(1, sizeof *ring);
    const size_t column = SAMPLE_RING_BITS - SEGMENT_BITS;
    uint64_t seed = 4;
    double complex samples[SEGMENT_SAMPLES + SAMPLES_PER_BIT];
    for (size_t n = 0; n < COUNT_OF(samples); n++) {
        const float re = ring->re[n % SAMPLES_PER_BIT][column + n / SAMPLES_PER_BIT] =
            (float)draw(&seed, -1, 1);
        const float im = ring->im[n % SAMPLES_PER_BIT][column + n / SAMPLES_PER_BIT] =
            (float)draw(&seed, -1, 1);
        samples[n] = (double complex)complex_of(re, im);
    }
    double complex sum = 0;
    for (size_t n = 0; n < SEGMENT_SAMPLES; n++)
        sum += samples[n + SAMPLES_PER_BIT] * conj(samples[n]);
    assert_near(cabs((double complex)kernels->autocorrelate(ring, column) - sum / SEGMENT_SAMPLES),
                0, 1e-6);
    free(ring);
}

static void transitions_are_the_first_harmonic_of_the_changes_of_frequency(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    struct segment_samples segment;
    fill_with_noisy_signal(&segment, 1, (struct signal_params){0.1f, 0.7f}, 5);
    const double power = 1.5;
    double complex sum = 0;
    for (size_t n = TRANSITION_LAG; n < TRANSITION_LAG + SEGMENT_SAMPLES / 2; n++) {
        const double complex before =
            segment_sample(&segment, n) * conj(segment_sample(&segment, n - TRANSITION_LAG));
        const double complex after =
            segment_sample(&segment, n + TRANSITION_LAG) * conj(segment_sample(&segment, n));
        sum += pow(cabs(after - before) / power, 2) *
               exact_phasor(-((double)n + 0.5) / SAMPLES_PER_BIT);
    }
    const double complex transitions = kernels->transitions(
        (const float *)segment.re, (const float *)segment.im, SEGMENT_BITS, (float)power);
    assert_near(cabs(transitions - sum / (SEGMENT_SAMPLES / 2.0)), 0, 1e-4);
}

static void the_metric_is_the_mean_best_correlation_of_three_bits(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    const struct signal_params signal = {-0.3f, 0.85f};
    struct segment_samples between_zeros[3] = {0};
    fill_with_noisy_signal(&between_zeros[1], 1, signal, 4);

    struct reference_phases phases;
    struct references references;
    struct correlation_strip scratch = {0};
    float halves[2];
    reference_phases_design(&phases, PREMOD_BESSEL6);
    kernels->make_references(&phases, signal, &references);
    kernels->correlate(&between_zeros[1], &references, &scratch, STRIP_MIDDLE);
    kernels->metric(&scratch, &references, halves);

    struct direct_msd msd = direct_msd_make(PREMOD_BESSEL6, 3, signal);
    double sums[2] = {0};
    for (size_t bit = 0; bit < SEGMENT_BITS; bit++) {
        double best[2];
        direct_msd_best(&msd, between_zeros, SEGMENT_BITS + bit, best);
        sums[bit / HALF_SEGMENT_BITS] += fmax(best[0], best[1]);
    }
    for (int half = 0; half < 2; half++)
        assert_near(halves[half], sums[half] / ((3 * HALF_SEGMENT_BITS - 1) * SAMPLES_PER_BIT),
                    1e-5);
    direct_msd_free(&msd);
}

// The mean of z[k] conj(z[k - lag]), from the `first` k on.
static double complex mean_step(const double complex z[SEGMENT_BITS], int lag, int first)
{
    double complex sum = 0;
    for (int k = first; k < RESIDUAL_END_BIT; k++)
        sum += z[k] * conj(z[k - lag]);
    return sum / (RESIDUAL_END_BIT - first);
}

static void the_residual_is_what_the_decided_bits_leave(void **state)
{
    uint64_t seed = 7;
    struct correlation_strip strip;
    struct decided_segment segment = {
        .correlations = &strip, .signal = {-0.21f, 0.83f}, .gain = 0.5f};
    for (size_t i = 0; i < sizeof strip / sizeof(float); i++)
        ((float *)&strip)[i] = (float)draw(&seed, -1, 1);
    int bits[SEGMENT_BITS];
    for (int k = 0; k < SEGMENT_BITS; k++) {
        bits[k] = draw(&seed, -1, 1) > 0;
        segment.bits |= (uint32_t)bits[k] << k;
    }
    struct residual found;
    struct bit_steps steps;
    pcmfm_kernels_for(level_under_test(state))->residual(&segment, &found, &steps);

    double complex z[SEGMENT_BITS] = {0};
    double complex by_class[STEP_CLASSES] = {0};
    double cycles = 0;
    for (int k = RESIDUAL_FIRST_BIT; k < RESIDUAL_END_BIT; k++) {
        const int pattern = 4 * bits[k - 1] + 2 * bits[k] + bits[k + 1];
        z[k] = 0.5 * exact_phasor(-cycles) *
               (double complex)complex_of(strip.re[pattern][STRIP_MIDDLE + k],
                                          strip.im[pattern][STRIP_MIDDLE + k]);
        cycles += -0.21 + (bits[k] - 0.5) * 0.83;
        if (k >= RESIDUAL_FIRST_BIT + 2)
            by_class[bits[k - 2] + 2 * bits[k - 1] + bits[k]] += z[k] * conj(z[k - 2]);
    }
    for (int k = 0; k < SEGMENT_BITS; k++)
        assert_near(cabs((double complex)complex_of(steps.re[k], steps.im[k]) -
                         (k > 0 ? z[k] * conj(z[k - 1]) : 0)),
                    0, 2e-5);
    for (int i = 0; i < STEP_CLASSES; i++)
        assert_near(cabs((double complex)found.lag_2[i] - by_class[i] / RESIDUAL_STEPS), 0, 1e-5);
    const int first = RESIDUAL_FIRST_BIT + 4;
    assert_near(cabs((double complex)found.lag_1 - mean_step(z, 1, first)), 0, 1e-5);
    assert_near(cabs((double complex)found.lag_4 - mean_step(z, 4, first)), 0, 1e-5);
    assert_near(found.lag_12, creal(mean_step(z, 12, RESIDUAL_FIRST_BIT + 12)), 1e-5);
    const double ends = pow(cabs(z[first - 1]), 2) - pow(cabs(z[RESIDUAL_END_BIT - 1]), 2);
    assert_near(found.power, creal(mean_step(z, 0, first)) + ends / 2 / (RESIDUAL_END_BIT - first),
                1e-5);
}

// This covers the kernels make_references, correlate and msd.
static void factored_msd_is_the_direct_correlation(void **state)
{
    const enum simd_level level = level_under_test(state);
    for (int bits = 1; bits <= MSD_MAX_WINDOW_BITS; bits = next_window(bits)) {
        const enum premod premod = (enum premod)(bits / 2 % 4);
        struct error error;
        struct detector *detector = must_have(cpu_detector_create(premod, level, &error), &error);
        assert_near(worst_difference_from_direct_msd(detector, premod, bits), 0,
                    DIRECT_MSD_TOLERANCE);
        detector->destroy(detector);
    }
}

static void the_trellis_is_the_direct_search(void **state)
{
    struct error error;
    struct detector *detector =
        must_have(cpu_detector_create(PREMOD_BESSEL4, level_under_test(state), &error), &error);
    assert_near(share_unlike_direct_trellis(detector, PREMOD_BESSEL4), 0,
                TRELLIS_SHARE_LOST_TO_TIES);
    detector->destroy(detector);
}

// Each bit is a tone of its own, and the last sample's phase is also disturbed.
static void the_discriminator_gives_the_advance_across_each_bit(void **state)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(level_under_test(state));
    uint64_t seed = 1;
    struct segment_samples segment;
    double expected[SEGMENT_BITS];
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        const double bit_rates = draw(&seed, -2.5, 2.5);
        const double start_cycles = draw(&seed, 0, 1);
        const double last_cycles = draw(&seed, -0.2, 0.2);
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            const float complex sample = (float)draw(&seed, 0.008, 0.012) *
                                         phasor(start_cycles + bit_rates * i / SAMPLES_PER_BIT +
                                                (i == SAMPLES_PER_BIT - 1 ? last_cycles : 0));
            segment.re[i][bit] = crealf(sample);
            segment.im[i][bit] = cimagf(sample);
        }
        expected[bit] = bit_rates + last_cycles * SAMPLES_PER_BIT / (SAMPLES_PER_BIT - 1);
    }
    float frequencies[SEGMENT_BITS];
    kernels->discriminate(&segment, frequencies);
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        assert_near(frequencies[bit], expected[bit], 2e-5);
}

static void a_block_may_mix_detectors_and_windows(void **state)
{
    struct error error;
    struct detector *detector =
        must_have(cpu_detector_create(PREMOD_BESSEL6, level_under_test(state), &error), &error);
    for (size_t fewer_by = 0; fewer_by < 4; fewer_by++) // each length has its own mix
        assert_near(share_unlike_plain_segments(detector, detector->capacity_segments - fewer_by,
                                                ANY_WINDOW),
                    0, TRELLIS_SHARE_LOST_TO_TIES);
    detector->destroy(detector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_EACH_SIMD_LEVEL(filter_is_a_convolution_without_delay),
        AT_EACH_SIMD_LEVEL(interpolate_follows_a_tone_around_the_ring),
        AT_EACH_SIMD_LEVEL(power_and_envelope_variance_are_moments_of_the_envelope),
        AT_EACH_SIMD_LEVEL(the_autocorrelation_is_over_one_bit),
        AT_EACH_SIMD_LEVEL(transitions_are_the_first_harmonic_of_the_changes_of_frequency),
        AT_EACH_SIMD_LEVEL(the_metric_is_the_mean_best_correlation_of_three_bits),
        AT_EACH_SIMD_LEVEL(the_residual_is_what_the_decided_bits_leave),
        AT_EACH_SIMD_LEVEL(the_discriminator_gives_the_advance_across_each_bit),
        AT_EACH_SIMD_LEVEL(factored_msd_is_the_direct_correlation),
        AT_EACH_SIMD_LEVEL(the_trellis_is_the_direct_search),
        AT_EACH_SIMD_LEVEL(a_block_may_mix_detectors_and_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
