// Lays out the search grid, scores segments on it, and runs the Viterbi algorithm over the scores.
// The last part decides which groups a steady link lets it skip.
#include "dsp/pcmfm/carrier_search.h"

#include "dsp/pcmfm/subsampling.h"

// In bit rates. The MSD metric loses little at half a step, and carrier recovery pulls in from
// there.
#define CARRIER_STEP 0.08
// At a low index the tones are close, and a coarser step could take the commoner for the carrier.
#define STEPS_BETWEEN_TONES 6
// A point that is not measured scores this much less than the worst that is.
#define UNMEASURED_PENALTY 0.05f
// A tie-break: a very weak signal scores alike at all indices, and then gets the middle one.
#define UNEXPECTED_INDEX_BIAS 0.01f
// An index that is not stated may be as low as 0.3. But a weak signal of 0.5 fits that nearly as
// well, so the low index must win by this much. From 0.05 up, the usual range lost nothing by it.
#define LOW_INDEX      0.35f
#define LOW_INDEX_BIAS 0.072f
// An echo in phase also lowers the apparent index, at any Eb/N0, and then gains that row up to
// 0.02. This keeps the mildest off it. At 0.005, a true index of 0.3 sometimes read as 0.35.
#define LOW_INDEX_PENALTY 0.0015f

// A signal is clear if its score is this far from noise's best towards a perfect 1.
#define SIGNAL_SCORE_SHARE 0.2f
// About four times the change in score that noise causes from group to group.
#define SCORE_CHANGE 0.12f
// A weak signal that moves loses less than that. So the losses also go into Page's CUSUM test, with
// this allowance of about one standard deviation.
#define CUSUM_ALLOWANCE 0.03f
// Where runs take more than this share of the groups, no stage may skip any of the data.
#define SCARCE_DATA_SHARE_OF_RUNS 0.4f
#define RUNS_MEMORY_GROUPS        32.0f

// These trade the CPU's time against how soon a change is noticed.
enum {
    NOISE_SEGMENTS = 256, // gives the biases to within 0.002
    SCORE_MEMORY_GROUPS = 8,
    UNCHANGED_AFTER_GROUPS = 24,
    STEADY_MEASURES_ONE_IN = 4,
    // Of those measured, so that a false peak cannot hold the search for good.
    STEADY_SEARCHES_ALL_ONE_IN = 64,
    // On noise the whole grid is scored, so it is done as seldom as going back can make up for.
    QUIET_MEASURES_ONE_IN = SEARCH_LAG_GROUPS,
    // Once the best point has stood this long, its neighbours need not be scored every time.
    TRACKING_AFTER_GROUPS = 128,
    TRACKING_SCORES_NEIGHBOURS_ONE_IN = 4,
};

// ---- Laying out the grid

static void add_neighbour(struct grid_point *point, bool exists, int neighbour)
{
    if (exists)
        point->links.neighbours[point->links.neighbour_count++] = (uint8_t)neighbour;
}

// Within one bit, a carrier that is a step off costs only 1 % of the correlation. It is the phase
// advance from bit to bit that tells carriers apart. So three carriers share the middle one's
// correlations, and differ only in their advances.
static int correlated_carrier(int carrier)
{
    return 3 * (int)lround(carrier / 3.0);
}

static void set_references(struct grid_point *point, const struct correlator *correlator,
                           int carrier, double step, float mod_index)
{
    point->signal = (struct signal_params){(float)(carrier * step), mod_index};
    const struct signal_params shared = {(float)(correlated_carrier(carrier) * step), mod_index};
    struct references own;
    correlator->kernels->make_references(&correlator->phases, point->signal, &own);
    correlator->kernels->make_references(&correlator->phases, shared, &point->references);
    for (int advance = ADVANCE_PHASORS; advance < USED_PHASORS; advance++) {
        point->references.re[advance] = own.re[advance];
        point->references.im[advance] = own.im[advance];
    }
}

