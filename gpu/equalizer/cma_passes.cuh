// The inner loops of least-squares CMA, for a thread group of one CUDA block. dsp/equalizer/
// cma_passes.h has the same functions for the CPU, and says what each computes.
//
// A warp takes each sub-block of a quarter, and a lane 7 consecutive points, so that one load from
// shared memory serves 7 sums. That number is odd, so the loads have no bank conflicts.
#pragma once

#include <float.h>

#define GROUP_THREADS 128
#include "gpu/linalg/thread_group.cuh"

extern "C" {
#include "dsp/equalizer/equalizer_core.h"
}

constexpr int THREAD_POINTS = QUARTER_POINTS / GROUP_THREADS;
constexpr int GROUP_WARPS = GROUP_THREADS / WARP;
static_assert(THREAD_POINTS * WARP == CMA_SUBBLOCK_POINTS && GROUP_THREADS == PARTS);

// Too long to inline wherever it is called.
#define PASS static __noinline__ __device__

// In global memory, since shared memory has room for the input alone. A thread sees only its own.
struct cma_points {
    complex_float values[QUARTERS][THREAD_POINTS][GROUP_THREADS];

    __device__ complex_float &own(int quarter, int point)
    {
        return values[quarter][point][thread_index()];
    }
};

struct cma_source {
    device_ring<complex_float> points;
    int64_t block_start;
};

struct cma_signals {
    struct cma_points *output, *change, *modulus_error;
    int points;

    __device__ int quarters() const
    {
        return points / QUARTER_POINTS;
    }
};

GROUP_INLINE complex_float *span_input()
{
    __shared__ complex_float input[CMA_BLOCK_POINTS + PADDED_TAPS];
    return input;
}

// Where the thread's first point of a quarter has its first tap.
GROUP_INLINE const complex_float *own_input(int quarter)
{
    return &span_input()[quarter * QUARTER_POINTS + thread_index() * THREAD_POINTS];
}

// In four instructions; the operators would take six.
GROUP_INLINE void add_product(complex_float &sum, complex_float a, complex_float b)
{
    sum = {fmaf(a.re, b.re, fmaf(-a.im, b.im, sum.re)), fmaf(a.re, b.im, fmaf(a.im, b.re, sum.im))};
}

// Two sums in the time of one.
GROUP_INLINE complex_float sum_both(float first, float second)
{
    return block_reduce<GROUP_THREADS>(complex_of(first, second));
}

GROUP_INLINE float cma_sum(struct thread_group *, float own)
{
    return block_reduce<GROUP_THREADS>(own);
}

// A member reads only its own share.
GROUP_INLINE float cma_dot(struct thread_group *group, const float *a, const float *b, int count)
{
    return cma_sum(group, group->member < count ? a[group->member] * b[group->member] : 0);
}

GROUP_INLINE complex_float cma_complex_dot(struct thread_group *group, const float *a,
                                           const float *b)
{
    const int part = group->member;
    thread_group_wait(group);
    return sum_both((part < IMAGINARY ? a[part] : -a[part]) * b[part],
                    a[part] * b[part ^ IMAGINARY]);
}

// A thread works out one part in each stage. The imaginary part of a product is the real part that
// its second factor gives when it is turned back by a right angle.
GROUP_INLINE void cma_dft(const struct transform_factors *factors, const float *input,
                          float *output)
{
    __shared__ float between[PARTS];
    const int part = thread_index();
    const int high = part % IMAGINARY / TRANSFORM_RADIX;
    const int low = part % TRANSFORM_RADIX;
    const bool is_real = part < IMAGINARY;
    const float *first_of_re = is_real ? &factors->first_re[0][low] : &factors->first_im[0][low];
    const float *first_of_im = is_real ? &factors->first_im[0][low] : &factors->first_re[0][low];
    const float sign = is_real ? -1.0f : 1.0f;
    complex_float first[TRANSFORM_RADIX], second[TRANSFORM_RADIX];
    UNROLLED
    for (ptrdiff_t digit = 0; digit < TRANSFORM_RADIX; digit++) {
        first[digit] = {first_of_re[digit * TRANSFORM_RADIX], first_of_im[digit * TRANSFORM_RADIX]};
        second[digit] = {factors->second[digit][part], factors->second[digit][part ^ IMAGINARY]};
    }
    const auto stage = [&](const float *from, const complex_float(&weights)[TRANSFORM_RADIX]) {
        __syncthreads();
        float of_re = 0;
        float of_im = 0;
        UNROLLED
        for (ptrdiff_t digit = 0; digit < TRANSFORM_RADIX; digit++) {
            of_re += from[digit * TRANSFORM_RADIX] * weights[digit].re;
            of_im += from[IMAGINARY + digit * TRANSFORM_RADIX] * weights[digit].im;
        }
        return of_re + sign * of_im;
    };
    between[part] = stage(input + high, first);
    output[part] = stage(between + low, second);
}

