// Finds the carrier and the modulation index roughly. Every group is scored on the whole grid.
#include "gpu/base/chunks.cuh"
#include "gpu/pcmfm/measures.cuh"

namespace
{

constexpr int GRID_PARTS = 2; // a warp scores one part at one clock phase
constexpr int SCORING_THREADS = GRID_PARTS * GRID_CLOCK_PHASES * WARP;
constexpr int POINTS_PER_LANE = (GRID_MAX_POINTS + WARP - 1) / WARP;
constexpr int DECIDING_WARPS = 4;

// The first of the best.
template <typename Merit> __device__ int best_point(const tuning_grid &grid, Merit merit)
{
    uint64_t best = 0;
    for (int at = lane_index(); at < grid.point_count; at += WARP)
        best = greater{}(best, ranked(merit(at), at));
    return place_of(across_lanes(best, WARP, greater{}));
}

// A warp's work, on the segment as it is read at the first clock phase.
__device__ best_fit fit_at(const grid_point &point, const struct segment_samples &samples,
                           float score, const nominal_segment &segment)
{
    three_bits bits;
    bits.correlate(samples, point.references);
    return grid_best_fit(point.signal, score, __popc(bits.decide(point.references)),
                         segment.autocorrelation);
}

__global__ void __launch_bounds__(SCORING_THREADS) score_groups(THE_JOB)
{
    __shared__ struct segment_samples phases[GRID_CLOCK_PHASES];
    __shared__ float scores[GRID_CLOCK_PHASES][GRID_MAX_POINTS];
    const tuning_grid &grid = job.design->grid;
    const int64_t group = job.search.scored.first + blockIdx.x;
    static_assert(SEARCH_GROUP_SEGMENTS * WARP <= SCORING_THREADS, "a warp autocorrelates a cell");
    if (warp_index() < SEARCH_GROUP_SEGMENTS) {
        const int64_t own = group * SEARCH_GROUP_SEGMENTS + warp_index();
        const complex_float autocorrelation = autocorrelation_of(job, own);
        if (lane_index() == 0)
            job.nominal.ring[own].autocorrelation =
                autocorrelation * (1 / job.nominal.ring[own].power);
    }
    __syncthreads();
    const int64_t segment = group_choose_segment(&job.nominal, group).segment;
    const int phase = warp_index() % GRID_CLOCK_PHASES;
    const int part = warp_index() / GRID_CLOCK_PHASES;
    if (part == 0)
        read_segment(job, segment, grid_delay_samples(phase), phases[phase]);
    __syncthreads();

    const float gain = nominal_gain(&job.nominal, segment);
    const int first = grid.point_count * part / GRID_PARTS;
    const int end = grid.point_count * (part + 1) / GRID_PARTS;
    three_bits bits;
    for (int at = first; at < end; at++) {
        const grid_point &point = grid.points[at];
        if (at == first || !point.correlates_as_previous)
            bits.correlate(phases[phase], point.references);
        const float score = gain / 2 * across_lanes(bits.fit(point.references));
        if (lane_index() == 0)
            scores[phase][at] = score;
    }
    __syncthreads();
    if (warp_index() > 0)
        return;

    const int best = best_point(grid, [&](int at) {
        for (int other = 1; other < GRID_CLOCK_PHASES; other++)
            scores[0][at] = fmaxf(scores[0][at], scores[other][at]);
        return scores[0][at];
    });
    __syncwarp();
    grid_scores &kept = job.search.scores[group];
    const best_fit fit =
        fit_at(grid.points[best], phases[0], scores[0][best], job.nominal.ring[segment]);
    for (int at = lane_index(); at < grid.point_count; at += WARP)
        kept.at[at] = grid_levelled_score(grid.points[at].signal, scores[0][at], fit);
    if (lane_index() == 0) {
        kept.weight = group_weigh(&grid, fit);
        kept.is_run = fit.is_run;
        kept.power = group_power(&job.nominal, group);
    }
}

// What a lane needs of a group's scores.
struct own_scores {
    float at[POINTS_PER_LANE];
    struct group_weight weight;
    float power;
    bool is_run;
};

// Lanes beyond the grid's end repeat its last point.
__device__ int own_point(const tuning_grid &grid, int i)
{
    return static_cast<int>(fewer(i * WARP + lane_index(), grid.point_count - 1));
}

__device__ own_scores fetch_scores(const struct job &job, const int points[POINTS_PER_LANE],
                                   int64_t group)
{
    const grid_scores &scores = job.search.scores[group];
    own_scores own = {{}, scores.weight, scores.power, scores.is_run};
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++)
        own.at[i] = scores.at[points[i]];
    return own;
}