// Returns how many there are. Carrier recovery reaches from one to the next, and past the
// outermost.
static int choose_indices(const struct waveform_settings *settings, float indices[GRID_MAX_INDICES])
{
    static const float usual[] = {LOW_INDEX, 0.5f, 0.6f, 0.7f, 0.85f, 1};
    if (!settings->mod_index_is_known) {
        memcpy(indices, usual, sizeof usual);
        return COUNT_OF(usual);
    }
    const int reach = (int)(INDEX_TOLERANCE * settings->mod_index / (double)FINE_INDEX_REACH);
    for (int step = -reach; step <= reach; step++)
        indices[reach + step] = (float)settings->mod_index + (float)step * FINE_INDEX_REACH;
    return 2 * reach + 1;
}

// Returns the number of carriers at each index.
static int lay_out(struct search_grid *grid, const struct waveform_settings *settings,
                   const struct correlator *correlator)
{
    float mod_indices[GRID_MAX_INDICES] = {0};
    const int indices = choose_indices(settings, mod_indices);
    const bool has_low_index = !settings->mod_index_is_known;
    const double step =
        fmin(CARRIER_STEP, (double)mod_indices[has_low_index ? 1 : 0] / STEPS_BETWEEN_TONES);
    const int reach = (int)lround(settings->search_range_bit_rates / step);
    const int carriers = 2 * reach + 1;
    grid->point_count = carriers * indices;

    for (int at = 0; at < grid->point_count; at++) {
        const int carrier = at % carriers - reach;
        const int index = at / carriers;
        struct grid_point *point = &grid->points[at];
        const bool shares = correlated_carrier(carrier) == correlated_carrier(carrier - 1);
        *point = (struct grid_point){.correlates_as_previous = shares && carrier > -reach};
        set_references(point, correlator, carrier, step, mod_indices[index]);
        point->links.bias = has_low_index && index == 0 ? LOW_INDEX_BIAS
                            : index == indices / 2      ? 0
                                                        : UNEXPECTED_INDEX_BIAS;
        point->links.penalty = has_low_index && index == 0 ? LOW_INDEX_PENALTY : 0;
        add_neighbour(point, carrier > -reach, at - 1);
        add_neighbour(point, carrier < reach, at + 1);
        add_neighbour(point, index > 0, at - carriers);
        add_neighbour(point, index < indices - 1, at + carriers);
    }
    return carriers;
}

void search_grid_design(struct search_grid *grid, const struct waveform_settings *settings,
                        struct correlator *correlator, const struct filter_taps *filter,
                        struct history *scratch)
{
    const int carriers = lay_out(grid, settings, correlator);
    struct noise_source source;
    noise_source_seed(&source, 0);
    *scratch = (struct history){0};
    grid->best_score_on_noise = 0;

    // The filter has to fill, and a scored segment needs both its neighbours.
    const int warm_up_segments = 4;
    for (int made = 0; made < NOISE_SEGMENTS + warm_up_segments; made++) {
        union {
            float complex stream[SEGMENT_SAMPLES];
            struct segment_samples segment; // white noise is the same in any order
        } noise = {0};
        correlator->kernels->base->add_noise(&source, 1, SEGMENT_SAMPLES, noise.stream);
        history_write(scratch, correlator->kernels, filter, &noise.segment, 0);
        if (made < warm_up_segments)
            continue;

        float scores[GRID_MAX_POINTS];
        grid->best_score_on_noise +=
            search_grid_score(grid, correlator, scratch, made - 2, GRID_EVERYWHERE, scores).score /
            NOISE_SEGMENTS;
        for (int at = 0; at < grid->point_count; at++) {
            const int mirror = (at / carriers + 1) * carriers - 1 - at % carriers; // at -f
            grid->points[at].links.bias += (scores[at] + scores[mirror]) / (2 * NOISE_SEGMENTS);
        }
    }
}

// ---- Scoring a segment

// A segment, read at each trial delay.
struct trial_segment {
    _Alignas(CACHE_LINE_BYTES) struct segment_samples at_delay[GRID_CLOCK_PHASES];
    float gain;
    float complex autocorrelation;
};

static void read_trial(struct trial_segment *trial, const struct correlator *correlator,
                       const struct history *history, int64_t segment)
{
    for (int phase = 0; phase < GRID_CLOCK_PHASES; phase++)
        history_read(history, correlator->kernels, segment, grid_delay_samples(phase),
                     &trial->at_delay[phase]);
    trial->gain = nominal_gain(&history->segments, segment);
    trial->autocorrelation = RING_AT(history->segments.ring, segment).autocorrelation;
}

