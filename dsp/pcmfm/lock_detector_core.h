// Says whether the receiver is locked, and at what Eb/N0.
//
// Lock takes three things. The residual must be coherent from bit to bit, which noise is not. It
// must account for as much signal as the envelope shows, which a false fit does not. And the ticks
// must lie along the fitted clock, which those of a bare carrier do not. A strong signal may
// instead of the first two show that it fits bit by bit, which is all that is left under vibration.
// In frames of fill, the data between must not refute the clock. Eb/N0 is the residual's coherent
// power against the rest.
#pragma once

#include "dsp/pcmfm/carrier_recovery_core.h"
#include "dsp/pcmfm/link_sums_core.h"
#include "dsp/pcmfm/segment_report.h"

// The coherent share of the residual is about 0.4 on noise, since the detector finds some order in
// anything, and 0.56 at 0 dB. One segment's share scatters by 0.09.
#define COHERENCE_TO_HOLD 0.49
#define COHERENCE_MARGIN  0.35 // four times that scatter
// Over four bits, a true signal keeps more than the square of its coherence over one, at any Eb/N0.
// What the channel filter leaves of a signal that is mostly outside it keeps less.
#define LEAST_LASTING 0.85
// A signal and a tone of like power add up to a signal of half the index, with other bits. That
// keeps 0.85 to 1 times the square, as a true one does only under heavy phase noise. So a fit that
// has run down to the end of its reach in the index must keep more, if it leaves much unexplained.
#define LEAST_LASTING_AT_THE_END 1.05
#define END_OF_INDEX_REACH       (0.8f * FINE_INDEX_REACH)
// On a true fit the envelope's shortfall is 0, give or take 0.17 for one segment. With a wrong bit
// rate, carrier or index, it is 0.15 or more.
#define SHORTFALL_TO_GAIN 0.06
#define SHORTFALL_MARGIN  0.7 // four times that scatter
// From about 7 dB. A bit's correlation then catches nearly all of the signal's share of the power,
// however the carrier wanders; with the index wrong by half, it catches about half.
#define STRONG_RIPPLE 0.45
#define LEAST_CAUGHT  0.85
// It also stays coherent from one bit to the next: over 0.8 under the wildest vibration, against
// 0.7 or less for a signal a third too fast or more, which the other tests can let through.
#define LEAST_STRONG_COHERENCE 0.78
// Random data at h = 0.7 bends by 0.2, and a wrong clock by 0, give or take 0.1 for one segment.
#define BENDS_TO_HOLD 0.04
#define BENDS_MARGIN  0.4 // four times that scatter
// For their signal's power, unfiltered edges bend 1.5 times as much as the standard's, and under an
// echo twice. Where the phase jumps, as in BPSK or in audio that is taken for IQ, all else fits
// h = 0.5, but that figure is 2.6 to 3.6.
#define MOST_BENDS_FOR_EDGES 2.1
// That of about 6 dB. From there to noise's, bends scatter more and more, and so does their limit.
#define RIPPLE_OF_STEADY_BENDS 0.57
// Noise ripples by 1. A signal whose tones lie outside the channel only sweeps through it, and
// ripples more. So does one under impulses, but the model explains more of it, as much as at 0 dB.
#define RIPPLE_OF_SWEEPS         1.15
#define MOST_EXPLAINED_OF_SWEEPS 0.37
// Slow sweeps are explained as well as that, and ripple by 0.25 or more above what it allows. For
// the power explained they bend by 0.55 to 1.5, and a signal under impulses by 0.15 to 0.4.
#define EXCESS_RIPPLE         0.15
#define LEAST_BENDS_OF_SWEEPS 0.5
// Of the power that the segments ahead catch. Noise catches 0.6, and a signal at 6 dB catches 0.8.
#define LEAST_SHARE_OF_AHEAD 0.9
// As a share of the segments. With more, there is too little fill to hide a wrong clock.
#define MOST_DATA_IN_FILL 0.9
// As a share of 1 less the ripple. A wrong clock gives about 0.25, and a narrow filter up to 0.1.
#define SHORTFALL_OF_A_WRONG_CLOCK 0.14
// In standard deviations of noise, on which the fit alone finds up to about 4.
#define CLOCK_TO_GAIN 6.0
#define CLOCK_TO_HOLD 3.0
// An estimate stops at 50 dB. The filters' own distortion is not far below.
#define LEAST_NOISE_SHARE 1e-5f

