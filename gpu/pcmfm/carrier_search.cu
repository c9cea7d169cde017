// Coarse carrier recovery: a search over a grid of carriers and modulation indices, by the method
// of dsp/pcmfm/carrier_search_core.h. The host searches only around its best point while the link
// is steady. A GPU has threads to spare, and scores the whole grid every time.
//
// 1. score_groups scores one segment of each group at every point, with a 3-bit MSD in half
//    precision.
// 2. extend_paths is a Viterbi search through those scores. Its paths soon merge, so it runs in
//    chunks.
// 3. decide_groups traces back for each group, and gives its segments their parameters.
#include "gpu/pcmfm/carrier_search.cuh"

#include "gpu/pcmfm/half_correlation.cuh"
#include "gpu/pcmfm/measures.cuh"

namespace
{

// A warp scores one part of the grid at one clock phase. A job that leaves most of the GPU idle is
// done sooner in more parts, though the warps then wait longer for each other.
constexpr int USUAL_GRID_PARTS = 2, SHORT_JOB_GRID_PARTS = 8;
constexpr int64_t SHORT_JOB_GROUPS = 80; // enough for a preview
constexpr int POINTS_PER_LANE = (GRID_MAX_POINTS + WARP - 1) / WARP;
constexpr int DECIDING_WARPS = 4;

// The point with the greatest metric, and the first of equals. The lanes share out the points.
template <typename Metric> __device__ int greatest_point(const search_grid &grid, Metric metric)
{
    uint64_t best = 0;
    for (int at = lane_index(); at < grid.point_count; at += WARP)
        best = maximum{}(best, argmax_key(metric(at), at));
    return index_of_key(warp_greatest_key(best));
}

// A warp's work, on the segment as it is read at the first clock phase.
__device__ grid_match fit_at(const grid_point &point, const struct segment_samples &samples,
                             float score, const nominal_segment &segment)
{
    msd3_bit bits;
    bits.correlate(samples, point.references);
    return grid_match_of(point.signal, score, __popc(bits.decide(point.references)),
                         segment.autocorrelation);
}

// A warp's work: each point's best score at any clock phase, levelled or with its floor.
__device__ void keep_scores(const carrier_search_stage &stage, int64_t group, int64_t segment,
                            const struct segment_samples &samples,
                            float scores[GRID_CLOCK_PHASES][GRID_MAX_POINTS],
                            struct signal_params discriminated)
{
    const search_grid &grid = stage.design->grid;
    const int best = greatest_point(grid, [&](int at) {
        for (int other = 1; other < GRID_CLOCK_PHASES; other++)
            scores[0][at] = fmaxf(scores[0][at], scores[other][at]);
        return grid_rank(&grid.points[at].links, scores[0][at]);
    });
    __syncwarp();
    grid_scores &kept = stage.scores[group];
    const grid_match fit =
        fit_at(grid.points[best], samples, scores[0][best], stage.history.nominal.ring[segment]);
    const float variance =
        envelope_variance_of(samples, 1 / squared(nominal_gain(&stage.history.nominal, segment)));
    const score_floor floor =
        score_floor_of(discriminated, grid.points[best].signal, fit.score, variance);
    for (int at = lane_index(); at < grid.point_count; at += WARP) {
        const signal_params point = grid.points[at].signal;
        kept.at[at] = grid_has_a_floor(fit, variance)
                          ? grid_floored_score(point, scores[0][at], floor)
                          : grid_levelled_score(point, scores[0][at], fit);
    }
    if (lane_index() == 0) {
        kept.weight = group_weigh(&grid, fit);
        kept.is_run = fit.is_run;
        kept.power = group_power(&stage.history.nominal, group);
    }
}

// As msd3_bit, for the patterns whose middle bit is 0, and with them their complements. Rounding
// moves a segment's score by about 1e-4, and noise by a hundred times that.
struct half_msd3_bit {
    bit_correlations own;
    complex_pair earlier[2], later[2]; // by the value of that neighbour

