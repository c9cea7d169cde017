// The best path through the tuning grid, by the Viterbi algorithm: one step for each group of
// cells, decided some steps late.
#pragma once

#include "dsp/random.h"
#include "dsp/rules/grid.h"
#include "dsp/rules/nominal_cells.h"

// Costs are in units of score, where a strong signal beats noise by about 0.4. Moving and jumping
// cost enough that a weak signal's path holds still, yet one group of a strong burst pays for a
// jump.
#define GRID_MOVE_COST 0.2f
#define GRID_JUMP_COST 0.4f
// A step in level is most likely a new transmission, which is then found as if from a cold start.
#define GRID_JUMP_COST_AT_A_STEP 0.05f
// A cleaner cell counts for more, up to this many times.
#define GREATEST_GROUP_WORTH 1.5f
// About four times what noise causes from group to group.
#define POWER_CHANGE 1.28f
// Cells within this share of each other hold the same signal.
#define EQUAL_POWER 0.9f

enum {
    SEARCH_GROUP_CELLS = 4,
    SEARCH_LAG_GROUPS = 8,
};

// The strongest, so that a burst is not missed. Among equals it is any: the filter favours one tone
// a little, and runs of that would be all that was ever measured.
PORTABLE int64_t group_cell_to_measure(const struct nominal_cells *cells, int64_t group)
{
    const int64_t first = group * SEARCH_GROUP_CELLS;
    const int64_t any = first + (int64_t)(random_at((uint64_t)first) % SEARCH_GROUP_CELLS);
    int64_t strongest = first;
    for (int64_t cell = first + 1; cell < first + SEARCH_GROUP_CELLS; cell++)
        if (RING_AT(cells->ring, cell).power > RING_AT(cells->ring, strongest).power)
            strongest = cell;
    const float least_power = EQUAL_POWER * RING_AT(cells->ring, strongest).power;
    return RING_AT(cells->ring, any).power > least_power ? any : strongest;
}

PORTABLE float group_power(const struct nominal_cells *cells, int64_t group)
{
    float sum = 0;
    for (int i = 0; i < SEARCH_GROUP_CELLS; i++)
        sum += RING_AT(cells->ring, group * SEARCH_GROUP_CELLS + i).power;
    return sum / (float)SEARCH_GROUP_CELLS;
}

// Follows the groups' level, and says whether it has stepped.
PORTABLE bool group_follow_power(float *usual_power, float power)
{
    const float usual = *usual_power;
    const bool stepped = power > POWER_CHANGE * usual || usual > POWER_CHANGE * power;
    *usual_power = stepped ? power : usual + (power - usual) * 0.1f;
    return stepped;
}

// How a group's scores count.
struct group_weight {
    float noise_share, worth;
};

PORTABLE struct group_weight group_weigh(const struct tuning_grid *grid, float best_score)
{
    const float noise_share =
        clamp((1 - squared(best_score)) / (1 - squared(grid->best_score_on_noise)), 1e-3f, 1);
    return (struct group_weight){noise_share, smaller(GREATEST_GROUP_WORTH, 1 / noise_share)};
}

// What a group adds to any path through a point.
PORTABLE float group_gain_at(const struct grid_links *links, struct group_weight weight,
                             float score)
{
    return weight.worth * (score - weight.noise_share * links->handicap);
}

struct grid_move {
    int from;
    float merit;
};

// The best way to a point, given the merits of the paths so far.
PORTABLE struct grid_move grid_best_move(const struct grid_links *links, int at,
                                         const float *merits, int leader, bool stepped)
{
    struct grid_move best = {at, merits[at]};
    for (int i = 0; i < GRID_MAX_NEIGHBOURS; i++) {
        const struct grid_move move = {links->neighbours[i],
                                       merits[links->neighbours[i]] - GRID_MOVE_COST};
        best = i < links->neighbour_count && move.merit > best.merit ? move : best;
    }
    const struct grid_move jump = {
        leader, merits[leader] - (stepped ? GRID_JUMP_COST_AT_A_STEP : GRID_JUMP_COST)};
    return jump.merit > best.merit ? jump : best;
}

// A jump seldom falls on a group's end. Given how much better its cells fit the point beyond that
// end than their own, from there inwards, returns how many should go with that point.
PORTABLE int group_cells_to_hand_over(const float preferences[SEARCH_GROUP_CELLS])
{
    int best_count = 0;
    float gain = 0;
    float best_gain = 0;
    for (int count = 1; count <= SEARCH_GROUP_CELLS; count++) {
        gain += preferences[count - 1];
        best_count = gain > best_gain ? count : best_count;
        best_gain = larger(best_gain, gain);
    }
    return best_count;
}