enum {
    COHERENCE_SEGMENTS = 64, // short, so that a loss of signal soon shows
    CLOCK_SEGMENTS = 512,    // long, since the clock shows only faintly at a low index
    NOISE_LAGS = 2 * SAMPLES_PER_BIT,
};

// The correlation of filtered noise with itself some samples later, where white noise of the same
// density would give 1 at no lag.
struct channel_noise {
    float correlations[NOISE_LAGS];
};

// All zeros is a cold start.
struct lock_state {
    int64_t first_segment; // no evidence from before this counts
    bool hears_clock, locked;
};

// The share of N0 that shows as incoherent power. Filtered noise has less power within a bit than
// white noise, and some of the rest is correlated with the next bit, and so passes for signal.
// What counts is the references' frequency at the bits' edges: half the time that is the carrier,
// and otherwise h / 2 to either side.
PORTABLE float lock_noise_share(const struct channel_noise *noise, struct signal_params signal)
{
    float share = 0;
    for (int lag = 0; lag < NOISE_LAGS; lag++) {
        const bool is_short = lag < SAMPLES_PER_BIT;
        const int pairs_across_bits = is_short ? lag : NOISE_LAGS - lag;
        const int pairs_within_bit = is_short ? (lag == 0 ? 1 : 2) * (SAMPLES_PER_BIT - lag) : 0;
        const float radians = 2 * PI_F * (float)lag / (float)SAMPLES_PER_BIT;
        share += (float)(pairs_within_bit - pairs_across_bits) * noise->correlations[lag] *
                 (1 + cosf(radians * signal.mod_index / 2)) / 2 *
                 cosf(radians * signal.carrier_cycles_per_bit);
    }
    return share / (float)SAMPLES_PER_BIT;
}

// In these, a margin that shrinks as the evidence grows lies between gaining and holding lock.

PORTABLE bool is_coherent(const struct sums *sums, const struct timed_segment *segment, bool locked)
{
    const double margin = locked ? 0 : COHERENCE_MARGIN / sqrt(sums->of[LINK_SEGMENTS]);
    const double power = sums->of[LINK_POWER] + 1e-6;
    const double coherence = sums->of[LINK_AFTER_1] / power;
    const bool is_at_the_end =
        segment->signal.mod_index < segment->coarse_tuning.mod_index - END_OF_INDEX_REACH;
    const double least_lasting = is_at_the_end
                                     ? fmin(LEAST_LASTING + 1 - coherence, LEAST_LASTING_AT_THE_END)
                                     : LEAST_LASTING;
    return coherence > COHERENCE_TO_HOLD + margin &&
           sums->of[LINK_AFTER_4] / power > least_lasting * coherence * coherence;
}

PORTABLE bool explains_the_envelope(const struct sums *sums, bool locked)
{
    const double segments = sums->of[LINK_SEGMENTS];
    const double explained = sums->of[LINK_AFTER_1] / segments;
    const double ripple = sums->of[LINK_RIPPLE] / segments;
    if (ripple > RIPPLE_OF_SWEEPS && explained < MOST_EXPLAINED_OF_SWEEPS)
        return false;
    const double shortfall = envelope_shortfall(explained, ripple);
    const double most_bends =
        LEAST_BENDS_OF_SWEEPS * explained * fmax(segments, sums->of[LINK_BENDS_OF_EDGES]);
    if (shortfall < -EXCESS_RIPPLE && sums->of[LINK_BENDS] > most_bends)
        return false;
    return shortfall < SHORTFALL_TO_GAIN + (locked ? SHORTFALL_MARGIN / sqrt(segments) : 0);
}

