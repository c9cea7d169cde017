// A tick is the bit clock's phase, measured over half a segment.
//
// The detector's fit rises and falls once a bit as the segment is slid along. Its first harmonic,
// from a few delays, points at the right one whatever the data. That is the most sensitive measure,
// but it turns round if the carrier strays by a sixth of h. So a strong signal's tick also takes in
// where its frequency bends, which owes nothing to the tuning.
#pragma once

#include "dsp/pcmfm/nominal_segments.h"
#include "dsp/pcmfm/runs_core.h"

// The variance of a tick's `line` on noise alone: as measured, and a quarter more.
#define TICK_NOISE_VARIANCE 2.2e-3f
// A tick is worth more once less than this share of its power is unexplained (near 7 dB), but only
// up to a point: the data's own pattern disturbs the line as well.
#define NOISY_SHARE         0.3f
#define GREATEST_TICK_WORTH 6.0f
// The bends count from about 8 dB, and in full from 11 dB, where they just outweigh a fit that has
// turned round. Their variance is measured, and is in proportion to the envelope's ripple.
#define RIPPLE_TO_HEED_BENDS     0.45f
#define RIPPLE_TO_TRUST_BENDS    0.25f
#define BEND_WEIGHT              0.5f
#define BEND_VARIANCE_PER_RIPPLE 0.075f
// Beyond this, a bend goes so far round that it looks small, and the fit peaks sharply.
#define LARGE_INDEX 1.4f
// Against a run. At 7 dB, errors seldom make this many in a tick.
#define BITS_TO_TRUST_A_TICK 3.0f

enum {
    TICK_BITS = HALF_SEGMENT_BITS
};

struct tick {
    complex_float line; // times `worth`; its angle is -2 pi times the bits' delay, in bits
    float strength;     // the magnitude of that
    float worth;        // 0 if not measured or in a run, 1 for a noisy tick, more for a clean one
    float power;
    bool is_run;
};

// The comb is the delays at which the fit is measured, and the weights that give its first
// harmonic.
struct comb_tooth {
    float delay_samples;
    complex_float weight;
};

// At a large index the third harmonic is strong too, and the comb takes every sample.
PORTABLE int comb_teeth(float mod_index)
{
    return mod_index > LARGE_INDEX ? SAMPLES_PER_BIT : 4;
}

// The usual comb is two pairs half a bit apart, so that each pair's difference is free of even
// harmonics. All are a quarter of a sample off the grid. Interpolation then weakens them alike,
// where evenly spaced delays would show a false clock at exactly the nominal rate.
// Its weights are 1 / (2 cos a) + j / (2 sin a), for the angle a of 0.75 samples.
PORTABLE struct comb_tooth comb_tooth_at(float mod_index, int tooth)
{
    if (mod_index > LARGE_INDEX)
        return (struct comb_tooth){(float)tooth, phasor(-(double)tooth / (double)SAMPLES_PER_BIT) *
                                                     (4 / (float)SAMPLES_PER_BIT)};
    const float pair = tooth < 2 ? 1 : -1;
    const float side = tooth % 2 == 0 ? -1 : 1;
    return (struct comb_tooth){1.75f * (1 - pair) + 0.75f * side,
                               complex_of(0.6395f * pair, -0.8019f * pair * side)};
}

// How much noise moves a tick, against its effect at h = 0.7. Measured for every quarter of h.
PORTABLE float tick_noise_gain(float mod_index)
{
    static const float gains[] = {0.68f, 0.68f, 0.7f,  1.08f, 1.55f, 1.85f, 1.92f,
                                  1.83f, 1.66f, 1.48f, 1.4f,  1.4f,  1.4f};
    const float place = 4 * mod_index;
    const size_t below = fewer((size_t)place, COUNT_OF(gains) - 2);
    return gains[below] + (gains[below + 1] - gains[below]) * (place - (float)below);
}

// What the bends' harmonic is multiplied by. They need not be measured where that is 0.
PORTABLE float tick_bend_weight(float ripple, float mod_index)
{
    const float trust = clamp(
        (RIPPLE_TO_HEED_BENDS - ripple) / (RIPPLE_TO_HEED_BENDS - RIPPLE_TO_TRUST_BENDS), 0, 1);
    return mod_index > LARGE_INDEX ? 0 : BEND_WEIGHT * trust / tick_noise_gain(mod_index);
}

// Of a line, from the segment's best fit at any tooth.
PORTABLE float tick_variance(float best_fit, float ripple, float bend_weight)
{
    const float unexplained =
        clamp(1 - squared(best_fit), NOISY_SHARE / GREATEST_TICK_WORTH, NOISY_SHARE);
    return TICK_NOISE_VARIANCE * unexplained / NOISY_SHARE +
           squared(bend_weight) * BEND_VARIANCE_PER_RIPPLE * ripple;
}

// A run of equal bits says nothing of the clock, and a bit or two against it may be errors, of
// which a long run has enough to outweigh the data.
PORTABLE struct tick tick_of(complex_float line, float variance, int ones, float power)
{
    const int minority = minority_bits(ones, TICK_BITS);
    const float trust = squared(smaller(1, (float)minority / BITS_TO_TRUST_A_TICK));
    const float weight = trust * TICK_NOISE_VARIANCE / variance;
    return (struct tick){weight * line, weight * sqrtf(power_of(line)), trust * weight, power,
                         minority == 0};
}
