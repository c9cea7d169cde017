#include "dsp/pcmfm/carrier_search.h"

#include "dsp/pcmfm/subsampling.h"

// A signal is there if its score is this far along from noise's best to a perfect one.
#define SIGNAL_SCORE_SHARE 0.2f
// A change beyond this is about four times what noise causes from group to group.
#define SCORE_CHANGE 0.12f
// A weak signal that moves loses less than that, so a steady leader's losses are added up, each
// less what noise alone often causes.
#define EXCUSED_LOSS 0.03f
// Where runs take more than this share, no data can be spared, and no stage passes over any.
#define SCARCE_DATA_SHARE_OF_RUNS 0.4f
#define RUNS_MEMORY_GROUPS        32.0f // of those measured in turn

enum {
    CALM_AFTER_GROUPS = 24,
    STEADY_MEASURES_ONE_IN = 4,
    // On noise the whole grid is searched, so it is done as rarely as can still be made up for.
    QUIET_MEASURES_ONE_IN = SEARCH_LAG_GROUPS,
    STEADY_LOOKS_EVERYWHERE_ONE_IN = 64, // of those, so that a false peak cannot hold it for good
    SCORE_MEMORY_GROUPS = 8,
    // A leader that has stood this long moves too slowly to need its neighbours scored every time.
    EASE_AFTER_GROUPS = 128,
    AT_EASE_LOOKS_AROUND_ONE_IN = 4,
};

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
                         const float *scores, struct best_fit best, struct search_step *step)
{
    const struct group_weight weight = group_weigh(grid, best);
    const float jump_cost = level_take_jump_cost(&search->level, best.is_run);
    float merit[GRID_MAX_POINTS];
    int leader = search->leader;

    for (int at = 0; at < grid->point_count; at++) {
        const struct grid_links *links = &grid->points[at].links;
        const struct grid_move move = grid_best_move(links, at, search->merit, leader, jump_cost);
        step->came_from[at] = (uint8_t)move.from;
        merit[at] = move.merit + group_gain_at(links, weight, scores[at]);
    }
    for (int at = 0; at < grid->point_count; at++)
        if (merit[at] > merit[leader])
            leader = at;
    for (int at = 0; at < grid->point_count; at++)
        search->merit[at] = merit[at] - merit[leader];
    if (leader != search->leader)
        search->uneasy_until = search->next_group + EASE_AFTER_GROUPS;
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

// Hands the segments at one end of a group, from `segment` inwards by `direction`, to the `rival`
// point beyond it, as far as they fit that better than their `own`.
static void place_jump(const struct tuning_grid *grid, struct signal_model *model,
                       struct history *history, int64_t segment, int direction, int own, int rival)
{
    if (grid_are_near(grid, own, rival))
        return;
    const int64_t rival_group = (segment - direction) / SEARCH_GROUP_SEGMENTS;
    float preferences[SEARCH_GROUP_SEGMENTS] = {0};
    for (int64_t i = 0, at = segment;
         i < SEARCH_GROUP_SEGMENTS && segment_may_go_with(&history->segments, at, rival_group);
         i++, at += direction) {
        history_autocorrelate(history, model->kernels, at);
        preferences[i] = segment_preference(
            grid->points[own].signal, tuning_grid_score_one(grid, model, history, at, own),
            grid->points[rival].signal, tuning_grid_score_one(grid, model, history, at, rival));
    }
    for (int64_t i = group_segments_to_hand_over(preferences) - 1; i >= 0; i--)
        RING_AT(history->segments.ring, segment + i * direction).signal =
            grid->points[rival].signal;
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
    const int64_t first = oldest * SEARCH_GROUP_SEGMENTS;
    for (int i = 0; i < SEARCH_GROUP_SEGMENTS; i++) {
        struct nominal_segment *segment = &RING_AT(history->segments.ring, first + i);
        segment->signal = grid->points[point].signal;
        segment->activity = RING_AT(search->steps, oldest).activity;
    }
    if (oldest > 0)
        place_jump(grid, model, history, first, 1, point, search->decided_point);
    place_jump(grid, model, history, first + SEARCH_GROUP_SEGMENTS - 1, -1, point, next_point);
    search->decided_point = point;
}

static bool is_due(int64_t group, bool steady)
{
    return steady ? thinning_picks(THINNED_SEARCH, group, STEADY_MEASURES_ONE_IN)
                  : group % QUIET_MEASURES_ONE_IN == 0;
}

static struct group_choice choose_segment(const struct signal_model *model, struct history *history,
                                          int64_t group)
{
    for (int i = 0; i < SEARCH_GROUP_SEGMENTS; i++)
        history_autocorrelate(history, model->kernels, group * SEARCH_GROUP_SEGMENTS + i);
    return group_choose_segment(&history->segments, group);
}

// Scores the leader alone, where that may do, and says whether it scores as usual.
static bool glance_is_enough(struct coarse_search *search, const struct tuning_grid *grid,
                             struct signal_model *model, const struct history *history,
                             int64_t segment)
{
    const int64_t group = search->next_group;
    if (group < search->uneasy_until ||
        group / STEADY_MEASURES_ONE_IN % AT_EASE_LOOKS_AROUND_ONE_IN == 0)
        return false;
    const struct best_fit fit =
        tuning_grid_score_one(grid, model, history, segment, search->leader);
    if (fit.is_run || fit.score < search->usual_score - EXCUSED_LOSS ||
        fit.score > search->usual_score + SCORE_CHANGE)
        return false;
    follow_score(search, fit.score);
    search->share_of_runs -= search->share_of_runs / RUNS_MEMORY_GROUPS;
    return true;
}

// Scores the next group, unless the link lets it be passed over.
static bool measure_group(struct coarse_search *search, const struct tuning_grid *grid,
                          struct signal_model *model, struct history *history,
                          enum link_activity activity, float *scores, struct best_fit *best)
{
    const int64_t group = search->next_group;
    const bool steady = activity == LINK_STEADY;
    const bool must = activity == LINK_CHANGING || search->doubt > 0;
    const bool is_in_turn = must || is_due(group, steady);
    const bool data_is_scarce = search->share_of_runs > SCARCE_DATA_SHARE_OF_RUNS;
    if (!is_in_turn && !data_is_scarce)
        return false;
    const struct group_choice choice = choose_segment(model, history, group);
    const bool is_precious = data_is_scarce && choice.has_data;
    if (!must && !is_precious &&
        (!is_in_turn || glance_is_enough(search, grid, model, history, choice.segment)))
        return false;

    const bool nearby =
        steady && !is_precious && random_at((uint64_t)group) % STEADY_LOOKS_EVERYWHERE_ONE_IN != 0;
    *best = tuning_grid_score(grid, model, history, choice.segment,
                              nearby ? search->leader : GRID_EVERYWHERE, scores);
    if (is_in_turn)
        search->share_of_runs += ((float)best->is_run - search->share_of_runs) / RUNS_MEMORY_GROUPS;
    return true;
}

bool coarse_search_step(struct coarse_search *search, const struct tuning_grid *grid,
                        struct signal_model *model, struct history *history)
{
    const int64_t group = search->next_group;
    if (history->segment_count <= (group + 1) * SEARCH_GROUP_SEGMENTS)
        return false;

    const enum link_activity activity = judge_activity(search, grid);
    const bool calm = activity != LINK_CHANGING;
    const bool steady = activity == LINK_STEADY;
    if (!steady)
        search->uneasy_until = group + EASE_AFTER_GROUPS;
    float scores[GRID_MAX_POINTS];
    struct best_fit best = {0};
    const bool is_measured = measure_group(search, grid, model, history, activity, scores, &best);
    bool changed = level_follow(&search->level, group_power(&history->segments, group));
    if (is_measured)
        changed |= score_has_changed(search, best.score, scores[search->leader], steady);
    if (changed)
        search->unchanged_groups = 0;
    if (changed && calm) { // it may have begun in a group that was passed over
        search->next_group = search->decided_groups;
        search->level = (struct level_watch){
            .usual_power = group_power(&history->segments, search->next_group)};
        return true;
    }

    struct search_step *step = &RING_AT(search->steps, group);
    step->activity = search->share_of_runs > SCARCE_DATA_SHARE_OF_RUNS ? LINK_CHANGING : activity;
    if (is_measured) {
        extend_paths(search, grid, scores, best, step);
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
