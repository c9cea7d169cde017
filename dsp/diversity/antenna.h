// What is known of each antenna, for the combiner and for best-source selection alike. A receiver's
// stream of bits stands for its antenna, with a bit counted as 7 samples.
//
// The output has a clock of its own, which is counted in blocks, and a carrier of its own. Each
// antenna's track says where that clock lies in its delay line. Antennas that are known to match
// form a group, and only one group is ever used.
#pragma once

#include "dsp/diversity/diversity.h"
#include "dsp/diversity/noise.h"

static const double MOST_DRIFT = 300e-6; // between two antennas' clocks

enum {
    TRACKING_BLOCKS = 16, // between updates of the tracks
    EARLY_LATE_TAPS = 3,
};

struct track {
    double shift; // in samples: the antenna's, less the output's, at the next block to be analysed
    double drift; // of that shift, for each sample
    double carrier_bit_rates, afc_offset_bit_rates; // the NCO removes their difference
    bool is_inverted;                               // a stream of bits may be
    double cycles;                                  // the NCO's phase

    // The Kalman filter's covariance of shift and drift, against the strongest antenna.
    double shift_variance, covariance, drift_variance;
    int64_t measured_block; // the search measured them here, which may still lie ahead
};

// What one update of the tracks is made from. Correlations are against the strongest antenna.
struct tracking_sums {
    float complex last[EARLY_LATE_TAPS], lag_products[EARLY_LATE_TAPS];
    float pairs;    // of consecutive blocks, in those products
    float expected; // the sum of the coherence that the two envelopes promise
    float rounding; // the sum of the error from reading both at whole samples
    float blocks, power, signal_share;
};

// When its delay is sought next, and how that has gone. All zeros is at once.
struct search_schedule {
    int64_t next_block, first_block; // the latter began this series of searches
    bool is_running, had_signals;
    bool is_settled; // a search has had the whole range of delays to choose from
    bool is_over;    // and found only one
};

struct antenna {
    struct track track;
    struct noise_estimator noise;
    struct tracking_sums sums;
    float mismatch;     // Page's cumulative sum test, that it no longer matches the strongest
    float last_power;   // over the update before
    int steady_updates; // since its signal began or jumped up

    uint64_t group;
    double matched_samples[MAX_INPUTS]; // where it matched each of the others earlier; or 0
    struct search_schedule search;
    bool is_away, has_run_out; // it is the latter once all that it gave has been analysed
    bool has_other_data;
    bool is_preferred; // it has lock, and the group in use has a signal without
    bool has_arrival;
    double late_s;
    double arrival_samples; // when its line's sample 0 arrived, in the output's samples
};

// It has no pointers, so that it can be copied.
struct antenna_set {
    int count;
    struct antenna each[MAX_INPUTS];
    uint64_t used_group, next_group;
    int strongest;                   // of that group
    bool has_signal, has_had_signal; // that group
    // This one and the strongest have ceased to match, and nothing shows yet which is to blame.
    bool has_dispute;
    int disputed;
    int64_t horizon, analysed_blocks; // see alignment.h
};

static inline bool antenna_is_used(const struct antenna_set *set, int index)
{
    return set->each[index].group == set->used_group;
}

// Where one of the output's blocks begins in the antenna's line, going by the track as it is now.
static inline double antenna_position(const struct antenna_set *set, int index, int64_t block)
{
    const struct track *track = &set->each[index].track;
    return (double)(block * BLOCK_SAMPLES) + track->shift +
           track->drift * (double)((block - set->analysed_blocks) * BLOCK_SAMPLES);
}

static inline double track_nco_bit_rates(const struct track *track)
{
    return track->carrier_bit_rates - track->afc_offset_bit_rates;
}

// The first antenna that is used, and one that has not run out if there is such.
static inline int antenna_first_used(const struct antenna_set *set)
{
    int first = set->strongest;
    for (int index = set->count - 1; index >= 0; index--)
        first = antenna_is_used(set, index) && !set->each[index].has_run_out ? index : first;
    return first;
}

static inline enum input_role antenna_role(const struct antenna_set *set, int index,
                                           bool has_samples)
{
    if (set->each[index].has_other_data)
        return ROLE_DIFFERENT_DATA;
    return !has_samples ? ROLE_AWAY : antenna_is_used(set, index) ? ROLE_USED : ROLE_SEARCHING;
}

// Its delay, from an origin that all share. That of a live input includes the time to arrive.
static inline double antenna_arrival_bits(const struct antenna *antenna)
{
    return (antenna->track.shift + antenna->arrival_samples) / SAMPLES_PER_BIT;
}

// Puts it into a group of its own, unless it is the last of those in use. Its track stays.
static inline void antenna_set_apart(struct antenna_set *set, int index)
{
    struct antenna *antenna = &set->each[index];
    for (int other = 0; other < set->count && set->strongest == index; other++)
        if (other != index && antenna_is_used(set, other))
            set->strongest = other;
    if (set->strongest != index)
        antenna->group = set->next_group++;
    antenna->search = (struct search_schedule){0};
    antenna->mismatch = 0;
}
