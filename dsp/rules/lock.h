// Says whether the receiver is locked, and at what Eb/N0.
//
// Lock takes three things. The residual must be coherent from bit to bit, which noise is not. It
// must account for as much signal as the envelope shows, which a false fit does not. And the ticks
// must lie along the fitted clock, which those of a bare carrier do not. A strong signal may
// instead of the first two show that it fits bit by bit, which is all that is left under vibration.
// Eb/N0 is the residual's coherent power against the rest.
#pragma once

#include "dsp/cell_report.h"
#include "dsp/rules/residual.h"
#include "dsp/rules/running_sums.h"

// The coherent share of the residual is about 0.4 on noise, since the detector finds some order in
// anything, and 0.56 at 0 dB. One cell's share scatters by 0.09.
#define COHERENCE_TO_HOLD 0.49
#define COHERENCE_MARGIN  0.35 // four times that scatter
// Over four bits, a true signal keeps more than the square of its coherence over one, at any Eb/N0.
// What the channel filter leaves of a signal that is mostly outside it keeps less.
#define LEAST_LASTING 0.85
// A constant envelope with a share s of the power has a ripple of 1 - s^2. On a true fit, the
// coherent power's square comes to that s^2, give or take 0.17 for one cell. With a wrong bit rate,
// carrier or index, it falls short by 0.15 or more.
#define SHORTFALL_TO_GAIN 0.06
#define SHORTFALL_MARGIN  0.7 // four times that scatter
// From about 7 dB. A bit's correlation then catches nearly all of the signal's share of the power,
// however the carrier wanders; with the index wrong by half, it catches about half.
#define STRONG_RIPPLE 0.45
#define LEAST_CAUGHT  0.85
// It also stays coherent from one bit to the next: over 0.8 under the wildest vibration, against
// 0.7 or less for a signal a third too fast or more, which the other tests can let through.
#define LEAST_STRONG_COHERENCE 0.78
// Random data at h = 0.7 bends by 0.2, and a wrong clock by 0, give or take 0.1 for one cell.
#define BENDS_TO_HOLD 0.04
#define BENDS_MARGIN  0.4 // four times that scatter
// Of the power that the cells ahead catch. Noise catches 0.6, and a signal at 6 dB catches 0.8.
#define LEAST_SHARE_OF_AHEAD 0.9
// In standard deviations of noise, on which the fit alone finds up to about 4.
#define CLOCK_TO_GAIN 6.0
#define CLOCK_TO_HOLD 3.0
// An estimate stops at 50 dB. The filters' own distortion is not far below.
#define LEAST_NOISE_SHARE 1e-5f

enum {
    COHERENCE_CELLS = 64, // short, so that a loss of signal soon shows
    CLOCK_CELLS = 512,    // long, since the clock shows only faintly at a low index
    NOISE_LAGS = 2 * SAMPLES_PER_BIT,
};

enum lock_column {
    LOCK_CELLS,
    LOCK_COHERENT,
    LOCK_LASTING,
    LOCK_POWER,
    LOCK_RIPPLE,
    LOCK_BENDS,
    LOCK_CLOCK,
    LOCK_CLOCK_VARIANCE
};

// The correlation of filtered noise with itself some samples later, where white noise of the same
// density would give 1 at no lag.
struct channel_noise {
    float correlations[NOISE_LAGS];
};

// All zeros is a cold start.
struct lock_state {
    int64_t first_cell; // no evidence from before this counts
    bool hears_clock, locked;
};