// Scores `count` consecutive points, each at its best delay.
static void score_points(struct correlator *correlator, const struct trial_segment *trial,
                         const struct grid_point *points, int count, float *scores)
{
    for (int phase = 0; phase < GRID_CLOCK_PHASES; phase++) {
        for (int at = 0; at < count; at++) {
            if (at == 0 || !points[at].correlates_as_previous)
                correlator_load(correlator, &trial->at_delay[phase], &points[at].references);
            float halves[2];
            correlator->kernels->metric(&correlator->strip, &points[at].references, halves);
            const float score = trial->gain * (halves[0] + halves[1]) / 2;
            scores[at] = phase == 0 ? score : larger(scores[at], score);
        }
    }
}

static struct grid_match match_at(struct correlator *correlator, const struct trial_segment *trial,
                                  const struct grid_point *point, float score)
{
    float soft[SEGMENT_BITS];
    correlator_load(correlator, &trial->at_delay[0], &point->references);
    const uint32_t bits = correlator_decide(correlator, &point->references, RUN_WINDOW_BITS, soft);
    return grid_match_of(point->signal, score, count_ones(bits), trial->autocorrelation);
}

static struct grid_match score_one(struct correlator *correlator, const struct history *history,
                                   int64_t segment, const struct grid_point *point)
{
    struct trial_segment trial;
    float score;
    read_trial(&trial, correlator, history, segment);
    score_points(correlator, &trial, point, 1, &score);
    return match_at(correlator, &trial, point, score);
}

static void lay_floor(const struct search_grid *grid, const struct pcmfm_kernels *kernels,
                      const struct trial_segment *trial, struct signal_params best_point,
                      struct grid_match match, float *scores)
{
    const float variance = kernels->envelope_variance(trial->at_delay, 1 / squared(trial->gain));
    if (!grid_has_a_floor(match, variance))
        return;
    struct signal_params at_delay[GRID_CLOCK_PHASES];
    for (int phase = 0; phase < GRID_CLOCK_PHASES; phase++) {
        float frequencies[SEGMENT_BITS];
        kernels->discriminate(&trial->at_delay[phase], frequencies);
        at_delay[phase] = discriminator_signal(frequencies);
    }
    const struct score_floor floor =
        score_floor_of(widest_signal(at_delay), best_point, match.score, variance);
    for (int at = 0; at < grid->point_count; at++)
        scores[at] = grid_floored_score(grid->points[at].signal, scores[at], floor);
}

struct grid_match search_grid_score(const struct search_grid *grid, struct correlator *correlator,
                                    const struct history *history, int64_t segment, int around,
                                    float *scores)
{
    struct trial_segment trial;
    read_trial(&trial, correlator, history, segment);
    if (around == GRID_EVERYWHERE) {
        score_points(correlator, &trial, grid->points, grid->point_count, scores);
    } else {
        const struct grid_links *links = &grid->points[around].links;
        float measured[1 + GRID_MAX_NEIGHBOURS];
        float worst = INFINITY;
        for (int i = 0; i <= links->neighbour_count; i++) {
            const int at = i == 0 ? around : links->neighbours[i - 1];
            score_points(correlator, &trial, &grid->points[at], 1, &measured[i]);
            worst = smaller(worst, measured[i]);
        }
        for (int at = 0; at < grid->point_count; at++)
            scores[at] = worst - UNMEASURED_PENALTY;
        for (int i = 0; i <= links->neighbour_count; i++)
            scores[i == 0 ? around : links->neighbours[i - 1]] = measured[i];
    }

    int best = 0;
    for (int at = 1; at < grid->point_count; at++)
        if (grid_rank(&grid->points[at].links, scores[at]) >
            grid_rank(&grid->points[best].links, scores[best]))
            best = at;
    const struct grid_match match = match_at(correlator, &trial, &grid->points[best], scores[best]);
    for (int at = 0; match.is_run && at < grid->point_count; at++)
        scores[at] = grid_levelled_score(grid->points[at].signal, scores[at], match);
    lay_floor(grid, correlator->kernels, &trial, grid->points[best].signal, match, scores);
    return match;
}

// ---- The Viterbi algorithm