GROUP_INLINE void cma_gather(struct cma_signals *signals, const struct cma_source *source,
                             struct cma_span span, int tap_spacing)
{
    signals->points = span.quarters * QUARTER_POINTS;
    const int count = signals->points + PADDED_TAPS;
    const int64_t first = source->block_start + first_point_of(span, tap_spacing);
    complex_float *input = span_input();
    float energy = 0;
    __syncthreads();
#pragma unroll 8
    for (int point = thread_index(); point < count; point += GROUP_THREADS) {
        const complex_float value = source->points[first + point];
        input[point] = value;
        energy += power_of(value);
    }
    const float power = block_reduce<GROUP_THREADS>(energy) / static_cast<float>(count);
    const float gain = power >= FLT_MIN ? 1 / sqrtf(power) : 0;
    const float chirp = chirp_of(span, tap_spacing);
#pragma unroll 4
    for (int point = thread_index(); point < count; point += GROUP_THREADS) {
        const int away = point - MAIN_TAP - signals->points / 2;
        input[point] = input[point] * (unit_phasor(static_cast<float>(away * away) * chirp) * gain);
    }
    __syncthreads();
}

PASS float cma_convolve(struct cma_signals signals, const float *taps, struct cma_points *output)
{
    constexpr int TAPS_AT_ONCE = 32; // more would only lengthen the code
    __shared__ complex_float weights[PADDED_TAPS];
    __syncthreads();
    if (const int tap = thread_index(); tap < PADDED_TAPS)
        weights[tap] = {taps[tap], taps[IMAGINARY + tap]};
    __syncthreads();
    float energy = 0;
#pragma unroll 1
    for (int quarter = 0; quarter < signals.quarters(); quarter++) {
        complex_float sums[THREAD_POINTS] = {};
#pragma unroll 1
        for (int first_tap = 0; first_tap < PADDED_TAPS; first_tap += TAPS_AT_ONCE) {
            const complex_float *input = own_input(quarter) + first_tap;
            UNROLLED
            for (int tap = 0; tap < TAPS_AT_ONCE; tap++) {
                UNROLLED
                for (int i = 0; i < THREAD_POINTS; i++)
                    add_product(sums[i], weights[first_tap + tap], input[tap + i]);
            }
        }
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++) {
            output->own(quarter, i) = sums[i];
            energy += power_of(sums[i]);
        }
    }
    return block_reduce<GROUP_THREADS>(energy) / static_cast<float>(signals.points);
}

// With the input itself, or else with the modulus error less gain_change times the output.
PASS void cross_correlate(struct cma_signals signals, bool is_with_input, float gain_change,
                          float *means)
{
    __shared__ complex_float of_warps[GROUP_WARPS][PADDED_TAPS];
#pragma unroll 1
    for (int first_lag = 0; first_lag < PADDED_TAPS; first_lag += WARP) {
        complex_float sums[WARP] = {};
#pragma unroll 1
        for (int quarter = 0; quarter < signals.quarters(); quarter++) {
            const complex_float *input = own_input(quarter);
            complex_float other[THREAD_POINTS];
            UNROLLED
            for (int i = 0; i < THREAD_POINTS; i++)
                other[i] = is_with_input ? input[i]
                                         : signals.modulus_error->own(quarter, i) -
                                               signals.output->own(quarter, i) * gain_change;
            UNROLLED
            for (int lag = 0; lag < WARP; lag++) {
                UNROLLED
                for (int i = 0; i < THREAD_POINTS; i++)
                    add_product(sums[lag], conjf(input[first_lag + lag + i]), other[i]);
            }
        }
        of_warps[warp_index()][first_lag + lane_index()] = warp_reduce_each(sums);
    }
    __syncthreads();
    complex_float sum = {};
    for (const complex_float *of_warp : of_warps)
        sum += of_warp[thread_index() % IMAGINARY];
    means[thread_index()] =
        (thread_index() < IMAGINARY ? sum.re : sum.im) / static_cast<float>(signals.points);
    __syncthreads();
}

GROUP_INLINE void cma_autocorrelate(struct cma_signals signals, float *means)
{
    cross_correlate(signals, true, 0, means);
}

GROUP_INLINE void cma_correlate_error(struct cma_signals signals, float gain_change, float *means)
{
    cross_correlate(signals, false, gain_change, means);
}

