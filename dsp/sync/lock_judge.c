// Lock takes three things. The residual must be coherent from bit to bit, which noise is not. It
// must account for as much signal as the envelope shows, which a false fit does not. And the ticks
// must lie along the fitted clock, which those of a bare carrier do not. A strong signal may
// instead of the first two show that it fits bit by bit, which is all that is left under vibration.
// Eb/N0 is the residual's coherent power against the rest.
#include "dsp/sync/lock_judge.h"

#include "dsp/numbers.h"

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
#define LEAST_NOISE_SHARE 1e-5
// In carrier and index together. It moves the estimate by up to 0.05 dB.
#define NOTICEABLE_RETUNING 0.02f

enum {
    COHERENCE_CELLS = 64, // short, so that a loss of signal soon shows
    CLOCK_CELLS = 512,    // long, since the clock shows only faintly at a low index
};

enum column {
    CELLS,
    COHERENT,
    LASTING,
    POWER,
    RIPPLE,
    BENDS,
    CLOCK,
    CLOCK_VARIANCE
};

// The share of N0 that shows as incoherent power. Filtered noise has less power within a bit than
// white noise, and some of the rest is correlated with the next bit, and so passes for signal.
// What counts is the references' frequency at the bits' edges: half the time that is the carrier,
// and otherwise h / 2 to either side.
static double noise_share_at(const struct filter_taps *filter, struct tuning tuning)
{
    double share = 0;
    for (int lag = 0; lag < 2 * SAMPLES_PER_BIT; lag++) {
        const int pairs_across_bits = SAMPLES_PER_BIT - abs(SAMPLES_PER_BIT - lag);
        const int pairs_within_bit =
            lag < SAMPLES_PER_BIT ? (lag == 0 ? 1 : 2) * (SAMPLES_PER_BIT - lag) : 0;
        const double radians = 2 * M_PI * lag / SAMPLES_PER_BIT;
        share += (pairs_within_bit - pairs_across_bits) *
                 channel_filter_noise_correlation(filter, lag) *
                 (1 + cos(radians * (double)tuning.mod_index / 2)) / 2 *
                 cos(radians * (double)tuning.carrier_cycles_per_bit);
    }
    return share / SAMPLES_PER_BIT;
}

static double noise_share(struct lock_judge *judge, const struct filter_taps *filter,
                          struct tuning tuning)
{
    const struct tuning last = judge->tuning_of_noise_share;
    if (fabsf(tuning.carrier_cycles_per_bit - last.carrier_cycles_per_bit) +
            fabsf(tuning.mod_index - last.mod_index) >
        NOTICEABLE_RETUNING) {
        judge->noise_share = noise_share_at(filter, tuning);
        judge->tuning_of_noise_share = tuning;
    }
    return judge->noise_share;
}

void lock_judge_add(struct lock_judge *judge, const struct timed_cells *cells,
                    const struct residual *residual)
{
    const int64_t index = judge->sums.count;
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    struct sums sums = {
        .of = {[CLOCK] = cell->clock_line_sum, [CLOCK_VARIANCE] = cell->clock_line_variance}};
    if (residual) {
        const float trust = timed_cells_trust(cells, index);
        sums.of[CELLS] = trust;
        sums.of[COHERENT] = trust * crealf(residual->after_one_bit);
        sums.of[RIPPLE] = trust * residual->ripple;
        sums.of[LASTING] = trust * crealf(residual->after_four_bits);
        sums.of[POWER] = trust * residual->power;
        sums.of[BENDS] = trust * residual->bends;
    }
    running_sums_append(&judge->sums, &sums);
}

// In these, a margin that shrinks as the evidence grows lies between gaining and holding lock.

static bool is_coherent(const struct sums *sums, bool locked)
{
    const double margin = locked ? 0 : COHERENCE_MARGIN / sqrt(sums->of[CELLS]);
    const double power = sums->of[POWER] + 1e-6;
    const double coherence = sums->of[COHERENT] / power;
    return coherence > COHERENCE_TO_HOLD + margin &&
           sums->of[LASTING] / power > LEAST_LASTING * coherence * coherence;
}

static bool explains_the_envelope(const struct sums *sums, bool locked)
{
    const double cells = sums->of[CELLS];
    const double explained = sums->of[COHERENT] / cells;
    const double shortfall = 1 - sums->of[RIPPLE] / cells - explained * explained;
    return shortfall < SHORTFALL_TO_GAIN + (locked ? SHORTFALL_MARGIN / sqrt(cells) : 0);
}

