#include "dsp/diversity/tracking.h"

#include "dsp/base/numbers.h"

// The coherence of noise is about 0.007 in one update, and that of two antennas at -3 dB is 0.034.
static const float LEAST_COHERENCE = 0.025f;
// The carrier's loop has this gain on a strong signal, and half of it at the second coherence.
static const float CARRIER_GAIN = 0.2f, HALF_GAIN_COHERENCE = 0.1f;
// The early and late taps fall short of the middle one by about 0.45 at h = 0.7, and their
// difference grows by as much for each sample of error. In a run of equal bits, both are 0.
static const float LEAST_FALL = 0.1f, MOST_FALL = 0.8f;
// The variance of that difference is the first times (1 - coherence) / coherence, plus the second.
static const double EARLY_LATE_NOISE = 0.007, EARLY_LATE_FLOOR = 0.002;
// Standard deviations of shift and drift: after a search, and what each update adds. The last is
// the change in range rate that 3 g give at 1,200 bit/s.
static const double FIRST_SHIFT = 1, FIRST_DRIFT = 30e-6, SHIFT_WALK = 0.01, DRIFT_WALK = 0.02e-6;
// The taps reach no further, so a track that has coasted to this must be sought again.
static const double LOST_SHIFT = 2.5;
// Page's test adds this share of the expected coherence, less the measured and less the allowance.
// One update reaches the limit from 3 dB, and three do at 0 dB.
static const float MISMATCH_SHARE = 0.45f, MISMATCH_ALLOWANCE = 0.012f, MISMATCH_LIMIT = 0.06f;
static const float LEAST_SIGNAL_SHARE = 0.2f; // of the power; that is an Eb/N0 of -2.6 dB
static const float POWER_JUMP = 2;
// In each update, the output's carrier and clock go this share of the way to an antenna's own. The
// demodulator follows so slow a change at no cost.
static const double LEAK = 1.0 / 4096;
// With an AFC, the demodulator searches only a little further than this. Without one, the carriers
// are never so far apart.
static const double FURTHEST_NCO_BIT_RATES = 1.2, FURTHEST_NCO_WITH_AFC_BIT_RATES = 0.4;

enum {
    TAP_SAMPLES = 3,
    MIDDLE_TAP = EARLY_LATE_TAPS / 2,
    STEADY_UPDATES = 8, // a signal that began longer ago than this is not new
};

void tracking_take_block(struct antenna_set *set, const struct diversity_kernels *kernels,
                         const struct aligned_blocks *blocks)
{
    const int strongest = set->strongest;
    for (int index = 0; index < set->count; index++) {
        struct tracking_sums *sums = &set->each[index].sums;
        if (index == strongest || !blocks->is_marked[index] || !blocks->is_marked[strongest]) {
            memset(sums->last, 0, sizeof sums->last);
            continue;
        }
        if (sums->last[MIDDLE_TAP] != 0) {
            sums->pairs++;
            // Before a strong burst, both have less than the noise that they are given.
            const float own = blocks->signal_share[index], other = blocks->signal_share[strongest];
            sums->expected += own > 0 || other > 0 ? own * other : 0;
            sums->rounding += blocks->rounding[index] - blocks->rounding[strongest];
        }
        for (int tap = 0; tap < EARLY_LATE_TAPS; tap++) {
            const float complex now =
                kernels->correlate(&blocks->samples[index], &blocks->samples[strongest],
                                   (tap - MIDDLE_TAP) * TAP_SAMPLES);
            sums->lag_products[tap] += now * conjf(sums->last[tap]);
            sums->last[tap] = now;
        }
    }
}

void tracking_start(struct track *track, int64_t block)
{
    track->shift_variance = FIRST_SHIFT * FIRST_SHIFT;
    track->drift_variance = FIRST_DRIFT * FIRST_DRIFT;
    track->covariance = 0;
    track->measured_block = block;
}

static void predict(struct track *track)
{
    const double samples = TRACKING_BLOCKS * BLOCK_SAMPLES;
    track->shift_variance += samples * (2 * track->covariance + samples * track->drift_variance) +
                             SHIFT_WALK * SHIFT_WALK;
    track->covariance += samples * track->drift_variance;
    track->drift_variance += DRIFT_WALK * DRIFT_WALK;
}

