// Carrier acquisition and AFC over a wide range, by the method of dsp/frontend/afc_core.h.
//
// Every step's spectrum is scored for each possible carrier, all steps at once. A Viterbi search
// then finds the best path through the scores. Its paths soon merge, so it runs in chunks. Each
// step is decided by its own traceback, and the samples are mixed down along the result.
#include "gpu/frontend/afc.cuh"

#include "gpu/base/fft.cuh"
#include "gpu/base/prefix_sum.cuh"

namespace
{

constexpr int THREADS = 256;
// The arrays of a step are in shared memory if they fit, as they do for a search of up to about 10
// bit rates either side. Otherwise they are in the stage's tables.
constexpr int SHARED_STEP_SAMPLES = 2048;
constexpr int SHARED_BINS =
    SHARED_STEP_SAMPLES / AFC_STEP_FRAMES + AFC_MAX_WEIGHTS + 2 * AFC_SPUR_BINS;

__host__ __device__ bool fits_in_shared_memory(const afc_stage &stage)
{
    return stage.step_samples <= SHARED_STEP_SAMPLES;
}

// The threads share out the bins of an averaged periodogram, and then the carriers. `powers` has
// room for the levels too.
__device__ __forceinline__ void score_step(const afc_stage &stage, int64_t step,
                                           complex_float *points, float *powers)
{
    const afc_design &design = *stage.tables;
    const int samples = static_cast<int>(design.frame_samples);
    const int bins = static_cast<int>(design.bins);
    float *levels = powers + bins;
#pragma unroll 8 // so that the loads overlap
    for (int at = thread_index(); at < AFC_STEP_FRAMES * samples; at += THREADS)
        points[at] =
            stage.samples[step * stage.step_samples + at] * stage.window[at & (samples - 1)];
    block_fft<THREADS>(points, samples, AFC_STEP_FRAMES);
    for (int bin = thread_index(); bin < bins; bin += THREADS) {
        float power = 0;
        for (int frame = 0; frame < AFC_STEP_FRAMES; frame++)
            power += power_of(points[frame * samples + place_of_bin(bin - bins / 2, samples)]);
        powers[bin] = power;
    }
    __syncthreads();
    int lines = 0;
    for (int bin = thread_index(); bin + 2 * AFC_SPUR_BINS < bins; bin += THREADS) {
        levels[bin] = afc_level(powers, bin);
        lines += afc_is_line(powers, bin + AFC_SPUR_BINS);
    }
    const bool has_line = block_reduce<THREADS>(lines) > 0;
    __syncthreads();
    const int weights = static_cast<int>(design.weight_count);
    for (int carrier = thread_index(); carrier < static_cast<int>(design.carriers);
         carrier += THREADS) {
        float score = 0;
#pragma unroll 8
        for (int bin = 0; bin < weights; bin++)
            score += design.weights[bin] * levels[carrier + bin];
        stage.scores[step][carrier] =
            has_line ? afc_score_with_lines(&design, powers, carrier, score) : score;
    }
}

// A block for each step.
__device__ void score_steps(const afc_stage &stage)
{
    __shared__ complex_float points[SHARED_STEP_SAMPLES];
    __shared__ float powers[2 * SHARED_BINS];
    const int64_t step = stage.scored.first + blockIdx.x;
    if (fits_in_shared_memory(stage))
        score_step(stage, step, points, powers);
    else
        score_step(stage, step, stage.transforms[step], stage.levels[step]);
}

__device__ afc_transition best_transition(const float *metrics, int carriers, int at,
                                          int best_carrier, float score)
{
    return afc_best_transition(metrics[at], at > 0 ? metrics[at - 1] : -INFINITY,
                               at + 1 < carriers ? metrics[at + 1] : -INFINITY,
                               metrics[best_carrier], score);
}

// The Viterbi search, with a block for each chunk. Its threads share out the carriers. The steps
// run in order, so their latency sets the speed: a thread's first score is fetched a step early.
__device__ void extend_afc_paths(const afc_stage &stage)
{
    __shared__ float shared_metrics[2 * SHARED_BINS];
    const chunk chunk = chunk_of(stage.scored, AFC_CHUNK_STEPS);
    if (chunk.run.count() <= 0)
        return;
    const int carriers = static_cast<int>(stage.tables->carriers);
    float *saved = stage.chunk_metrics[chunk.index];
    float *metrics = fits_in_shared_memory(stage) ? shared_metrics : saved;
    float *next_metrics = metrics + carriers;
    for (int at = thread_index(); at < carriers; at += THREADS)
        metrics[at] = chunk.is_cold ? 0 : saved[at];
    int best_carrier = chunk.is_cold ? 0 : stage.chunk_best_carriers[chunk.index];
    const int first = min(thread_index(), carriers - 1);
    float next_score = stage.scores[chunk.run.first][first];
    for (int64_t step = chunk.run.first; step < chunk.run.end; step++) {
        const float first_score = next_score;
        next_score = stage.scores[step + 1][first];
        __syncthreads();
        uint64_t best = 0;
        for (int at = thread_index(); at < carriers; at += THREADS) {
            const afc_transition taken =
                best_transition(metrics, carriers, at, best_carrier,
                                at == first ? first_score : stage.scores[step][at]);
            next_metrics[at] = taken.metric;
            best = maximum{}(best, argmax_key(taken.metric, at));
            if (step >= chunk.first_own)
                stage.moves[step][at] = taken.move;
        }
        best_carrier = index_of_key(block_reduce<THREADS>(best, maximum{}));
        if (thread_index() == 0 && step >= chunk.first_own)
            stage.best_carriers[step] = best_carrier;
        float *const spare = metrics;
        metrics = next_metrics;
        next_metrics = spare;
    }
    for (int at = thread_index(); at < carriers; at += THREADS)
        saved[at] = metrics[at];
    if (thread_index() == 0)
        stage.chunk_best_carriers[chunk.index] = best_carrier;
}

struct traced_points {
    afc_path_point own, after;
};

__device__ traced_points trace_back(const afc_stage &stage, int64_t oldest)
{
    const int64_t newest = oldest + AFC_LAG_STEPS - 1;
    int at = stage.best_carriers[newest];
    int after = at;
    for (int64_t step = newest; step > oldest; step--) {
        after = at;
        at = afc_predecessor(stage.moves[step][at], at, stage.best_carriers[step - 1]);
    }
    return {{at, stage.scores[oldest][at]}, {after, stage.scores[oldest + 1][after]}};
}

// A thread for each step.
__device__ void decide_steps(const afc_stage &stage)
{
    const int64_t step = stage.decided.first + item_index(1);
    if (step >= stage.decided.end)
        return;
    const traced_points traced = trace_back(stage, step);
    const afc_path_point before = step > 0 ? trace_back(stage, step - 1).own : afc_path_point{};
    stage.carriers_bit_rates[step] =
        afc_carrier_bit_rates(stage.tables, afc_decide(before, traced.own, traced.after));
}

// The NCO follows the decided carrier with a dead band. That never forgets, so one warp takes all
// the steps. But the NCO seldom moves: the lanes try 32 steps at once, as if it stood still, and
// try again from the first that moves it.
__device__ void track_carrier(const afc_stage &stage)
{
    float last = stage.offsets_bit_rates[stage.decided.first - 1];
    float next_carrier = stage.carriers_bit_rates[stage.decided.first + lane_index()];
    for (int64_t first = stage.decided.first; first < stage.decided.end; first += WARP) {
        const int64_t step = first + lane_index();
        const float carrier = next_carrier;
        next_carrier = stage.carriers_bit_rates[step + WARP];
        float own = last;
        for (int settled = -1;;) {
            const float tracked = afc_track(last, carrier, step == 0);
            const unsigned moves = __ballot_sync(
                ALL_LANES, lane_index() > settled && step < stage.decided.end && tracked != last);
            if (moves == 0)
                break;
            settled = __ffs(static_cast<int>(moves)) - 1;
            last = from_lane(tracked, settled);
            own = lane_index() >= settled ? last : own;
        }
        if (step < stage.decided.end)
            stage.offsets_bit_rates[step] = own;
    }
}

// In units of 2^-32 cycles a sample.
__device__ uint32_t nco_step_of(const afc_stage &stage, int64_t step)
{
    return static_cast<uint32_t>(llrintf(stage.offsets_bit_rates[step] *
                                         static_cast<float>(-0x1p32 * stage.bits_per_sample)));
}

struct nco_phase_scan : afc_stage {
    using join = add;

