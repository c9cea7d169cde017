// The best path through the tuning grid, by the Viterbi algorithm: one step for each group of
// segments, decided some steps late.
#pragma once

#include "dsp/base/random.h"
#include "dsp/pcmfm/nominal_segments.h"
#include "dsp/pcmfm/search_grid_core.h"

// Costs are in units of score, where a strong signal beats noise by about 0.4. Moving and jumping
// cost enough that a weak signal's path holds still, yet one group of a strong burst pays for a
// jump.
#define GRID_MOVE_COST 0.2f
#define GRID_JUMP_COST 0.4f
// A step in level is most likely a new transmission, which is then found as if from a cold start.
#define GRID_JUMP_COST_AT_A_STEP 0.05f
// More than the moves that it could save, or a run whose tone drifts would jump to the opposite
// one.
#define GRID_JUMP_COST_IN_A_RUN 0.9f
// A cleaner segment counts for more, up to this many times.
#define GREATEST_GROUP_WORTH 1.5f
// About four times what noise causes from group to group.
#define POWER_CHANGE 1.28f
// Segments within this share of each other hold the same signal.
#define EQUAL_POWER 0.9f
// A run's autocorrelation reaches this from about 3 dB, and that of random data seldom does.
#define AUTOCORRELATION_OF_A_RUN 0.45f
// Twice what noise causes between the segments of a run at 10 dB.
#define AUTOCORRELATION_CHANGE 0.1f
// Of what the most tone-like segment lacks of a pure tone. Behind an echo's notch, random data
// reaches 0.6 and scatters by nearly this much, and to pick its busiest segments would bias the
// index.
#define SCATTER_OF_DATA 0.8f
// The channel filter may weaken one tone, and so the data, by this share of the power.
#define LEAST_POWER_OF_DATA 0.6f

enum {
    SEARCH_GROUP_SEGMENTS = 4,
    SEARCH_LAG_GROUPS = 8,
};

struct group_choice {
    int64_t segment;
    bool has_data; // as far as the autocorrelation shows
};

// The segment to be measured. Beside a run, it is the one that is least like a tone, for that has
// the data. Otherwise it is the strongest, so that a burst is not missed. Among equals it is any:
// the filter favours one tone a little, and that would be all that was ever measured.
PORTABLE struct group_choice group_choose_segment(const struct nominal_segments *segments,
                                                  int64_t group)
{
    const int64_t first = group * SEARCH_GROUP_SEGMENTS;
    int64_t strongest = first;
    for (int64_t segment = first + 1; segment < first + SEARCH_GROUP_SEGMENTS; segment++)
        if (RING_AT(segments->ring, segment).power > RING_AT(segments->ring, strongest).power)
            strongest = segment;
    const float peak_power = RING_AT(segments->ring, strongest).power;

    int64_t busiest = strongest;
    float least = INFINITY;
    float greatest = 0;
    for (int64_t segment = first; segment < first + SEARCH_GROUP_SEGMENTS; segment++) {
        if (RING_AT(segments->ring, segment).power < LEAST_POWER_OF_DATA * peak_power)
            continue;
        const float size = sqrtf(power_of(RING_AT(segments->ring, segment).autocorrelation));
        busiest = size < least ? segment : busiest;
        least = smaller(least, size);
        greatest = larger(greatest, size);
    }
    if (least < greatest - larger(AUTOCORRELATION_CHANGE, SCATTER_OF_DATA * (1 - greatest)))
        return (struct group_choice){busiest, true};
    const int64_t any = first + (int64_t)(random_at((uint64_t)first) % SEARCH_GROUP_SEGMENTS);
    return (struct group_choice){
        RING_AT(segments->ring, any).power > EQUAL_POWER * peak_power ? any : strongest,
        least < AUTOCORRELATION_OF_A_RUN};
}

PORTABLE float group_power(const struct nominal_segments *segments, int64_t group)
{
    float sum = 0;
    for (int i = 0; i < SEARCH_GROUP_SEGMENTS; i++)
        sum += RING_AT(segments->ring, group * SEARCH_GROUP_SEGMENTS + i).power;
    return sum / (float)SEARCH_GROUP_SEGMENTS;
}