static bool is_ticking(const struct sums *sums, bool locked)
{
    const double deviations = locked ? CLOCK_TO_HOLD : CLOCK_TO_GAIN;
    return sums->of[CLOCK] > deviations * sqrt(fmax(sums->of[CLOCK_VARIANCE], 1e-9));
}

// Bends are measured after retiming, so unlike ticks they cannot be fooled by an aliased rate.
static bool is_strong_and_on_time(const struct sums *sums, bool locked)
{
    const double cells = sums->of[CELLS];
    const double ripple = sums->of[RIPPLE] / cells;
    return ripple < STRONG_RIPPLE && sums->of[POWER] / cells > LEAST_CAUGHT * sqrt(1 - ripple) &&
           sums->of[COHERENT] > LEAST_STRONG_COHERENCE * sums->of[POWER] &&
           sums->of[BENDS] / cells > BENDS_TO_HOLD + (locked ? 0 : BENDS_MARGIN / sqrt(cells));
}

static bool fits(const struct sums *sums, bool locked)
{
    return sums->of[CELLS] > 0.5 &&
           ((is_coherent(sums, locked) && explains_the_envelope(sums, locked)) ||
            is_strong_and_on_time(sums, locked));
}

static struct sums evidence(const struct lock_judge *judge, const struct timed_cells *cells,
                            int64_t index, int back, int ahead)
{
    struct cell_range range = timed_cells_around(cells, index, back, ahead);
    range.first = range.first > judge->first_cell ? range.first : judge->first_cell;
    return running_sums_over(&judge->sums, range);
}

// A cold start sees only the cells ahead. If those alone would do, the past should not delay lock.
static bool begins_here(const struct lock_judge *judge, const struct timed_cells *cells,
                        int64_t index)
{
    const struct sums ahead = evidence(judge, cells, index, 0, LOOK_AHEAD_CELLS);
    if (!is_ticking(&ahead, false) || !fits(&ahead, false))
        return false;
    // Nor should a signal that is still some cells off bring it forward.
    const struct sums here = evidence(judge, cells, index, 0, 0);
    return here.of[POWER] * ahead.of[CELLS] >
           LEAST_SHARE_OF_AHEAD * ahead.of[POWER] * here.of[CELLS];
}

static struct lock_verdict locked_verdict(struct lock_judge *judge, const struct timed_cell *cell,
                                          const struct filter_taps *filter, const struct sums *sums)
{
    const double scale = (double)cell->power / sums->of[CELLS];
    const double coherent = fmax(sums->of[COHERENT], LEAST_NOISE_SHARE * sums->of[POWER]);
    const double incoherent = sums->of[POWER] - coherent;
    const double energy = scale * coherent;
    const double noise = scale * fmax(incoherent / noise_share(judge, filter, cell->tuning),
                                      LEAST_NOISE_SHARE * coherent);
    // The log odds are 2 A / sigma^2 for a bit's correlation, whose A = 7 sqrt(Eb), sigma^2 = 49
    // N0.
    return (struct lock_verdict){.locked = true,
                                 .signal_energy = energy,
                                 .noise_density = noise,
                                 .log_odds_per_margin =
                                     (float)(2 * sqrt(energy) / (SAMPLES_PER_BIT * noise))};
}

bool lock_judge_step(struct lock_judge *judge, const struct timed_cells *cells,
                     const struct filter_taps *filter, struct lock_verdict *verdict)
{
    if (judge->sums.count <= judge->judged_cells + LOOK_AHEAD_CELLS)
        return false;
    const int64_t index = judge->judged_cells++;
    if (!judge->locked && begins_here(judge, cells, index))
        judge->first_cell = index;
    const struct sums recent = evidence(judge, cells, index, COHERENCE_CELLS, LOOK_AHEAD_CELLS);
    const struct sums longer = evidence(judge, cells, index, CLOCK_CELLS, LOOK_AHEAD_CELLS);
    judge->hears_clock = is_ticking(&longer, judge->locked);
    judge->locked = judge->hears_clock && fits(&recent, judge->locked);
    *verdict = judge->locked ? locked_verdict(judge, &RING_AT(cells->ring, index), filter, &recent)
                             : (struct lock_verdict){0};
    return true;
}