// The share of N0 that shows as incoherent power. Filtered noise has less power within a bit than
// white noise, and some of the rest is correlated with the next bit, and so passes for signal.
// What counts is the references' frequency at the bits' edges: half the time that is the carrier,
// and otherwise h / 2 to either side.
PORTABLE float lock_noise_share(const struct channel_noise *noise, struct tuning tuning)
{
    float share = 0;
    for (int lag = 0; lag < NOISE_LAGS; lag++) {
        const bool is_short = lag < SAMPLES_PER_BIT;
        const int pairs_across_bits = is_short ? lag : NOISE_LAGS - lag;
        const int pairs_within_bit = is_short ? (lag == 0 ? 1 : 2) * (SAMPLES_PER_BIT - lag) : 0;
        const float radians = 2 * PI_F * (float)lag / (float)SAMPLES_PER_BIT;
        share += (float)(pairs_within_bit - pairs_across_bits) * noise->correlations[lag] *
                 (1 + cosf(radians * tuning.mod_index / 2)) / 2 *
                 cosf(radians * tuning.carrier_cycles_per_bit);
    }
    return share / (float)SAMPLES_PER_BIT;
}

// A cell's evidence. `residual` is NULL for one that was passed over.
PORTABLE struct sums lock_sums_of(const struct timed_cells *cells, int64_t index,
                                  const struct residual *residual)
{
    struct sums sums = {{0}};
    sums.of[LOCK_CLOCK] = RING_AT(cells->ring, index).clock_line_sum;
    sums.of[LOCK_CLOCK_VARIANCE] = RING_AT(cells->ring, index).clock_line_variance;
    if (residual) {
        const float trust = timed_cells_trust(cells, index);
        sums.of[LOCK_CELLS] = trust;
        sums.of[LOCK_COHERENT] = trust * crealf(residual->after_one_bit);
        sums.of[LOCK_RIPPLE] = trust * residual->ripple;
        sums.of[LOCK_LASTING] = trust * crealf(residual->after_four_bits);
        sums.of[LOCK_POWER] = trust * residual->power;
        sums.of[LOCK_BENDS] = trust * residual->bends;
    }
    return sums;
}

// In these, a margin that shrinks as the evidence grows lies between gaining and holding lock.

PORTABLE bool is_coherent(const struct sums *sums, bool locked)
{
    const double margin = locked ? 0 : COHERENCE_MARGIN / sqrt(sums->of[LOCK_CELLS]);
    const double power = sums->of[LOCK_POWER] + 1e-6;
    const double coherence = sums->of[LOCK_COHERENT] / power;
    return coherence > COHERENCE_TO_HOLD + margin &&
           sums->of[LOCK_LASTING] / power > LEAST_LASTING * coherence * coherence;
}

PORTABLE bool explains_the_envelope(const struct sums *sums, bool locked)
{
    const double cells = sums->of[LOCK_CELLS];
    const double explained = sums->of[LOCK_COHERENT] / cells;
    const double shortfall = 1 - sums->of[LOCK_RIPPLE] / cells - explained * explained;
    return shortfall < SHORTFALL_TO_GAIN + (locked ? SHORTFALL_MARGIN / sqrt(cells) : 0);
}

PORTABLE bool is_ticking(const struct sums *sums, bool locked)
{
    const double deviations = locked ? CLOCK_TO_HOLD : CLOCK_TO_GAIN;
    return sums->of[LOCK_CLOCK] > deviations * sqrt(fabs(sums->of[LOCK_CLOCK_VARIANCE]) + 1e-9);
}

// Bends are measured after retiming, so unlike ticks they cannot be fooled by an aliased rate.
PORTABLE bool is_strong_and_on_time(const struct sums *sums, bool locked)
{
    const double cells = sums->of[LOCK_CELLS];
    const double ripple = sums->of[LOCK_RIPPLE] / cells;
    return ripple < STRONG_RIPPLE &&
           sums->of[LOCK_POWER] / cells > LEAST_CAUGHT * sqrt(1 - ripple) &&
           sums->of[LOCK_COHERENT] > LEAST_STRONG_COHERENCE * sums->of[LOCK_POWER] &&
           sums->of[LOCK_BENDS] / cells > BENDS_TO_HOLD + (locked ? 0 : BENDS_MARGIN / sqrt(cells));
}