PORTABLE bool is_ticking(const struct sums *sums, bool locked)
{
    const double deviations = locked ? CLOCK_TO_HOLD : CLOCK_TO_GAIN;
    return sums->of[LINK_CLOCK] > deviations * sqrt(fabs(sums->of[LINK_CLOCK_VARIANCE]) + 1e-9);
}

// Bends are measured after retiming, so unlike ticks they cannot be fooled by an aliased rate.
PORTABLE bool bends_on_time(double bends, double segments, bool locked)
{
    return bends / segments > BENDS_TO_HOLD + (locked ? 0 : BENDS_MARGIN / sqrt(segments));
}

PORTABLE bool is_strong_and_on_time(const struct sums *sums, bool locked)
{
    const double segments = sums->of[LINK_SEGMENTS];
    const double ripple = sums->of[LINK_RIPPLE] / segments;
    return ripple < STRONG_RIPPLE &&
           sums->of[LINK_POWER] / segments > LEAST_CAUGHT * sqrt(1 - ripple) &&
           sums->of[LINK_AFTER_1] > LEAST_STRONG_COHERENCE * sums->of[LINK_POWER] &&
           bends_on_time(sums->of[LINK_BENDS], segments, locked);
}

PORTABLE bool has_continuous_phase(const struct sums *sums, bool locked)
{
    const double segments = sums->of[LINK_SEGMENTS];
    const double share = sums->of[LINK_AFTER_1] / segments;
    const double most = MOST_BENDS_FOR_EDGES * share * share * sums->of[LINK_BENDS_OF_EDGES];
    const double noisiness =
        fmax(1.0, fmin(sums->of[LINK_RIPPLE] / segments, 1.0) / RIPPLE_OF_STEADY_BENDS);
    const double margin = BENDS_MARGIN * sqrt(segments) * noisiness;
    return sums->of[LINK_BENDS] < noisiness * fmax(most + (locked ? margin / 2 : 0), margin);
}

PORTABLE bool fits_the_model(const struct sums *sums, const struct timed_segment *segment,
                             bool locked)
{
    return sums->of[LINK_SEGMENTS] > 0.5 && has_continuous_phase(sums, locked) &&
           ((is_coherent(sums, segment, locked) && explains_the_envelope(sums, locked)) ||
            is_strong_and_on_time(sums, locked));
}

// A run fits any clock and a repeating word fits many, so fill hides a wrong one from the tests
// above. The data is then judged alone, over many frames. A fresh lock does not wipe out that
// evidence, since one frame's data may fit by chance.
PORTABLE bool data_refutes_the_clock(const struct running_sums *running,
                                     const struct timed_segments *segments, int64_t index,
                                     bool locked)
{
    const struct sums sums = running_sums_over(
        running, timed_segments_around(segments, index, CLOCK_SEGMENTS, LOOK_AHEAD_SEGMENTS));
    const double data_segments = sums.of[LINK_DATA_SEGMENTS];
    if (data_segments < 0.5 || data_segments > MOST_DATA_IN_FILL * sums.of[LINK_SEGMENTS])
        return false;
    const double ripple = fmin(sums.of[LINK_RIPPLE] / sums.of[LINK_SEGMENTS], 1.0);
    // The scatter falls with the noise. Half the usual margin will do, since the bends must agree.
    const double margin = SHORTFALL_MARGIN / 2 * sqrt(fabs(ripple) / data_segments);
    const double shortfall = sums.of[LINK_DATA_SHORTFALL] / data_segments;
    return shortfall > SHORTFALL_OF_A_WRONG_CLOCK * (1 - ripple) + margin &&
           !bends_on_time(sums.of[LINK_DATA_BENDS], data_segments, locked);
}

PORTABLE struct sums lock_evidence(struct lock_state state, const struct running_sums *running,
                                   const struct timed_segments *segments, int64_t index, int back)
{
    struct segment_range range = timed_segments_around(segments, index, back, LOOK_AHEAD_SEGMENTS);
    range.first = range.first > state.first_segment ? range.first : state.first_segment;
    return running_sums_over(running, range);
}