    __device__ void correlate(const half_pair samples[SAMPLES_PER_BIT],
                              const half_references &references)
    {
        const int lane = lane_index();
        own = correlate_in_half(samples, references);
        const auto mean_from = [&](int away, complex_pair sum) {
            const float share = lane == (away < 0 ? WARP - 1 : 0) ? 0 : 0.5f;
            return complex_pair{from_lane(sum.re * pair_of(share, share), lane + away),
                                from_lane(sum.im * pair_of(share, share), lane + away)};
        };
        UNROLLED
        for (int bit = 0; bit < 2; bit++) {
            earlier[bit] = mean_from(-1, own.with(bit << 1) + own.with(4 | bit << 1));
            later[bit] = mean_from(1, own.with(bit << 1) + own.with(bit << 1 | 1));
        }
    }

    __device__ float metric(advance_pairs advance) const
    {
        half_pair best = pair_of(0, 0);
        UNROLLED
        for (int before = 0; before < 2; before++) {
            const complex_pair head = pair_multiply(earlier[before], advance.across[before]);
            UNROLLED
            for (int after = 0; after < 2; after++)
                best = pair_max(
                    best, pair_power(head + own.with(before << 2 | after) +
                                     pair_multiply(later[after],
                                                   {advance.across[0].re, -advance.across[0].im})));
        }
        return sqrtf(fmaxf(__low2float(best), __high2float(best))) * METRIC_PER_MAGNITUDE;
    }
};

// A warp's work: the scores of some points, on a segment that `gain` brings to a power of 1.
__device__ void score_points(const carrier_search_stage &stage,
                             const struct segment_samples &segment, float gain, range points,
                             float scores[GRID_MAX_POINTS])
{
    half_pair samples[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        samples[i] =
            pair_of(gain * segment.re[i][lane_index()], gain * segment.im[i][lane_index()]);
    half_msd3_bit bits;
    for (auto at = static_cast<int>(points.first); at < points.end; at++) {
        const half_references &references = stage.grid_references[at];
        if (at == points.first || !stage.design->grid.points[at].correlates_as_previous)
            bits.correlate(samples, references);
        const float score = warp_reduce(bits.metric(references.advance)) / 2;
        if (lane_index() == 0)
            scores[at] = score;
    }
}

// A block for each group. The bit timing is not known yet, so each point is scored at several clock
// phases and keeps the best. Each warp takes one phase and one part of the grid.
template <int GRID_PARTS> __device__ void score_groups(const carrier_search_stage &stage)
{
    __shared__ struct segment_samples phases[GRID_CLOCK_PHASES];
    __shared__ float scores[GRID_CLOCK_PHASES][GRID_MAX_POINTS];
    __shared__ float frequencies[GRID_CLOCK_PHASES][SEGMENT_BITS];
    __shared__ struct signal_params discriminated[GRID_CLOCK_PHASES];
    const search_grid &grid = stage.design->grid;
    const int64_t group = stage.scored.first + blockIdx.x;
    static_assert(SEARCH_GROUP_SEGMENTS <= GRID_PARTS * GRID_CLOCK_PHASES,
                  "a warp autocorrelates a segment");
    if (warp_index() < SEARCH_GROUP_SEGMENTS) {
        const int64_t own = group * SEARCH_GROUP_SEGMENTS + warp_index();
        const complex_float autocorrelation = autocorrelation_of(stage.history, own);
        if (lane_index() == 0)
            stage.history.nominal.ring[own].autocorrelation =
                autocorrelation * (1 / stage.history.nominal.ring[own].power);
    }
    __syncthreads();
    const int64_t segment = group_choose_segment(&stage.history.nominal, group).segment;
    const int phase = warp_index() % GRID_CLOCK_PHASES;
    const int part = warp_index() / GRID_CLOCK_PHASES;
    if (part == 0) {
        read_segment(stage.history, segment, grid_delay_samples(phase), phases[phase]);
        discriminate(phases[phase], frequencies[phase]);
        if (lane_index() == 0)
            discriminated[phase] = discriminator_signal(frequencies[phase]);
    }
    __syncthreads();

    score_points(stage, phases[phase], nominal_gain(&stage.history.nominal, segment),
                 {grid.point_count * part / GRID_PARTS, grid.point_count * (part + 1) / GRID_PARTS},
                 scores[phase]);
    __syncthreads();
    if (warp_index() == 0)
        keep_scores(stage, group, segment, phases[0], scores, widest_signal(discriminated));
}

// What a lane needs of a group's scores.
struct own_scores {
    float at[POINTS_PER_LANE];
    struct group_weight weight;
    float power;
    bool is_run;
};

// Lanes beyond the grid's end repeat its last point.
__device__ int own_point(const search_grid &grid, int i)
{
    return static_cast<int>(fewer(i * WARP + lane_index(), grid.point_count - 1));
}

__device__ own_scores fetch_scores(const carrier_search_stage &stage,
                                   const int points[POINTS_PER_LANE], int64_t group)
{
    const grid_scores &scores = stage.scores[group];
    own_scores own = {{}, scores.weight, scores.power, scores.is_run};
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++)
        own.at[i] = scores.at[points[i]];
    return own;
}

// A warp for each chunk, whose lanes share out the points. The steps run in order, so their latency
// sets the speed: each group's scores are therefore fetched a step early.
__device__ void extend_paths(const carrier_search_stage &stage)
{
    __shared__ grid_paths paths;
    const chunk chunk = chunk_of(stage.scored, SEARCH_CHUNK_GROUPS);
    if (chunk.run.count() <= 0)
        return;
    const search_grid &grid = stage.design->grid;
    grid_paths &saved = stage.chunk_states[chunk.index];
    int points[POINTS_PER_LANE];
    grid_links links[POINTS_PER_LANE];
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++) {
        points[i] = own_point(grid, i);
        links[i] = grid.points[points[i]].links;
        if (points[i] == i * WARP + lane_index())
            paths.metrics[points[i]] = chunk.is_cold ? 0 : saved.metrics[points[i]];
    }
    int best_point = chunk.is_cold ? 0 : saved.best_point;
    level_tracker level = chunk.is_cold ? level_tracker{} : saved.level;
    own_scores next = fetch_scores(stage, points, chunk.run.first);
    for (int64_t group = chunk.run.first; group < chunk.run.end; group++) {
        const own_scores scores = next;
        next = fetch_scores(stage, points, group + 1);
        level_track(&level, scores.power);
        const float jump_cost = level_jump_cost(&level, scores.is_run);
        grid_move moves[POINTS_PER_LANE];
        uint64_t best = 0;
        __syncwarp();
        UNROLLED
        for (int i = 0; i < POINTS_PER_LANE; i++) {
            moves[i] = grid_best_move(&links[i], points[i], paths.metrics, best_point, jump_cost);
            moves[i].metric += group_gain_at(&links[i], scores.weight, scores.at[i]);
            best = maximum{}(best, argmax_key(moves[i].metric, points[i]));
        }
        __syncwarp();
        best = warp_greatest_key(best);
        best_point = index_of_key(best);
        UNROLLED
        for (int i = 0; i < POINTS_PER_LANE; i++) {
            if (points[i] != i * WARP + lane_index())
                continue;
            saved.metrics[points[i]] = paths.metrics[points[i]] =
                moves[i].metric - value_of_key(best);
            if (group >= chunk.first_own)
                stage.steps[group].came_from[points[i]] = moves[i].from;
        }
        if (group >= chunk.first_own)
            stage.steps[group].best_point = best_point;
    }
    saved.best_point = best_point;
    saved.level = level;
}