PORTABLE bool fits_the_model(const struct sums *sums, bool locked)
{
    return sums->of[LOCK_CELLS] > 0.5 &&
           ((is_coherent(sums, locked) && explains_the_envelope(sums, locked)) ||
            is_strong_and_on_time(sums, locked));
}

PORTABLE struct sums lock_evidence(struct lock_state state, const struct running_sums *running,
                                   const struct timed_cells *cells, int64_t index, int back)
{
    struct cell_range range = timed_cells_around(cells, index, back, LOOK_AHEAD_CELLS);
    range.first = range.first > state.first_cell ? range.first : state.first_cell;
    return running_sums_over(running, range);
}

// A cold start sees only the cells ahead. If those alone would do, the past should not delay lock.
PORTABLE bool lock_begins_here(const struct running_sums *running, const struct timed_cells *cells,
                               int64_t index)
{
    const struct sums ahead =
        running_sums_over(running, timed_cells_around(cells, index, 0, LOOK_AHEAD_CELLS));
    if (!is_ticking(&ahead, false) || !fits_the_model(&ahead, false))
        return false;
    // Nor should a signal that is still some cells off bring it forward.
    const struct sums here = running_sums_over(running, (struct cell_range){index, index + 1});
    return here.of[LOCK_POWER] * ahead.of[LOCK_CELLS] >
           LEAST_SHARE_OF_AHEAD * ahead.of[LOCK_POWER] * here.of[LOCK_CELLS];
}

// The state at a cell, from that at the one before. The sums must reach LOOK_AHEAD_CELLS past it.
PORTABLE struct lock_state lock_follow(struct lock_state state, const struct running_sums *running,
                                       const struct timed_cells *cells, int64_t index)
{
    if (!state.locked && lock_begins_here(running, cells, index))
        state.first_cell = index;
    const struct sums recent = lock_evidence(state, running, cells, index, COHERENCE_CELLS);
    const struct sums longer = lock_evidence(state, running, cells, index, CLOCK_CELLS);
    state.hears_clock = is_ticking(&longer, state.locked);
    state.locked = state.hears_clock && fits_the_model(&recent, state.locked);
    return state;
}

// Whether there is anything but noise: either sign of a signal will do.
PORTABLE bool lock_hears_signal(struct lock_state state, const struct running_sums *running,
                                const struct timed_cells *cells, int64_t index)
{
    if (state.hears_clock)
        return true;
    const struct sums sums = lock_evidence(state, running, cells, index, COHERENCE_CELLS);
    return sums.of[LOCK_COHERENT] > COHERENCE_TO_HOLD * sums.of[LOCK_POWER];
}

// Eb and N0 as shares of a locked cell's power.
struct lock_shares {
    float signal, noise;
};

PORTABLE struct lock_shares lock_shares_of(struct lock_state state,
                                           const struct running_sums *running,
                                           const struct timed_cells *cells, int64_t index,
                                           float noise_share)
{
    const struct sums sums = lock_evidence(state, running, cells, index, COHERENCE_CELLS);
    const float power = (float)sums.of[LOCK_POWER];
    const float coherent = larger((float)sums.of[LOCK_COHERENT], LEAST_NOISE_SHARE * power);
    const float noise = larger((power - coherent) / noise_share, LEAST_NOISE_SHARE * coherent);
    const float per_cell = 1 / (float)sums.of[LOCK_CELLS];
    return (struct lock_shares){coherent * per_cell, noise * per_cell};
}

// The log odds are 2 A / sigma^2 for a bit's correlation, whose A = 7 sqrt(Eb) and sigma^2 = 49 N0.
PORTABLE struct lock_verdict lock_verdict_of(struct lock_shares shares, float power)
{
    const float energy = shares.signal * power;
    const float noise = shares.noise * power;
    return (struct lock_verdict){true, true, energy, noise,
                                 2 * sqrtf(energy) / ((float)SAMPLES_PER_BIT * noise)};
}