// A cold start sees only the segments ahead. If those alone would do, the past should not delay
// lock.
PORTABLE bool lock_begins_here(const struct running_sums *running,
                               const struct timed_segments *segments, int64_t index)
{
    // In a signal's last few segments, one of nearly the right rate would pass.
    const struct segment_range range =
        timed_segments_around(segments, index, 0, LOOK_AHEAD_SEGMENTS);
    if (range.end - index <= LOOK_AHEAD_SEGMENTS &&
        index - RING_AT(segments->ring, index).stretch_start > LOOK_AHEAD_SEGMENTS)
        return false;
    const struct sums ahead = running_sums_over(running, range);
    if (!is_ticking(&ahead, false) ||
        !fits_the_model(&ahead, &RING_AT(segments->ring, index), false))
        return false;
    // Nor should a signal that is still some segments off bring it forward.
    const struct sums here = running_sums_over(running, (struct segment_range){index, index + 1});
    return here.of[LINK_POWER] * ahead.of[LINK_SEGMENTS] >
           LEAST_SHARE_OF_AHEAD * ahead.of[LINK_POWER] * here.of[LINK_SEGMENTS];
}

// The state at a segment, from that at the one before. The sums must reach LOOK_AHEAD_SEGMENTS past
// it.
PORTABLE struct lock_state lock_follow(struct lock_state state, const struct running_sums *running,
                                       const struct timed_segments *segments, int64_t index)
{
    if (!state.locked && lock_begins_here(running, segments, index))
        state.first_segment = index;
    const struct sums recent = lock_evidence(state, running, segments, index, COHERENCE_SEGMENTS);
    const struct sums longer = lock_evidence(state, running, segments, index, CLOCK_SEGMENTS);
    state.hears_clock = is_ticking(&longer, state.locked);
    state.locked = state.hears_clock &&
                   fits_the_model(&recent, &RING_AT(segments->ring, index), state.locked) &&
                   !data_refutes_the_clock(running, segments, index, state.locked);
    return state;
}

// Whether there is anything but noise: either sign of a signal will do.
PORTABLE bool lock_hears_signal(struct lock_state state, const struct running_sums *running,
                                const struct timed_segments *segments, int64_t index)
{
    if (state.hears_clock)
        return true;
    const struct sums sums = lock_evidence(state, running, segments, index, COHERENCE_SEGMENTS);
    return sums.of[LINK_AFTER_1] > COHERENCE_TO_HOLD * sums.of[LINK_POWER];
}

// Eb and N0 as shares of a locked segment's power.
struct lock_shares {
    float signal, noise;
};

PORTABLE struct lock_shares lock_shares_of(struct lock_state state,
                                           const struct running_sums *running,
                                           const struct timed_segments *segments, int64_t index,
                                           float noise_share)
{
    const struct sums sums = lock_evidence(state, running, segments, index, COHERENCE_SEGMENTS);
    const float power = (float)sums.of[LINK_POWER];
    const float coherent = larger((float)sums.of[LINK_AFTER_1], LEAST_NOISE_SHARE * power);
    const float noise = larger((power - coherent) / noise_share, LEAST_NOISE_SHARE * coherent);
    const float per_segment = 1 / (float)sums.of[LINK_SEGMENTS];
    return (struct lock_shares){coherent * per_segment, noise * per_segment};
}

// The log odds are 2 A / sigma^2 for a bit's correlation, whose A = 7 sqrt(Eb) and sigma^2 = 49 N0.
// A segment at the edge of a burst takes the burst's level, so that its noise has small log odds.
PORTABLE struct lock_verdict lock_verdict_of(struct lock_shares shares,
                                             const struct timed_segments *segments, int64_t index)
{
    const float own = RING_AT(segments->ring, index).power;
    const float peak = timed_segments_peak_power(segments, index, 1);
    const float power = peak > MUCH_STRONGER * own ? peak : own;
    const float energy = shares.signal * power;
    const float noise = shares.noise * power;
    return (struct lock_verdict){true, true, energy, noise,
                                 2 * sqrtf(energy) / ((float)SAMPLES_PER_BIT * noise)};
}