struct decided_points {
    int own, next;
};

__device__ decided_points trace_back(const carrier_search_stage &stage, int64_t group)
{
    const int64_t newest = group + SEARCH_LAG_GROUPS - 1;
    decided_points points = {stage.steps[newest].best_point};
    for (int64_t later = newest; later > group; later--)
        points = {stage.steps[later].came_from[points.own], points.own};
    return points;
}

// How many segments at one end of a group, from `segment` inwards by `direction`, fit the `rival`
// point beyond it better than their `own`.
__device__ int segments_to_hand_over(const carrier_search_stage &stage,
                                     struct segment_samples &samples, int64_t segment,
                                     int64_t direction, int own, int challenger)
{
    const search_grid &grid = stage.design->grid;
    if (grid_are_near(&grid, own, challenger))
        return 0;
    const auto score = [&](int64_t at, int point) {
        float best = 0;
        for (int phase = GRID_CLOCK_PHASES - 1; phase >= 0; phase--) {
            msd3_bit bits;
            read_segment(stage.history, at, grid_delay_samples(phase), samples);
            bits.correlate(samples, grid.points[point].references);
            best = fmaxf(best, warp_reduce(bits.metric(grid.points[point].references)));
        }
        return fit_at(grid.points[point], samples,
                      nominal_gain(&stage.history.nominal, at) / 2 * best,
                      stage.history.nominal.ring[at]);
    };
    const int64_t rival_group = (segment - direction) / SEARCH_GROUP_SEGMENTS;
    float preferences[SEARCH_GROUP_SEGMENTS] = {};
    for (float &preference : preferences) {
        if (!segment_may_go_with(&stage.history.nominal, segment, rival_group))
            break;
        const grid_match at_own = score(segment, own);
        preference = segment_preference(grid.points[own].signal, at_own,
                                        grid.points[challenger].signal, score(segment, challenger));
        segment += direction;
    }
    return group_segments_to_hand_over(preferences);
}

