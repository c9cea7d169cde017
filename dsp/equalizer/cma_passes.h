// The inner loops of least-squares CMA on the CPU: the passes over a span's points, and the
// transform. With one lane they are plain C. gpu/equalizer/cma_passes.cuh gives the same names for
// a block of CUDA threads, where each pass is also a barrier.
#pragma once

#include <float.h>
#include <string.h>

#include "dsp/base/lanes.h"
#include "dsp/equalizer/equalizer_core.h"
#include "dsp/linalg/thread_group.h"

enum {
    // Enough independent sums to hide the multiplier's latency. Plain C leaves them to the
    // compiler's vectors.
    VECTORS_AT_ONCE = LANES == 16 ? 4 : LANES > 1 ? 2 : 8,
    OUTPUTS_AT_ONCE = VECTORS_AT_ONCE * LANES,
    ROUGHNESS_MARGIN = 16, // points: a whole vector, and more than the lag
};

struct cma_points {
    alignas(64) float re[CMA_BLOCK_POINTS + PADDED_TAPS];
    float im[CMA_BLOCK_POINTS + PADDED_TAPS];
};

// The output of the channel filter, at the taps' spacing. These point at the start of the block.
struct cma_source {
    const float *re, *im;
};

struct cma_signals {
    struct cma_points *input, *output, *change, *modulus_error; // x, y, X d and e
    int points;                                                 // in the span
};

KERNEL_INLINE float cma_sum(struct thread_group *group, float own)
{
    (void)group;
    return own;
}

// `count` is a multiple of 32.
KERNEL_INLINE float cma_dot(struct thread_group *group, const float *a, const float *b, int count)
{
    (void)group;
    enum {
        CHAINS = 32 / LANES
    };
    lanes sums[CHAINS] = {0};
    for (int at = 0; at < count; at += CHAINS * LANES)
        for (ptrdiff_t chain = 0; chain < CHAINS; chain++)
            sums[chain] += lanes_load(a + at + chain * LANES) * lanes_load(b + at + chain * LANES);
    for (int half = CHAINS / 2; half > 0; half /= 2)
        for (int chain = 0; chain < half; chain++)
            sums[chain] += sums[half + chain];
    return lanes_sum(sums[0]);
}

// The sum of a[k] b[k], for two vectors of PARTS.
KERNEL_INLINE complex_float cma_complex_dot(struct thread_group *group, const float *a,
                                            const float *b)
{
    return complex_of(
        cma_dot(group, a, b, IMAGINARY) - cma_dot(group, a + IMAGINARY, b + IMAGINARY, IMAGINARY),
        cma_dot(group, a, b + IMAGINARY, IMAGINARY) + cma_dot(group, a + IMAGINARY, b, IMAGINARY));
}

// The transform's radix is the natural vector here, whatever the number of lanes.
typedef float octet
    __attribute__((vector_size(TRANSFORM_RADIX * sizeof(float)), aligned(4), may_alias));

static inline void cma_dft(const struct transform_factors *factors, const float *restrict input,
                           float *restrict output)
{
    octet re[TRANSFORM_RADIX];
    octet im[TRANSFORM_RADIX];
    UNROLLED
    for (int n = 0; n < TRANSFORM_RADIX; n++) {
        octet sums[4] = {0};
        UNROLLED
        for (int m = 0; m < TRANSFORM_RADIX; m++) {
            const float *value = &input[TRANSFORM_RADIX * m + n];
            sums[0] += value[0] * *(const octet *)factors->first_re[m];
            sums[1] += value[IMAGINARY] * *(const octet *)factors->first_im[m];
            sums[2] += value[0] * *(const octet *)factors->first_im[m];
            sums[3] += value[IMAGINARY] * *(const octet *)factors->first_re[m];
        }
        re[n] = sums[0] - sums[1];
        im[n] = sums[2] + sums[3];
    }
    for (int k = 0; k < IMAGINARY; k += TRANSFORM_RADIX) {
        octet sums[4] = {0};
        UNROLLED
        for (int n = 0; n < TRANSFORM_RADIX; n++) {
            const octet factor_re = *(const octet *)&factors->second[n][k];
            const octet factor_im = *(const octet *)&factors->second[n][IMAGINARY + k];
            sums[0] += re[n] * factor_re;
            sums[1] += im[n] * factor_im;
            sums[2] += re[n] * factor_im;
            sums[3] += im[n] * factor_re;
        }
        *(octet *)&output[k] = sums[0] - sums[1];
        *(octet *)&output[IMAGINARY + k] = sums[2] + sums[3];
    }
}

