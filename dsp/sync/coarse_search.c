#include "dsp/sync/coarse_search.h"

#include "dsp/numbers.h"

// Costs are in units of score, where a strong signal beats noise by about 0.4. Moving and jumping
// cost enough that a weak signal's path holds still, yet one group of a strong burst pays for a
// jump.
#define MOVE_COST 0.2f
#define JUMP_COST 0.4f
// A step in level is most likely a new transmission, which is then found as if from a cold start.
#define JUMP_COST_AT_A_STEP 0.05f
// A cleaner cell counts for more, up to this many times.
#define GREATEST_WORTH 1.5f
// A signal is there if its score is this far along from noise's best to a perfect one.
#define SIGNAL_SCORE_SHARE 0.2f
// Changes beyond these are about four times what noise causes from group to group.
#define SCORE_CHANGE 0.12f
#define POWER_CHANGE 1.28f
// A weak signal that moves loses less than that, so a steady leader's losses are added up, each
// less what noise alone often causes.
#define EXCUSED_LOSS 0.03f
// Cells within this share of each other hold the same signal.
#define EQUAL_POWER 0.9f

enum {
    CALM_AFTER_GROUPS = 24,
    STEADY_MEASURES_ONE_IN = 4,
    // On noise the whole grid is searched, so it is done as rarely as can still be made up for.
    QUIET_MEASURES_ONE_IN = SEARCH_LAG_GROUPS,
    STEADY_LOOKS_EVERYWHERE_ONE_IN = 64, // of those, so that a false peak cannot hold it for good
    SCORE_MEMORY_GROUPS = 8,
};

// The strongest, so that a burst is not missed. Among equals it is any: the filter favours one tone
// a little, and runs of that would be all that was ever measured.
static int64_t cell_to_measure(const struct history *history, int64_t group, bool stepped)
{
    const int64_t first = group * SEARCH_GROUP_CELLS;
    const int64_t any = first + (int64_t)(random_at((uint64_t)first) % SEARCH_GROUP_CELLS);
    int64_t strongest = first;
    for (int64_t cell = first + 1; cell < first + SEARCH_GROUP_CELLS; cell++)
        if (RING_AT(history->cells, cell).power > RING_AT(history->cells, strongest).power)
            strongest = cell;
    const float least_power = EQUAL_POWER * RING_AT(history->cells, strongest).power;
    return !stepped && RING_AT(history->cells, any).power > least_power ? any : strongest;
}

static float group_power(const struct history *history, int64_t group)
{
    float sum = 0;
    for (int i = 0; i < SEARCH_GROUP_CELLS; i++)
        sum += RING_AT(history->cells, group * SEARCH_GROUP_CELLS + i).power;
    return sum / SEARCH_GROUP_CELLS;
}

// Follows the level, and says whether it has stepped.
static bool follow_power(struct coarse_search *search, float power)
{
    const float usual = search->usual_power;
    const bool stepped = power > POWER_CHANGE * usual || usual > POWER_CHANGE * power;
    search->usual_power = stepped ? power : usual + (power - usual) / 10;
    return stepped;
}

static bool score_has_changed(struct coarse_search *search, float best, float at_leader,
                              bool steady)
{
    const float loss = search->usual_score - at_leader;
    search->doubt = steady ? larger(0, search->doubt + loss - EXCUSED_LOSS) : 0;
    return best > search->usual_score + SCORE_CHANGE || loss > SCORE_CHANGE ||
           search->doubt > SCORE_CHANGE - EXCUSED_LOSS ||
           (steady && best > at_leader + SCORE_CHANGE / 2);
}

// One step of the Viterbi algorithm.
static void extend_paths(struct coarse_search *search, const struct tuning_grid *grid,
                         const float *scores, float best_score, float jump_cost,
                         struct search_step *step)
{
    const float noise_share =
        clamp((1 - squared(best_score)) / (1 - squared(grid->best_score_on_noise)), 1e-3f, 1);
    const float worth = smaller(GREATEST_WORTH, 1 / noise_share);
    float merit[GRID_MAX_POINTS];
    int leader = search->leader;

    for (int at = 0; at < grid->point_count; at++) {
        const struct grid_point *point = &grid->points[at];
        int from = at;
        merit[at] = search->merit[at];
        for (int i = 0; i < point->neighbour_count; i++) {
            if (search->merit[point->neighbours[i]] - MOVE_COST > merit[at]) {
                from = point->neighbours[i];
                merit[at] = search->merit[from] - MOVE_COST;
            }
        }
        if (search->merit[search->leader] - jump_cost > merit[at]) {
            from = search->leader;
            merit[at] = search->merit[from] - jump_cost;
        }
        step->came_from[at] = (uint8_t)from;
        merit[at] += worth * (scores[at] - noise_share * point->handicap);
    }
    for (int at = 0; at < grid->point_count; at++)
        if (merit[at] > merit[leader])
            leader = at;
    for (int at = 0; at < grid->point_count; at++)
        search->merit[at] = merit[at] - merit[leader];
    search->leader = leader;
}