// A warp for each group. Where the path jumps between groups, the warp scores the segments on
// either side again, to place the jump to the nearest segment.
__device__ void decide_groups(const carrier_search_stage &stage)
{
    __shared__ struct segment_samples samples[DECIDING_WARPS];
    const int64_t group = stage.decided.first + item_index(WARP);
    if (group >= stage.decided.end)
        return;
    // Odd lanes trace the group before, at no extra cost.
    const decided_points traced = trace_back(stage, group - (group > 0 ? lane_index() % 2 : 0));
    const int before = from_lane(traced.own, 1);
    const int own = from_lane(traced.own, 0);
    const int next = from_lane(traced.next, 0);

    const int64_t first = group * SEARCH_GROUP_SEGMENTS;
    const int64_t last = first + SEARCH_GROUP_SEGMENTS - 1;
    const int to_before =
        segments_to_hand_over(stage, samples[warp_index()], first, 1, own, before);
    const int to_next = segments_to_hand_over(stage, samples[warp_index()], last, -1, own, next);
    const int64_t segment = first + lane_index();
    const int point = last - segment < to_next ? next : segment - first < to_before ? before : own;
    if (segment <= last)
        stage.history.nominal.ring[segment].signal = stage.design->grid.points[point].signal;
}

template <int GRID_PARTS> void queue_scoring(launch_list &queue, const carrier_search_stage &stage)
{
    queue.run<score_groups<GRID_PARTS>, GRID_PARTS * GRID_CLOCK_PHASES * WARP>(stage.scored.count(),
                                                                               stage);
}

} // namespace

void carrier_search_stage::prepare(const search_grid &grid, device_resources &resources)
{
    std::vector<half_references> halves(grid.point_count);
    for (int at = 0; at < grid.point_count; at++)
        halves[at] = half_references_of(grid.points[at].references);
    grid_references = resources.allocate(halves.size(), halves.data());
}

void carrier_search_stage::queue(launch_list &queue) const
{
    if (scored.count() <= SHORT_JOB_GROUPS)
        queue_scoring<SHORT_JOB_GRID_PARTS>(queue, *this);
    else
        queue_scoring<USUAL_GRID_PARTS>(queue, *this);
    queue.run<extend_paths, WARP>(chunks_for(scored.count(), SEARCH_CHUNK_GROUPS), *this);
    queue.run<decide_groups, DECIDING_WARPS * WARP>(blocks_for(decided.count(), DECIDING_WARPS),
                                                    *this);
}