static void extend_paths(struct carrier_search *search, const struct search_grid *grid,
                         const float *scores, struct grid_match match, struct search_step *step)
{
    const struct group_weight weight = group_weigh(grid, match);
    const float jump_cost = level_jump_cost(&search->level, match.is_run);
    float metrics[GRID_MAX_POINTS];
    int best = search->best_point;

    for (int at = 0; at < grid->point_count; at++) {
        const struct grid_links *links = &grid->points[at].links;
        const struct grid_move move = grid_best_move(links, at, search->metrics, best, jump_cost);
        step->came_from[at] = (uint8_t)move.from;
        metrics[at] = move.metric + group_gain_at(links, weight, scores[at]);
    }
    for (int at = 0; at < grid->point_count; at++)
        if (metrics[at] > metrics[best])
            best = at;
    for (int at = 0; at < grid->point_count; at++)
        search->metrics[at] = metrics[at] - metrics[best];
    if (best != search->best_point)
        search->tracking_from_group = search->next_group + TRACKING_AFTER_GROUPS;
    search->best_point = best;
}

// From `segment`, at one end of a group, inwards by `direction`: gives the segments the `rival`
// point of the group beyond that end, as far as they match it better than their `own`.
static void place_jump(const struct search_grid *grid, struct correlator *correlator,
                       struct history *history, int64_t segment, int direction, int own,
                       int challenger)
{
    if (grid_are_near(grid, own, challenger))
        return;
    const struct grid_point *points = grid->points;
    const int64_t rival_group = (segment - direction) / SEARCH_GROUP_SEGMENTS;
    float preferences[SEARCH_GROUP_SEGMENTS] = {0};
    for (int64_t i = 0, at = segment;
         i < SEARCH_GROUP_SEGMENTS && segment_may_go_with(&history->segments, at, rival_group);
         i++, at += direction) {
        history_autocorrelate(history, correlator->kernels, at);
        preferences[i] = segment_preference(
            points[own].signal, score_one(correlator, history, at, &points[own]),
            points[challenger].signal, score_one(correlator, history, at, &points[challenger]));
    }
    for (int64_t i = group_segments_to_hand_over(preferences) - 1; i >= 0; i--)
        RING_AT(history->segments.ring, segment + i * direction).signal = points[challenger].signal;
}

// Traces the best path back to the oldest group that is undecided.
static void decide_oldest(struct carrier_search *search, const struct search_grid *grid,
                          struct correlator *correlator, struct history *history)
{
    const int64_t oldest = search->decided_groups++;
    int point = search->best_point;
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
        place_jump(grid, correlator, history, first, 1, point, search->decided_point);
    place_jump(grid, correlator, history, first + SEARCH_GROUP_SEGMENTS - 1, -1, point, next_point);
    search->decided_point = point;
}

// ---- Watching for change, and skipping groups while there is none

static bool score_has_changed(struct carrier_search *search, float top_score, float path_score,
                              bool steady)
{
    const float loss = search->usual_score - path_score;
    search->score_cusum = steady ? larger(0, search->score_cusum + loss - CUSUM_ALLOWANCE) : 0;
    return top_score > search->usual_score + SCORE_CHANGE || loss > SCORE_CHANGE ||
           search->score_cusum > SCORE_CHANGE - CUSUM_ALLOWANCE ||
           (steady && top_score > path_score + SCORE_CHANGE / 2);
}

static void average_score(struct carrier_search *search, float score)
{
    const size_t memory = fewer((size_t)search->unchanged_groups + 1, SCORE_MEMORY_GROUPS);
    search->usual_score += (score - search->usual_score) / (float)memory;
}

static enum link_activity activity_of(const struct carrier_search *search,
                                      const struct search_grid *grid)
{
    if (search->unchanged_groups < UNCHANGED_AFTER_GROUPS)
        return LINK_CHANGING;
    const float noise_score = grid->best_score_on_noise;
    const float signal_score = noise_score + SIGNAL_SCORE_SHARE * (1 - noise_score);
    return search->usual_score > signal_score ? LINK_STEADY : LINK_QUIET;
}