static float coherence_of(const struct tracking_sums *sums)
{
    return cabsf(sums->lag_products[MIDDLE_TAP]) / TRACKING_BLOCKS;
}

static void correct(struct track *track, const struct tracking_sums *sums)
{
    const float coherence = coherence_of(sums);
    if (coherence < LEAST_COHERENCE)
        return;
    const float complex middle = sums->lag_products[MIDDLE_TAP];
    track->carrier_bit_rates +=
        (double)(CARRIER_GAIN * coherence / (coherence + HALF_GAIN_COHERENCE) * cargf(middle) /
                 (2 * PI_F * BLOCK_BITS));

    const float early = cabsf(sums->lag_products[0]) / cabsf(middle);
    const float late = cabsf(sums->lag_products[EARLY_LATE_TAPS - 1]) / cabsf(middle);
    const double slope = smaller(1 - (early + late) / 2, MOST_FALL);
    if (slope < (double)LEAST_FALL)
        return;
    const double innovation =
        (double)(late - early) - slope * (double)(sums->rounding / sums->pairs);
    const double variance = slope * slope * track->shift_variance + EARLY_LATE_FLOOR +
                            EARLY_LATE_NOISE * fmax(1 / (double)coherence - 1, 0);
    const double shift_gain = slope * track->shift_variance / variance;
    const double drift_gain = slope * track->covariance / variance;
    track->shift += shift_gain * innovation;
    track->drift += drift_gain * innovation;
    track->drift_variance -= drift_gain * slope * track->covariance;
    track->covariance -= shift_gain * slope * track->covariance;
    track->shift_variance -= shift_gain * slope * track->shift_variance;
}

// Moves the output against all antennas alike.
static void move_output(struct antenna_set *set, double shift, double drift, double bit_rates)
{
    for (struct antenna *antenna = set->each; antenna < set->each + set->count; antenna++) {
        antenna->track.shift -= shift;
        antenna->track.drift -= drift;
        antenna->track.carrier_bit_rates -= bit_rates;
    }
}

// The output keeps to the clock of the first antenna, whose time it takes, and to the carrier of
// the strongest, which the others' noise must not disturb.
static void update_tracks(struct antenna_set *set)
{
    const struct track *first = &set->each[antenna_first_used(set)].track;
    const struct track before = *first;
    for (int index = 0; index < set->count; index++) {
        struct antenna *antenna = &set->each[index];
        if (!antenna_is_used(set, index) || index == set->strongest)
            continue;
        if (set->analysed_blocks > antenna->track.measured_block)
            predict(&antenna->track);
        correct(&antenna->track, &antenna->sums);
        if (antenna->track.shift_variance > LOST_SHIFT * LOST_SHIFT)
            antenna_set_apart(set, index);
    }
    const struct track *strongest = &set->each[set->strongest].track;
    const double nco = track_nco_bit_rates(strongest);
    const double furthest = strongest->afc_offset_bit_rates == 0 ? FURTHEST_NCO_BIT_RATES
                                                                 : FURTHEST_NCO_WITH_AFC_BIT_RATES;
    move_output(set, first->shift - before.shift, first->drift - (1 - LEAK) * before.drift,
                fabs(nco) > furthest ? nco : LEAK * nco);
}

static float mean_signal_share(const struct antenna *antenna)
{
    return antenna->sums.signal_share / TRACKING_BLOCKS;
}

static void note_level(struct antenna *antenna)
{
    const float power = antenna->sums.power / larger(antenna->sums.blocks, 1);
    const bool is_steady =
        mean_signal_share(antenna) > LEAST_SIGNAL_SHARE && power < POWER_JUMP * antenna->last_power;
    antenna->steady_updates =
        is_steady ? antenna->steady_updates + (antenna->steady_updates < STEADY_UPDATES) : 0;
    antenna->last_power = power;
}

