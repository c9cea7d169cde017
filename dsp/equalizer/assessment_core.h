// Judges whether the taps that CMA has fitted to a span would save bit errors. The criteria are
// our own. The CPU and the GPU both read this file.
//
// A lower cost J is no proof. CMA also lowers it by cutting noise, which the detector does better,
// by smoothing a change of level, and by shaping the spectrum so that another modulation comes out.
// So taps must pass two tests, each against a bypass:
//
// - Their output's envelope must be no rougher than the input's, after a penalty for all that they
//   do besides undoing multipath.
// - They must shift phase, and by more than noise would make them. The inverse of two rays has
//   minimum or maximum phase, so it changes the phase as much as the gain. CMA's wrong minima
//   change the gain alone.
//
// The limits are empirical, and were set on links of the kinds in tests/programs/echoes.py.
#pragma once

#include "dsp/equalizer/cma_core.h"

// The output's roughness as a share of the input's, after the penalty: to adopt taps, to keep them,
// and to drop them at once. It may exceed 1, since multipath costs more errors than as much noise.
#define MOST_ROUGHNESS(are_kept) ((are_kept) ? 1.2f : 1.15f)
#define HARMFUL_ROUGHNESS        1.35f
// Noise alone moves the taps from a bypass, and the further where the data has no power. Their
// effect must exceed (the first + the second * J) (1 - occupancy), or the third's share of that to
// be kept.
#define LEAST_EFFECT           0.06f
#define LEAST_EFFECT_PER_COST  0.9f
#define EFFECT_SHARE(are_kept) ((are_kept) ? 0.7f : 1.0f)
// More is left below about 3 dB, where the taps are mostly noise.
#define MOST_COST 0.16f
// The part of the cost that may be due to a level that changes within a sub-block. CMA would smear
// the signal to even out more.
#define MOST_COST_OF_LEVEL 0.06f
// The noise that taps cut, as a share of what they pass. The inverse of two rays cuts up to 0.3. A
// comb, or a filter that keeps half of the signal, cuts more, and its penalty rules it out.
#define MOST_NOISE_CUT    0.4f
#define PENALTY_OF_A_COMB 1000
// For each share of the cost that cannot be noise, because the spectrum lies below it. Fading that
// no taps can follow leaves about a fifth.
#define PENALTY_OF_DISTORTION 2

enum {
    ROUGHNESS_PER_COST = 8, // for weak noise or multipath
};

// E[(p - q)^2] / E[p q], for the powers p and q of points a short lag apart. Unlike J, it hardly
// rises with a level that changes over tens of bits.
GROUP_INLINE float envelope_roughness(struct cma *cma, bool is_of_output)
{
    return cma_roughness(cma->signals, is_of_output,
                         ROUGHNESS_LAG_SAMPLES / cma->design->tap_spacing);
}

// A factor on the cost and the roughness. It puts back the noise that the taps cut, and charges for
// their distance from a bypass, as the regularisation's two terms do, and for distortion.
GROUP_INLINE float taps_penalty(struct cma *cma, const float *response, float cost)
{
    const struct cma_result result = {cost, 1};
    const float noise_power = cma_noise_power(cma, response, result) + FLT_MIN;
    float passed = 0;
    float cut = 0;
    float charges = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const float noise = cma_noise_at(cma, noise_power, bin) / noise_power;
        const float gain = power_gain_at(response, bin);
        passed += noise * gain;
        cut += noise * larger(1 - gain, 0);
        const float distance = gain - 2 * response[bin] + 1; // |W - 1|^2
        const float distortion = cma->design->noise_spectrum[bin] - noise;
        charges += CMA_LEAKAGE * distance + PENALTY_OF_DISTORTION * distortion;
    }
    passed = cma_sum(cma->group, passed);
    cut = cma_sum(cma->group, cut);
    if (cut >= MOST_NOISE_CUT * passed)
        return PENALTY_OF_A_COMB;
    return 1 + cut / passed + cma_sum(cma->group, charges) / (float)RESPONSE_BINS;
}

// The share of the output's power that a plain gain would not give. At most half of it may come of
// changing the gain from one frequency to another.
GROUP_INLINE float taps_effect(struct cma *cma, const struct cma_solution *solution)
{
    float quadrature = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS)
        quadrature += cma->work->spectrum[bin] * squared(solution->response[IMAGINARY + bin]);
    quadrature = cma_sum(cma->group, quadrature) / (float)RESPONSE_BINS;
    return smaller(1 - power_of(cma_plain_gain(cma, solution->taps)), 2 * quadrature);
}

// Taps that have been fitted to the span.
struct candidate {
    const struct cma_solution *solution;
    float cost, roughness; // of their output
    float penalty;
    struct slide_sums slide; // zeros for a whole block
};

// Goes on from cma_iterate, whose output is still in the workspace, and finishes the taps.
GROUP_INLINE struct candidate assess_taps(struct cma *cma, struct cma_solution *solution,
                                          struct cma_result result)
{
    struct candidate taps = {solution, result.cost, envelope_roughness(cma, true), 1, {0, 0}};
    if (cma_is_on_a_quarter(cma))
        taps.slide = cma_measure_slide(cma, solution->taps, result);
    cma_finish(cma, solution, result.power);
    taps.penalty = taps_penalty(cma, solution->response, result.cost);
    return taps;
}

enum verdict {
    TAPS_HELP,
    TAPS_GAIN_NOTHING,
    TAPS_HARM,
};

// For hysteresis, the limits are looser if the last span's taps were kept.
GROUP_INLINE enum verdict judge_taps(struct cma *cma, struct candidate taps, bool are_kept)
{
    const float input_roughness = envelope_roughness(cma, false);
    const float roughness = taps.roughness * taps.penalty;
    const float cost_of_level = taps.cost - taps.roughness / (float)ROUGHNESS_PER_COST;
    if (!(roughness < HARMFUL_ROUGHNESS * input_roughness && cost_of_level < MOST_COST_OF_LEVEL))
        return TAPS_HARM;
    const float least_effect =
        (LEAST_EFFECT + LEAST_EFFECT_PER_COST * taps.cost) * (1 - cma->occupancy);
    const bool do_help = taps.cost < MOST_COST &&
                         roughness < MOST_ROUGHNESS(are_kept) * input_roughness &&
                         taps_effect(cma, taps.solution) > EFFECT_SHARE(are_kept) * least_effect;
    return do_help ? TAPS_HELP : TAPS_GAIN_NOTHING;
}

// The covariance of two responses over the signal's spectrum. A plain gain adds nothing to it.
GROUP_INLINE float response_covariance(struct cma *cma, const float *a, const float *b)
{
    float products = 0;
    float mean_of_a = 0;
    float mean_of_b = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const float weight = cma->work->spectrum[bin] / (float)RESPONSE_BINS;
        products += weight * (a[bin] * b[bin] + a[IMAGINARY + bin] * b[IMAGINARY + bin]);
        mean_of_a += weight * a[bin]; // cma_finish has made both means real
        mean_of_b += weight * b[bin];
    }
    mean_of_a = cma_sum(cma->group, mean_of_a);
    return cma_sum(cma->group, products - mean_of_a * mean_of_b);
}