// All zeros is a cold start.
struct level_watch {
    float usual_power;
    bool has_stepped; // since the last group of data
    bool has_fallen;  // in this group
};

// Follows the groups' level, and says whether it has stepped.
PORTABLE bool level_follow(struct level_watch *level, float power)
{
    const float usual = level->usual_power;
    const bool stepped = power > POWER_CHANGE * usual || usual > POWER_CHANGE * power;
    level->usual_power = stepped ? power : usual + (power - usual) * 0.1f;
    level->has_stepped |= stepped;
    level->has_fallen = stepped && power < usual;
    return stepped;
}

// A run cannot show that it is a new transmission, and its bits could be taken for those of the
// opposite tone. So a step within one makes no jump cheap until the run ends. Nor does a fall in
// its own group, which may hold the last few bits of a run.
PORTABLE float level_take_jump_cost(struct level_watch *level, bool is_run)
{
    const bool is_cheap = level->has_stepped && !is_run && !level->has_fallen;
    level->has_stepped &= !is_cheap;
    return is_cheap                        ? GRID_JUMP_COST_AT_A_STEP
           : is_run && !level->has_stepped ? GRID_JUMP_COST_IN_A_RUN
                                           : GRID_JUMP_COST;
}

// How a group's scores count.
struct group_weight {
    float handicap_share, worth;
};

PORTABLE struct group_weight group_weigh(const struct tuning_grid *grid, struct best_fit best)
{
    const float noise_share =
        clamp((1 - squared(best.score)) / (1 - squared(grid->best_score_on_noise)), 1e-3f, 1);
    return (struct group_weight){best.is_run ? 0 : noise_share,
                                 smaller(GREATEST_GROUP_WORTH, 1 / noise_share)};
}

// What a group adds to any path through a point.
PORTABLE float group_gain_at(const struct grid_links *links, struct group_weight weight,
                             float score)
{
    return weight.worth * (score - weight.handicap_share * links->handicap);
}

struct grid_move {
    int from;
    float merit;
};

// The best way to a point, given the merits of the paths so far.
PORTABLE struct grid_move grid_best_move(const struct grid_links *links, int at,
                                         const float *merits, int leader, float jump_cost)
{
    struct grid_move best = {at, merits[at]};
    for (int i = 0; i < GRID_MAX_NEIGHBOURS; i++) {
        const struct grid_move move = {links->neighbours[i],
                                       merits[links->neighbours[i]] - GRID_MOVE_COST};
        best = i < links->neighbour_count && move.merit > best.merit ? move : best;
    }
    const struct grid_move jump = {leader, merits[leader] - jump_cost};
    return jump.merit > best.merit ? jump : best;
}

// How much better a segment fits the `rival` point than its `own`.
PORTABLE float segment_preference(struct signal_params own, struct best_fit at_own,
                                  struct signal_params rival, struct best_fit at_rival)
{
    const struct best_fit best = at_rival.score > at_own.score ? at_rival : at_own;
    const bool fits_both = best.is_run && has_tone_near(own, best.tone_cycles_per_bit) &&
                           has_tone_near(rival, best.tone_cycles_per_bit);
    return fits_both ? 0 : at_rival.score - at_own.score;
}

// A segment that has part of a burst must not go with the noise beside that, however well it fits.
PORTABLE bool segment_may_go_with(const struct nominal_segments *segments, int64_t segment,
                                  int64_t group)
{
    return RING_AT(segments->ring, segment).power < MUCH_STRONGER * group_power(segments, group);
}

// A jump seldom falls on a group's end. Given how much better its segments fit the point beyond
// that end than their own, from there inwards, returns how many should go with that point.
PORTABLE int group_segments_to_hand_over(const float preferences[SEARCH_GROUP_SEGMENTS])
{
    int best_count = 0;
    float gain = 0;
    float best_gain = 0;
    for (int count = 1; count <= SEARCH_GROUP_SEGMENTS; count++) {
        gain += preferences[count - 1];
        best_count = gain > best_gain ? count : best_count;
        best_gain = larger(best_gain, gain);
    }
    return best_count;
}