// The strongest is to blame if none agrees with it, and either several disagree or it has just
// changed, as when a jammer starts. Between two that are both steady, the alignment has to judge.
static unsigned set_apart_mismatches(struct antenna_set *set)
{
    const int strongest = set->strongest;
    unsigned mismatched = 0;
    bool has_support = false, is_newer = false, is_older = false;
    for (int index = 0; index < set->count; index++) {
        struct antenna *antenna = &set->each[index];
        if (!antenna_is_used(set, index) || index == strongest)
            continue;
        const float coherence = coherence_of(&antenna->sums);
        const float shortfall =
            MISMATCH_SHARE * antenna->sums.expected / TRACKING_BLOCKS - coherence;
        antenna->mismatch = larger(antenna->mismatch + shortfall - MISMATCH_ALLOWANCE, 0);
        has_support |= shortfall < 0 && coherence > 2 * LEAST_COHERENCE;
        if (antenna->mismatch > MISMATCH_LIMIT) {
            mismatched |= 1U << index;
            is_newer |= set->each[strongest].steady_updates < antenna->steady_updates;
            is_older |= set->each[strongest].steady_updates > antenna->steady_updates;
            set->disputed = index;
        }
    }
    if (!has_support && (is_newer || count_ones(mismatched) > 1))
        mismatched = 1U << strongest;
    else if ((set->has_dispute = mismatched && !has_support && !is_older))
        return 0;
    for (int index = 0; mismatched && index < set->count; index++) {
        set->each[index].mismatch = 0;
        if (mismatched >> index & 1)
            antenna_set_apart(set, index);
    }
    return mismatched;
}

// The one that was strongest takes over the other's covariance, which is that of the pair.
static void choose_strongest(struct antenna_set *set)
{
    struct antenna *earlier = &set->each[set->strongest];
    for (int index = 0; index < set->count; index++)
        if (antenna_is_used(set, index) &&
            mean_signal_share(&set->each[index]) > mean_signal_share(&set->each[set->strongest]))
            set->strongest = index;
    const struct antenna *strongest = &set->each[set->strongest];
    earlier->track.shift_variance = strongest->track.shift_variance;
    earlier->track.covariance = strongest->track.covariance;
    earlier->track.drift_variance = strongest->track.drift_variance;
    earlier->track.measured_block = strongest->track.measured_block;
    earlier->mismatch = strongest->mismatch;
    set->has_signal = mean_signal_share(strongest) > LEAST_SIGNAL_SHARE;
}

unsigned tracking_update(struct antenna_set *set)
{
    for (int index = 0; index < set->count; index++)
        note_level(&set->each[index]);
    const int compared_with = set->strongest;
    const unsigned mismatched = set_apart_mismatches(set);
    if (set->strongest == compared_with && !set->has_dispute)
        update_tracks(set);
    if (!set->has_dispute)
        choose_strongest(set);
    for (int index = 0; index < set->count; index++) {
        struct tracking_sums *sums = &set->each[index].sums;
        struct tracking_sums next = {0};
        if (set->strongest == compared_with)
            memcpy(next.last, sums->last, sizeof next.last);
        *sums = next;
    }
    return mismatched;
}

void tracking_advance(struct antenna_set *set, const struct delay_line *lines)
{
    const double nco = track_nco_bit_rates(&set->each[set->strongest].track);
    set->analysed_blocks++;
    for (int index = 0; index < set->count; index++) {
        struct track *track = &set->each[index].track;
        track->shift += track->drift * BLOCK_SAMPLES;
        track->cycles -= track_nco_bit_rates(track) * BLOCK_BITS;
        track->cycles -= rint(track->cycles);
        const struct block_facts facts = delay_line_facts(
            &lines[index], (int64_t)antenna_position(set, index, set->analysed_blocks));
        if (facts.moments.power > 0)
            track->afc_offset_bit_rates = facts.afc_offset_bit_rates;
    }
    move_output(set, 0, 0, track_nco_bit_rates(&set->each[set->strongest].track) - nco);
}

void tracking_use_group(struct antenna_set *set, int index)
{
    const struct track track = set->each[index].track;
    set->used_group = set->each[index].group;
    set->strongest = index;
    move_output(set, 0, track.drift, track_nco_bit_rates(&track));
}