    __device__ range items() const
    {
        return decided;
    }

    __device__ int64_t value(int64_t step) const
    {
        return static_cast<uint32_t>(nco_step_of(*this, step) * step_samples);
    }

    __device__ uint32_t &result(int64_t step) const
    {
        return end_phases[step];
    }
};

// A block for each step.
__device__ void mix_down(const afc_stage &stage)
{
    const int64_t step = stage.decided.first + blockIdx.x;
    const uint32_t first_phase = stage.end_phases[step - 1];
    const uint32_t nco_step = nco_step_of(stage, step);
    complex_float *samples = &stage.samples[step * stage.step_samples];
#pragma unroll 4 // so that the loads overlap
    for (int at = thread_index(); at < static_cast<int>(stage.step_samples); at += THREADS)
        samples[at] = samples[at] * unit_phasor_fixed(first_phase + at * nco_step);
}

} // namespace

void afc_stage::design(const afc_design &made, device_resources &resources)
{
    std::vector<float> taper(made.frame_samples);
    hann_window(made.frame_samples, taper.data());
    tables = resources.allocate(1, &made);
    window = resources.allocate(taper.size(), taper.data());
    bits_per_sample = 1 / made.samples_per_bit;
    step_samples = static_cast<int64_t>(made.step_samples);
    transforms.width = fits_in_shared_memory(*this) ? 0 : made.step_samples;
    levels.width = fits_in_shared_memory(*this) ? 0 : 2 * made.bins;
    scores.width = moves.width = made.carriers;
    chunk_metrics.width = 2 * made.carriers;
}

void afc_stage::queue(launch_list &queue) const
{
    queue.run<score_steps, THREADS>(scored.count(), *this);
    queue.run<extend_afc_paths, THREADS>(chunks_for(scored.count(), AFC_CHUNK_STEPS), *this);
    queue.run<decide_steps, THREADS>(blocks_for(decided.count(), THREADS), *this);
    queue.run<track_carrier, WARP>(decided.count() > 0, *this);
    queue_prefix_sum(queue, nco_phase_scan{*this}, decided.count());
    queue.run<mix_down, THREADS>(decided.count(), *this);
}
