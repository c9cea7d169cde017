#include "dsp/sync/coarse_search.h"

#include "dsp/numbers.h"

// Costs are in units of score, where a strong signal beats noise by about 0.4. Moving and jumping
// cost enough that a weak signal's path holds still, yet one group of a strong burst pays for a
// jump.
#define MOVE_COST 0.2f
#define JUMP_COST 0.4f
// A cleaner cell counts for more, up to this many times.
#define GREATEST_WORTH 1.5f
// A signal is there if its score is this far along from noise's best to a perfect one.
#define SIGNAL_SCORE_SHARE 0.2f
// Changes beyond these are about four times what noise causes from group to group.
#define SCORE_CHANGE      0.12f
#define GAIN_CHANGE_SHARE 0.2f

enum {
    CALM_AFTER_GROUPS = 24,
    STEADY_MEASURES_ONE_IN = 4,
    // On noise the whole grid is searched, so it is done as rarely as can still be made up for.
    QUIET_MEASURES_ONE_IN = SEARCH_LAG_GROUPS,
    STEADY_LOOKS_EVERYWHERE_ONE_IN = 64, // of those, so that a false peak cannot hold it for good
    SCORE_MEMORY_GROUPS = 8,
};

static int64_t strongest_cell(const struct history *history, int64_t group)
{
    int64_t strongest = group * SEARCH_GROUP_CELLS;
    for (int64_t cell = strongest + 1; cell < (group + 1) * SEARCH_GROUP_CELLS; cell++)
        if (RING_AT(history->cells, cell).power > RING_AT(history->cells, strongest).power)
            strongest = cell;
    return strongest;
}

// Follows the level, and says whether it has stepped.
static bool follow_gain(struct coarse_search *search, float gain)
{
    const bool stepped = fabsf(gain - search->usual_gain) > GAIN_CHANGE_SHARE * search->usual_gain;
    search->usual_gain = stepped ? gain : search->usual_gain + (gain - search->usual_gain) / 10;
    return stepped;
}

static bool score_has_changed(const struct coarse_search *search, float best, float at_leader,
                              bool steady)
{
    return best > search->usual_score + SCORE_CHANGE ||
           at_leader < search->usual_score - SCORE_CHANGE ||
           (steady && best > at_leader + SCORE_CHANGE / 2);
}

// One step of the Viterbi algorithm.
static void extend_paths(struct coarse_search *search, const struct tuning_grid *grid,
                         const float *scores, float best_score, struct search_step *step)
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
        if (search->merit[search->leader] - JUMP_COST > merit[at]) {
            from = search->leader;
            merit[at] = search->merit[from] - JUMP_COST;
        }
        step->came_from[at] = (uint8_t)from;
        merit[at] += worth * (scores[at] - noise_share * point->score_on_noise);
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

static void decide_oldest(struct coarse_search *search, const struct tuning_grid *grid,
                          struct history *history)
{
    const int64_t oldest = search->decided_groups++;
    int point = search->leader;
    for (int64_t group = search->next_group - 1; group > oldest; group--)
        point = RING_AT(search->steps, group).came_from[point];
    for (int i = 0; i < SEARCH_GROUP_CELLS; i++) {
        struct nominal_cell *cell = &RING_AT(history->cells, oldest * SEARCH_GROUP_CELLS + i);
        cell->tuning = grid->points[point].tuning;
        cell->activity = RING_AT(search->steps, oldest).activity;
    }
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
    const bool measure =
        !calm || group % (steady ? STEADY_MEASURES_ONE_IN : QUIET_MEASURES_ONE_IN) == 0;
    const int64_t cell = strongest_cell(history, group);
    bool changed = follow_gain(search, history_gain(history, cell));

    float scores[GRID_MAX_POINTS];
    float best_score = 0;
    if (measure) {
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
        search->usual_gain = history_gain(history, strongest_cell(history, search->next_group));
        return true;
    }

    struct search_step *step = &RING_AT(search->steps, group);
    step->activity = activity;
    if (measure) {
        extend_paths(search, grid, scores, best_score, step);
        follow_score(search, scores[search->leader]);
    } else {
        for (int at = 0; at < grid->point_count; at++)
            step->came_from[at] = (uint8_t)at;
    }
    search->unchanged_groups += !calm;
    if (++search->next_group - search->decided_groups == SEARCH_LAG_GROUPS)
        decide_oldest(search, grid, history);
    return true;
}