static void follow_score(struct coarse_search *search, float score)
{
    const int memory = search->unchanged_groups < SCORE_MEMORY_GROUPS ? search->unchanged_groups + 1
                                                                      : SCORE_MEMORY_GROUPS;
    search->usual_score += (score - search->usual_score) / (float)memory;
}

static enum link_activity judge_activity(const struct coarse_search *search,
                                         const struct tuning_grid *grid)
{
    if (search->unchanged_groups < CALM_AFTER_GROUPS)
        return LINK_CHANGING;
    const float noise_score = grid->best_score_on_noise;
    const float signal_score = noise_score + SIGNAL_SCORE_SHARE * (1 - noise_score);
    return search->usual_score > signal_score ? LINK_STEADY : LINK_QUIET;
}

// A jump seldom falls on a group's end. Hands the cells at one end, from `cell` inwards by
// `direction`, to the `rival` point beyond it, as far as they fit that better than their `own`.
static void place_jump(const struct tuning_grid *grid, struct signal_model *model,
                       struct history *history, int64_t cell, int direction, int own, int rival)
{
    if (tuning_grid_are_near(grid, own, rival))
        return;
    float gain = 0;
    float best_gain = 0;
    for (int64_t count = 1; count <= SEARCH_GROUP_CELLS; count++) {
        gain +=
            tuning_grid_prefer(grid, model, history, cell + (count - 1) * direction, rival, own);
        for (int64_t i = 0; gain > best_gain && i < count; i++)
            RING_AT(history->cells, cell + i * direction).tuning = grid->points[rival].tuning;
        best_gain = larger(best_gain, gain);
    }
}

static void decide_oldest(struct coarse_search *search, const struct tuning_grid *grid,
                          struct signal_model *model, struct history *history)
{
    const int64_t oldest = search->decided_groups++;
    int point = search->leader;
    int next_point = point;
    for (int64_t group = search->next_group - 1; group > oldest; group--) {
        next_point = point;
        point = RING_AT(search->steps, group).came_from[point];
    }
    const int64_t first = oldest * SEARCH_GROUP_CELLS;
    for (int i = 0; i < SEARCH_GROUP_CELLS; i++) {
        struct nominal_cell *cell = &RING_AT(history->cells, first + i);
        cell->tuning = grid->points[point].tuning;
        cell->activity = RING_AT(search->steps, oldest).activity;
    }
    if (oldest > 0)
        place_jump(grid, model, history, first, 1, point, search->decided_point);
    place_jump(grid, model, history, first + SEARCH_GROUP_CELLS - 1, -1, point, next_point);
    search->decided_point = point;
}

// For a signal, at random among each few groups, so as not to keep step with its frames.
static bool is_due(uint64_t group, bool steady)
{
    if (!steady)
        return group % QUIET_MEASURES_ONE_IN == 0;
    return (group + random_at(group / STEADY_MEASURES_ONE_IN)) % STEADY_MEASURES_ONE_IN == 0;
}

bool coarse_search_step(struct coarse_search *search, const struct tuning_grid *grid,
                        struct signal_model *model, struct history *history)
{
    const int64_t group = search->next_group;
    if (history->cell_count <= (group + 1) * SEARCH_GROUP_CELLS)
        return false;

    const enum link_activity activity = judge_activity(search, grid);
    const bool calm = activity != LINK_CHANGING;
    const bool steady = activity == LINK_STEADY;
    const bool measure = !calm || search->doubt > 0 || is_due((uint64_t)group, steady);
    const bool stepped = follow_power(search, group_power(history, group));
    bool changed = stepped;

    float scores[GRID_MAX_POINTS];
    float best_score = 0;
    if (measure) {
        const int64_t cell = cell_to_measure(history, group, stepped);
        const bool nearby =
            steady && random_at((uint64_t)group) % STEADY_LOOKS_EVERYWHERE_ONE_IN != 0;
        best_score = tuning_grid_score(grid, model, history, cell,
                                       nearby ? search->leader : GRID_EVERYWHERE, scores);
        changed |= score_has_changed(search, best_score, scores[search->leader], steady);
    }
    if (changed)
        search->unchanged_groups = 0;
    if (changed && calm) { // it may have begun in a group that was passed over
        search->next_group = search->decided_groups;
        search->usual_power = group_power(history, search->next_group);
        return true;
    }

    struct search_step *step = &RING_AT(search->steps, group);
    step->activity = activity;
    if (measure) {
        extend_paths(search, grid, scores, best_score, stepped ? JUMP_COST_AT_A_STEP : JUMP_COST,
                     step);
        if (search->doubt == 0)
            follow_score(search, scores[search->leader]);
    } else {
        for (int at = 0; at < grid->point_count; at++)
            step->came_from[at] = (uint8_t)at;
    }
    search->unchanged_groups += !calm;
    if (++search->next_group - search->decided_groups == SEARCH_LAG_GROUPS)
        decide_oldest(search, grid, model, history);
    return true;
}