// A warp for each leg. Each group's scores are fetched a step early.
__global__ void __launch_bounds__(WARP) extend_paths(THE_JOB)
{
    __shared__ grid_paths paths;
    const leg leg = leg_of(job.search.scored, SEARCH_LEG_GROUPS);
    if (leg.run.count() <= 0)
        return;
    const tuning_grid &grid = job.design->grid;
    grid_paths &saved = job.search.legs[leg.index];
    int points[POINTS_PER_LANE];
    grid_links links[POINTS_PER_LANE];
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++) {
        points[i] = own_point(grid, i);
        links[i] = grid.points[points[i]].links;
        if (points[i] == i * WARP + lane_index())
            paths.merits[points[i]] = leg.is_cold ? 0 : saved.merits[points[i]];
    }
    int leader = leg.is_cold ? 0 : saved.leader;
    level_watch level = leg.is_cold ? level_watch{} : saved.level;
    own_scores next = fetch_scores(job, points, leg.run.first);
    for (int64_t group = leg.run.first; group < leg.run.end; group++) {
        const own_scores scores = next;
        next = fetch_scores(job, points, group + 1);
        level_follow(&level, scores.power);
        const float jump_cost = level_take_jump_cost(&level, scores.is_run);
        grid_move moves[POINTS_PER_LANE];
        uint64_t best = 0;
        __syncwarp();
        UNROLLED
        for (int i = 0; i < POINTS_PER_LANE; i++) {
            moves[i] = grid_best_move(&links[i], points[i], paths.merits, leader, jump_cost);
            moves[i].merit += group_gain_at(&links[i], scores.weight, scores.at[i]);
            best = greater{}(best, ranked(moves[i].merit, points[i]));
        }
        __syncwarp();
        best = across_lanes(best, WARP, greater{});
        leader = place_of(best);
        UNROLLED
        for (int i = 0; i < POINTS_PER_LANE; i++) {
            if (points[i] != i * WARP + lane_index())
                continue;
            saved.merits[points[i]] = paths.merits[points[i]] = moves[i].merit - merit_of(best);
            if (group >= leg.first_own)
                job.search.steps[group].came_from[points[i]] = moves[i].from;
        }
        if (group >= leg.first_own)
            job.search.steps[group].leader = leader;
    }
    saved.leader = leader;
    saved.level = level;
}

struct decided_points {
    int own, next;
};

__device__ decided_points trace_back(const struct job &job, int64_t group)
{
    const int64_t newest = group + SEARCH_LAG_GROUPS - 1;
    decided_points points = {job.search.steps[newest].leader};
    for (int64_t later = newest; later > group; later--)
        points = {job.search.steps[later].came_from[points.own], points.own};
    return points;
}

// How many segments at one end of a group, from `segment` inwards by `direction`, fit the `rival`
// point beyond it better than their `own`.
__device__ int segments_to_hand_over(const struct job &job, struct segment_samples &samples,
                                     int64_t segment, int64_t direction, int own, int rival)
{
    const tuning_grid &grid = job.design->grid;
    if (grid_are_near(&grid, own, rival))
        return 0;
    const auto score = [&](int64_t at, int point) {
        float best = 0;
        for (int phase = GRID_CLOCK_PHASES - 1; phase >= 0; phase--) {
            three_bits bits;
            read_segment(job, at, grid_delay_samples(phase), samples);
            bits.correlate(samples, grid.points[point].references);
            best = fmaxf(best, across_lanes(bits.fit(grid.points[point].references)));
        }
        return fit_at(grid.points[point], samples, nominal_gain(&job.nominal, at) / 2 * best,
                      job.nominal.ring[at]);
    };
    const int64_t rival_group = (segment - direction) / SEARCH_GROUP_SEGMENTS;
    float preferences[SEARCH_GROUP_SEGMENTS] = {};
    for (float &preference : preferences) {
        if (!segment_may_go_with(&job.nominal, segment, rival_group))
            break;
        const best_fit at_own = score(segment, own);
        preference = segment_preference(grid.points[own].signal, at_own, grid.points[rival].signal,
                                        score(segment, rival));
        segment += direction;
    }
    return group_segments_to_hand_over(preferences);
}

__global__ void __launch_bounds__(DECIDING_WARPS *WARP) decide_groups(THE_JOB)
{
    __shared__ struct segment_samples samples[DECIDING_WARPS];
    const int64_t group = job.search.decided.first + item_index(WARP);
    if (group >= job.search.decided.end)
        return;
    // Odd lanes trace the group before, at no extra cost.
    const decided_points traced = trace_back(job, group - (group > 0 ? lane_index() % 2 : 0));
    const int before = from_lane(traced.own, 1);
    const int own = from_lane(traced.own, 0);
    const int next = from_lane(traced.next, 0);

    const int64_t first = group * SEARCH_GROUP_SEGMENTS;
    const int64_t last = first + SEARCH_GROUP_SEGMENTS - 1;
    const int to_before = segments_to_hand_over(job, samples[warp_index()], first, 1, own, before);
    const int to_next = segments_to_hand_over(job, samples[warp_index()], last, -1, own, next);
    const int64_t segment = first + lane_index();
    const int point = last - segment < to_next ? next : segment - first < to_before ? before : own;
    if (segment <= last)
        job.nominal.ring[segment].signal = job.design->grid.points[point].signal;
}

} // namespace

void queue_coarse_search(job_queue &queue)
{
    const search_stage &search = queue.job.search;
    queue.run(score_groups, search.scored.count(), SCORING_THREADS, SCORING_THREADS);
    queue.run(extend_paths, legs_for(search.scored.count(), SEARCH_LEG_GROUPS), WARP, WARP);
    queue.run(decide_groups, search.decided.count(), WARP, DECIDING_WARPS * WARP);
}
