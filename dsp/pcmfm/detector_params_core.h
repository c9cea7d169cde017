// Chooses how many bits the detector may add up for a segment, from how far the phase wanders.
//
// Adding up more bits averages out more noise, but lets the phase wander further. Wander is
// measured by how the residual's coherence falls from a short lag to a long one, and given as the
// variance of the random walk that would do the same, in square degrees a bit. Eb/N0 is read from
// the envelope, since it must stay true when the decisions are not.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/pcmfm/link_sums_core.h"

// 7 dB. In anything weaker, wrong decisions pass for wander.
#define LEAST_EBN0_TO_SHORTEN 5.0f
// An error rate of 1e-10: a longer window that does this well is kept.
#define LOW_ENOUGH_RISK (1.0f / 40)
// The trellis does best with a memory of this many bits over the wander in degrees. That was
// measured from 3 to 10 degrees, and changes little with Eb/N0.
#define MEMORY_BITS_TIMES_DEGREES 25.0f
#define SHORTEST_MEMORY_BITS      2.0f
#define LONGEST_MEMORY_BITS       20.0f // more gains nothing, even on a perfect carrier

enum {
    PLAN_LONG_SEGMENTS = 512,
    PLAN_SHORT_SEGMENTS = 6, // so that the window follows a sudden shock
};

// A detector errs at about the rate Q(1 / sqrt(risk)), where
//     risk = noise / (Eb/N0) + wander / tolerance^2.
// The constants are fitted to error rates at h = 0.7, under phase noise and vibration.
struct error_model {
    int window_bits;
    float noise, tolerance_degrees;
};

struct link_conditions {
    float ebn0;
    float wander;
};

// A constant envelope with a share s of the power has a ripple of 1 - s^2.
PORTABLE float ebn0_of_envelope(const struct sums *sums, float noise_width)
{
    const float ripple =
        clamp((float)(sums->of[LINK_RIPPLE] / (sums->of[LINK_SEGMENTS] + 1e-9)), 1e-3f, 0.99f);
    const float share = sqrtf(1 - ripple);
    return noise_width * share / (1 - share);
}

// Over k bits, a walk of variance v leaves exp(-k v / 2) of the coherence.
PORTABLE float wander_between(double shorter, double longer, int bits_between)
{
    const float kept = clamp((float)((longer + 1e-9) / (fabs(shorter) + 1e-9)), 0.01f, 2);
    return -2 * logf(kept) / (float)bits_between * squared(180 / PI_F);
}

// Filtered noise is a little coherent over one bit, and few segments give a scattered estimate.
// Both allowances are measured; the second is three times that scatter.
PORTABLE struct link_conditions conditions_over(const struct sums *sums, float noise_width)
{
    const float ebn0 = ebn0_of_envelope(sums, noise_width);
    const float allowance = (90 + 1200 / sqrtf((float)sums->of[LINK_SEGMENTS] + 1e-3f)) / ebn0;
    const float wander =
        wander_between(sums->of[LINK_AFTER_1], sums->of[LINK_AFTER_4], 3) - allowance;
    return (struct link_conditions){ebn0, ebn0 < LEAST_EBN0_TO_SHORTEN ? 0 : larger(wander, 0)};
}

PORTABLE float risk(struct error_model candidate, struct link_conditions conditions)
{
    return larger(LOW_ENOUGH_RISK, candidate.noise / conditions.ebn0 +
                                       conditions.wander / squared(candidate.tolerance_degrees));
}

// The longer lags show the slight wander that matters here. But each wrong decision looks like a
// jump in phase, and what that adds on a perfect carrier, as measured from 2 to 8 dB, is taken off.
PORTABLE float trellis_memory_bits(const struct sums *sums, float ebn0)
{
    const float of_errors = 2500 * expf(-1.22f * ebn0);
    const float wander =
        wander_between(sums->of[LINK_AFTER_4], sums->of[LINK_AFTER_12], 8) - of_errors;
    return clamp(MEMORY_BITS_TIMES_DEGREES / sqrtf(larger(wander, 1e-3f)), SHORTEST_MEMORY_BITS,
                 LONGEST_MEMORY_BITS);
}

PORTABLE int safest_window(enum detector_kind kind, struct link_conditions conditions)
{
    const struct error_model trellis = {WINDOW_OF_TRELLIS, 0.43f, 95};
    const struct error_model windows[] = {
        {USUAL_WINDOW_BITS, 0.415f, 54}, {5, 0.46f, 73}, {3, 0.64f, 110}, {1, 1.55f, 119}};
    struct error_model best = kind == DETECTOR_TRELLIS ? trellis : windows[0];
    for (size_t i = 1; i < COUNT_OF(windows) && conditions.wander > 0; i++)
        if ((kind == DETECTOR_MSD || windows[i].window_bits <= LONGEST_WINDOW_FOR_TRELLIS) &&
            risk(windows[i], conditions) < risk(best, conditions))
            best = windows[i];
    return best.window_bits;
}

struct plan_choice {
    int window_bits;
    float memory_bits;
    bool wanders; // too far for MSD's usual window, whatever the user has chosen
};

// The sums must reach LOOK_AHEAD_SEGMENTS past the segment. `noise_width` is the channel filter's
// noise bandwidth, in bit rates.
PORTABLE struct plan_choice plan_choose(const struct running_sums *running,
                                        const struct timed_segments *segments, int64_t index,
                                        struct detection detection, float noise_width)
{
    const struct sums longer = running_sums_over(
        running, timed_segments_around(segments, index, PLAN_LONG_SEGMENTS, LOOK_AHEAD_SEGMENTS));
    const struct sums recent = running_sums_over(
        running, timed_segments_around(segments, index, PLAN_SHORT_SEGMENTS, PLAN_SHORT_SEGMENTS));
    const struct link_conditions usual = conditions_over(&longer, noise_width);
    const struct link_conditions now = conditions_over(&recent, noise_width);
    const struct link_conditions worse = now.wander > usual.wander ? now : usual;

    const bool is_auto = detection.window_bits == WINDOW_AUTO;
    const int window_bits = safest_window(DETECTOR_MSD, worse);
    struct plan_choice choice = {is_auto ? window_bits : detection.window_bits, LONGEST_MEMORY_BITS,
                                 window_bits < USUAL_WINDOW_BITS};
    if (detection.kind == DETECTOR_TRELLIS) {
        choice.window_bits = is_auto ? safest_window(DETECTOR_TRELLIS, worse) : WINDOW_OF_TRELLIS;
        choice.memory_bits = trellis_memory_bits(&longer, usual.ebn0);
    }
    return choice;
}