// Adds the warp's sub-block to the sums. Returns its mean magnitude and its mean power.
GROUP_INLINE complex_float measure_subblock(const complex_float (&values)[THREAD_POINTS],
                                            struct envelope_sums &envelope)
{
    complex_float sums = {};
    UNROLLED
    for (const complex_float value : values)
        sums += complex_of(sqrtf(power_of(value)), power_of(value));
    const complex_float means = warp_reduce(sums) * (1.0f / CMA_SUBBLOCK_POINTS);
    envelope.squared_modulus += squared(means.re);
    envelope.power += means.im;
    envelope.squared_power += squared(means.im);
    return means;
}

GROUP_INLINE struct envelope_sums sum_over_warps(struct envelope_sums own)
{
    __shared__ struct envelope_sums of_warps[GROUP_WARPS];
    __syncthreads();
    if (lane_index() == 0)
        of_warps[warp_index()] = own;
    __syncthreads();
    struct envelope_sums all = {};
    for (const struct envelope_sums &one : of_warps)
        all = {all.squared_modulus + one.squared_modulus, all.power + one.power,
               all.squared_power + one.squared_power};
    return all;
}

GROUP_INLINE struct envelope_sums cma_measure_input(struct cma_signals signals)
{
    struct envelope_sums envelope = {};
    for (int quarter = 0; quarter < signals.quarters(); quarter++) {
        complex_float values[THREAD_POINTS];
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++)
            values[i] = own_input(quarter)[MAIN_TAP + i];
        measure_subblock(values, envelope);
    }
    return sum_over_warps(envelope);
}

PASS struct envelope_sums cma_step_output(struct cma_signals signals, float step)
{
    struct envelope_sums envelope = {};
    for (int quarter = 0; quarter < signals.quarters(); quarter++) {
        complex_float moved[THREAD_POINTS];
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++) {
            moved[i] = signals.output->own(quarter, i);
            if (step != 0)
                moved[i] += signals.change->own(quarter, i) * step;
        }
        const complex_float means = measure_subblock(moved, envelope);
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++) {
            signals.output->own(quarter, i) = moved[i];
            signals.modulus_error->own(quarter, i) =
                moved[i] * modulus_error_factor(sqrtf(power_of(moved[i])), means.re, means.im);
        }
    }
    return sum_over_warps(envelope);
}

// The last lane of each sub-block serves only as q.
PASS float cma_roughness(struct cma_signals signals, bool is_of_output, int lag)
{
    constexpr int SHORT_LAG = ROUGHNESS_LAG_SAMPLES / TAP_SPACING;
    constexpr int LONG_LAG = ROUGHNESS_LAG_SAMPLES / WIDE_TAP_SPACING;
    float squares = 0;
    float products = 0;
    for (int quarter = 0; quarter < signals.quarters(); quarter++) {
        float powers[THREAD_POINTS + LONG_LAG];
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++)
            powers[i] = power_of(is_of_output ? signals.output->own(quarter, i)
                                              : own_input(quarter)[MAIN_TAP + i]);
        UNROLLED
        for (int i = 0; i < LONG_LAG; i++)
            powers[THREAD_POINTS + i] = from_lane(powers[i], lane_index() + 1);
        UNROLLED
        for (int i = 0; i < THREAD_POINTS; i++) {
            const float later = lag == SHORT_LAG ? powers[i + SHORT_LAG] : powers[i + LONG_LAG];
            squares += squared(powers[i] - later);
            products += powers[i] * later;
        }
    }
    const bool counts = lane_index() < WARP - 1;
    const complex_float sums = sum_both(counts ? squares : 0, counts ? products : 0);
    return sums.re / (sums.im + FLT_MIN);
}

PASS struct slide_sums cma_regress_on_time(struct cma_signals signals)
{
    float products = 0;
    float squares = 0;
    float sum = 0;
    UNROLLED
    for (int i = 0; i < THREAD_POINTS; i++) {
        const float time =
            static_cast<float>(thread_index() * THREAD_POINTS + i) / QUARTER_POINTS - 0.5f;
        const complex_float change = conjf(signals.change->own(0, i)) * time;
        const complex_float output = signals.output->own(0, i);
        const float along = (change * output).re / sqrtf(power_of(output) + FLT_MIN);
        products += (change * signals.modulus_error->own(0, i)).re;
        squares += squared(along);
        sum += along;
    }
    squares -= squared(warp_reduce(sum)) / (CMA_SUBBLOCK_POINTS * WARP);
    const complex_float means = sum_both(products, squares) * (1.0f / QUARTER_POINTS);
    return {means.re, means.im};
}