KERNEL_INLINE float mean_power_of_points(const float *re, const float *im, int count)
{
    return (cma_dot(NULL, re, re, count) + cma_dot(NULL, im, im, count)) / (float)count;
}

// Fills the input with a span's points, scaled to a mean power of 1 and chirped. Silence gives
// zeros.
static inline void cma_gather(struct cma_signals *signals, const struct cma_source *source,
                              struct cma_span span, int tap_spacing)
{
    signals->points = span.quarters * QUARTER_POINTS;
    const int count = signals->points + PADDED_TAPS;
    const float *restrict re = source->re + first_point_of(span, tap_spacing);
    const float *restrict im = source->im + first_point_of(span, tap_spacing);
    const float power = mean_power_of_points(re, im, count);
    const float gain = power >= FLT_MIN ? 1 / sqrtf(power) : 0;
    const float chirp = chirp_of(span, tap_spacing);
    for (int first = 0; first < count; first += LANES) {
        struct complex_lanes value =
            complex_lanes_of(lanes_load(re + first) * gain, lanes_load(im + first) * gain);
        if (chirp != 0) {
            const lanes away = lanes_counting_from(first - MAIN_TAP - signals->points / 2);
            value = lanes_multiply(value, lanes_phasor(away * away * chirp));
        }
        lanes_store(&signals->input->re[first], value.re);
        lanes_store(&signals->input->im[first], value.im);
    }
}

// A complex product takes three real ones, as Gauss found: of the real parts, of the imaginary
// parts, and of the sums of both. Each is summed apart.
struct product_sums {
    lanes of_re[VECTORS_AT_ONCE], of_im[VECTORS_AT_ONCE], of_both[VECTORS_AT_ONCE];
};

// For each of OUTPUTS_AT_ONCE places n, sums input[n + k] weights[k] over `count` of k. A `sign` of
// -1 makes the third sum that for the weights' conjugates. Weights that lie a vector apart are
// taken in turn, since they share all but one of their vectors of input.
KERNEL_INLINE struct product_sums sliding_products(const float *re, const float *im,
                                                   const float *weights_re, const float *weights_im,
                                                   float sign, int count)
{
    struct product_sums sums = {0};
    enum {
        SHARING = LANES > 1 ? VECTORS_AT_ONCE : 1
    };
    for (int first = 0; first < count; first += SHARING * LANES) {
#pragma GCC unroll 1
        for (int k = first; k < first + LANES; k++) {
            UNROLLED
            for (int step = 0; step < SHARING; step++) {
                const lanes weight_re = lanes_of(weights_re[k + step * LANES]);
                const lanes weight_im = lanes_of(weights_im[k + step * LANES]);
                const lanes weight_both = weight_re + sign * weight_im;
                for (int vector = 0; vector < VECTORS_AT_ONCE; vector++) {
                    const lanes input_re = lanes_load(&re[k + (step + vector) * LANES]);
                    const lanes input_im = lanes_load(&im[k + (step + vector) * LANES]);
                    sums.of_re[vector] += input_re * weight_re;
                    sums.of_im[vector] += input_im * weight_im;
                    sums.of_both[vector] += (input_re + input_im) * weight_both;
                }
            }
        }
    }
    return sums;
}