// In tracking mode, most groups are scored at the best point alone. Returns whether this is one of
// them, and scores as usual there.
static bool is_on_track(struct carrier_search *search, const struct search_grid *grid,
                        struct correlator *correlator, const struct history *history,
                        int64_t segment)
{
    const int64_t group = search->next_group;
    if (group < search->tracking_from_group ||
        group / STEADY_MEASURES_ONE_IN % TRACKING_SCORES_NEIGHBOURS_ONE_IN == 0)
        return false;
    const struct grid_match match =
        score_one(correlator, history, segment, &grid->points[search->best_point]);
    if (match.is_run || match.score < search->usual_score - CUSUM_ALLOWANCE ||
        match.score > search->usual_score + SCORE_CHANGE)
        return false;
    average_score(search, match.score);
    search->share_of_runs -= search->share_of_runs / RUNS_MEMORY_GROUPS;
    return true;
}

// Scores the next group, or returns false if it can be skipped.
static bool measure_group(struct carrier_search *search, const struct search_grid *grid,
                          struct correlator *correlator, struct history *history,
                          enum link_activity activity, float *scores, struct grid_match *match)
{
    const int64_t group = search->next_group;
    if (group_power(&history->segments, group) <= 2 * POWER_FLOOR) // the silence of a flush
        return false;
    const bool steady = activity == LINK_STEADY;
    const bool must = activity == LINK_CHANGING || search->score_cusum > 0;
    const bool is_due =
        must || (steady ? subsampling_picks(SUBSAMPLED_SEARCH, group, STEADY_MEASURES_ONE_IN)
                        : group % QUIET_MEASURES_ONE_IN == 0);
    const bool data_is_scarce = search->share_of_runs > SCARCE_DATA_SHARE_OF_RUNS;
    if (!is_due && !data_is_scarce)
        return false;
    for (int i = 0; i < SEARCH_GROUP_SEGMENTS; i++)
        history_autocorrelate(history, correlator->kernels, group * SEARCH_GROUP_SEGMENTS + i);
    const struct group_choice choice = group_choose_segment(&history->segments, group);
    const bool has_scarce_data = data_is_scarce && choice.has_data;
    if (!must && !has_scarce_data &&
        (!is_due || is_on_track(search, grid, correlator, history, choice.segment)))
        return false;

    const bool nearby =
        steady && !has_scarce_data && random_at((uint64_t)group) % STEADY_SEARCHES_ALL_ONE_IN != 0;
    *match = search_grid_score(grid, correlator, history, choice.segment,
                               nearby ? search->best_point : GRID_EVERYWHERE, scores);
    if (is_due)
        search->share_of_runs +=
            ((float)match->is_run - search->share_of_runs) / RUNS_MEMORY_GROUPS;
    return true;
}

bool carrier_search_step(struct carrier_search *search, const struct search_grid *grid,
                         struct correlator *correlator, struct history *history)
{
    const int64_t group = search->next_group;
    if (history->segment_count <= (group + 1) * SEARCH_GROUP_SEGMENTS)
        return false;

    const enum link_activity activity = activity_of(search, grid);
    const bool steady = activity == LINK_STEADY;
    if (!steady)
        search->tracking_from_group = group + TRACKING_AFTER_GROUPS;
    float scores[GRID_MAX_POINTS];
    struct grid_match match = {0};
    const bool is_measured =
        measure_group(search, grid, correlator, history, activity, scores, &match);
    bool changed = level_track(&search->level, group_power(&history->segments, group));
    if (is_measured)
        changed |= score_has_changed(search, match.score, scores[search->best_point], steady);
    if (changed)
        search->unchanged_groups = 0;
    if (changed && activity != LINK_CHANGING) {
        // The change may have begun in a group that was skipped, so go back over all that are held.
        search->next_group = search->decided_groups;
        search->level = (struct level_tracker){
            .usual_power = group_power(&history->segments, search->next_group)};
        return true;
    }

    struct search_step *step = &RING_AT(search->steps, group);
    step->activity = search->share_of_runs > SCARCE_DATA_SHARE_OF_RUNS ? LINK_CHANGING : activity;
    if (is_measured) {
        extend_paths(search, grid, scores, match, step);
        if (search->score_cusum == 0)
            average_score(search, scores[search->best_point]);
    } else {
        for (int at = 0; at < grid->point_count; at++)
            step->came_from[at] = (uint8_t)at;
    }
    search->unchanged_groups += activity == LINK_CHANGING;
    if (++search->next_group - search->decided_groups == SEARCH_LAG_GROUPS)
        decide_oldest(search, grid, correlator, history);
    return true;
}