// output = X taps. Returns its mean power.
static inline float cma_convolve(struct cma_signals signals, const float *restrict taps,
                                 struct cma_points *restrict output)
{
    for (int first = 0; first < signals.points; first += OUTPUTS_AT_ONCE) {
        const struct product_sums sums =
            sliding_products(&signals.input->re[first], &signals.input->im[first], taps,
                             taps + IMAGINARY, 1, PADDED_TAPS);
        for (int vector = 0; vector < VECTORS_AT_ONCE; vector++) {
            const int at = first + vector * LANES;
            lanes_store(&output->re[at], sums.of_re[vector] - sums.of_im[vector]);
            lanes_store(&output->im[at],
                        sums.of_both[vector] - sums.of_re[vector] - sums.of_im[vector]);
        }
    }
    return mean_power_of_points(output->re, output->im, signals.points);
}

// For each tap k, the mean over the span of conj(input[n + k]) other[n].
static inline void cross_correlate(struct cma_signals signals, const struct cma_points *other,
                                   float *restrict means)
{
    const float share = 1 / (float)signals.points;
    for (int first = 0; first < PADDED_TAPS; first += OUTPUTS_AT_ONCE) {
        const struct product_sums sums =
            sliding_products(&signals.input->re[first], &signals.input->im[first], other->re,
                             other->im, -1, signals.points);
        for (int vector = 0; vector < VECTORS_AT_ONCE; vector++) {
            const int lag = first + vector * LANES;
            lanes_store(&means[lag], (sums.of_re[vector] + sums.of_im[vector]) * share);
            lanes_store(&means[IMAGINARY + lag],
                        (sums.of_re[vector] - sums.of_im[vector] - sums.of_both[vector]) * share);
        }
    }
}

static inline void cma_autocorrelate(struct cma_signals signals, float *means)
{
    cross_correlate(signals, signals.input, means);
}

// X'(e - gain_change y)
static inline void cma_correlate_error(struct cma_signals signals, float gain_change, float *means)
{
    struct cma_points *restrict error = signals.modulus_error;
    const struct cma_points *restrict output = signals.output;
    for (int point = 0; point < signals.points; point++) {
        error->re[point] -= gain_change * output->re[point];
        error->im[point] -= gain_change * output->im[point];
    }
    cross_correlate(signals, error, means);
}

// Adds one sub-block to the sums, and gives its magnitudes, their mean and the mean power.
KERNEL_INLINE void measure_subblock(const float *re, const float *im, float *magnitudes,
                                    float *mean, float *power, struct envelope_sums *envelope)
{
    lanes magnitude_sum = lanes_of(0);
    lanes power_sum = lanes_of(0);
    for (int at = 0; at < CMA_SUBBLOCK_POINTS; at += LANES) {
        const lanes square =
            lanes_power(complex_lanes_of(lanes_load(re + at), lanes_load(im + at)));
        lanes_store(magnitudes + at, lanes_sqrt(square));
        magnitude_sum += lanes_load(magnitudes + at);
        power_sum += square;
    }
    *mean = lanes_sum(magnitude_sum) / (float)CMA_SUBBLOCK_POINTS;
    *power = lanes_sum(power_sum) / (float)CMA_SUBBLOCK_POINTS;
    envelope->squared_modulus += squared(*mean);
    envelope->power += *power;
    envelope->squared_power += squared(*power);
}

// The envelope that a bypass would give.
static inline struct envelope_sums cma_measure_input(struct cma_signals signals)
{
    struct envelope_sums envelope = {0};
    for (int first = MAIN_TAP; first < signals.points; first += CMA_SUBBLOCK_POINTS) {
        float magnitudes[CMA_SUBBLOCK_POINTS];
        float mean;
        float power;
        measure_subblock(&signals.input->re[first], &signals.input->im[first], magnitudes, &mean,
                         &power, &envelope);
    }
    return envelope;
}

// Adds step * change to the output, and works out its modulus error and its envelope's sums.
static inline struct envelope_sums cma_step_output(struct cma_signals signals, float step)
{
    struct cma_points *restrict output = signals.output;
    struct cma_points *restrict error = signals.modulus_error;
    const struct cma_points *restrict change = signals.change;
    struct envelope_sums envelope = {0};
    for (int first = 0; first < signals.points; first += CMA_SUBBLOCK_POINTS) {
        for (int at = first; step != 0 && at < first + CMA_SUBBLOCK_POINTS; at++) {
            output->re[at] += step * change->re[at];
            output->im[at] += step * change->im[at];
        }
        float magnitudes[CMA_SUBBLOCK_POINTS];
        float mean;
        float power;
        measure_subblock(&output->re[first], &output->im[first], magnitudes, &mean, &power,
                         &envelope);
        for (int at = 0; at < CMA_SUBBLOCK_POINTS; at++) {
            const float factor = modulus_error_factor(magnitudes[at], mean, power);
            error->re[first + at] = factor * output->re[first + at];
            error->im[first + at] = factor * output->im[first + at];
        }
    }
    return envelope;
}

// E[(p - q)^2] / E[p q], for the powers p and q of points that lie `lag` apart, in the output or in
// what a bypass would give. The span's last ROUGHNESS_MARGIN points serve only as q.
static inline float cma_roughness(struct cma_signals signals, bool is_of_output, int lag)
{
    const float *re = is_of_output ? signals.output->re : signals.input->re + MAIN_TAP;
    const float *im = is_of_output ? signals.output->im : signals.input->im + MAIN_TAP;
    lanes squares = lanes_of(0);
    lanes products = lanes_of(0);
    for (int at = 0; at < signals.points - ROUGHNESS_MARGIN; at += LANES) {
        const lanes p = lanes_power(complex_lanes_of(lanes_load(re + at), lanes_load(im + at)));
        const lanes q =
            lanes_power(complex_lanes_of(lanes_load(re + at + lag), lanes_load(im + at + lag)));
        squares += (p - q) * (p - q);
        products += p * q;
    }
    return lanes_sum(squares) / (lanes_sum(products) + FLT_MIN);
}

// For a step that would add t * change to the output, where t is the time from the span's middle in
// spans. With u the part of that which lies along the output, these are the means of u times the
// modulus error, and of u's variance in each sub-block.
static inline struct slide_sums cma_regress_on_time(struct cma_signals signals)
{
    const struct cma_points *output = signals.output, *change = signals.change;
    const struct cma_points *error = signals.modulus_error;
    const float share = 1 / (float)signals.points;
    lanes products = lanes_of(0);
    lanes squares = lanes_of(0);
    float squared_sums = 0;
    for (int first = 0; first < signals.points; first += CMA_SUBBLOCK_POINTS) {
        lanes sum = lanes_of(0);
        for (int at = first; at < first + CMA_SUBBLOCK_POINTS; at += LANES) {
            const lanes time = lanes_counting_from(at) * share - 0.5f;
            const lanes re = time * lanes_load(&change->re[at]);
            const lanes im = time * lanes_load(&change->im[at]);
            const struct complex_lanes y =
                complex_lanes_of(lanes_load(&output->re[at]), lanes_load(&output->im[at]));
            const lanes along = (re * y.re + im * y.im) / lanes_sqrt(lanes_power(y) + FLT_MIN);
            products += re * lanes_load(&error->re[at]) + im * lanes_load(&error->im[at]);
            squares += along * along;
            sum += along;
        }
        squared_sums += squared(lanes_sum(sum)) / (float)CMA_SUBBLOCK_POINTS;
    }
    return (struct slide_sums){lanes_sum(products) * share,
                               (lanes_sum(squares) - squared_sums) * share};
}
