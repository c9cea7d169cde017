// Carrier acquisition and AFC over a wide range, by the method of dsp/frontend/afc_core.h.
//
// Every step's spectrum is scored for each possible carrier, all steps at once. A Viterbi search
// then finds the best path through the scores. Its paths soon merge, so it runs in chunks. Each
// step is decided by its own traceback, and the samples are mixed down along the result.
#include "gpu/frontend/afc.cuh"

#include "gpu/base/fft.cuh"

namespace
{

constexpr int THREADS = 128;

// A block for each step. Its threads share out the bins of an averaged periodogram, and then the
// carriers.
__device__ void score_steps(const afc_stage &stage)
{
    const afc_design &design = *stage.tables;
    const int64_t step = stage.scored.first + blockIdx.x;
    const int samples = static_cast<int>(design.frame_samples);
    const int bins = static_cast<int>(design.bins);
    complex_float *points = stage.transforms[step];
    float *powers = stage.levels[step];
    float *levels = powers + bins;
    for (int frame = 0; frame < AFC_STEP_FRAMES; frame++) {
        const int64_t start = (step * AFC_STEP_FRAMES + frame) * samples;
        for (int at = thread_index(); at < samples; at += THREADS)
            points[at] = stage.samples[start + at] * stage.window[at];
        block_fft<THREADS>(points, samples);
        for (int bin = thread_index(); bin < bins; bin += THREADS)
            powers[bin] = (frame > 0 ? powers[bin] : 0) +
                          power_of(points[place_of_bin(bin - bins / 2, samples)]);
        __syncthreads();
    }
    int lines = 0;
    for (int bin = thread_index(); bin + 2 * AFC_SPUR_BINS < bins; bin += THREADS) {
        levels[bin] = afc_level(powers, bin);
        lines += afc_is_line(powers, bin + AFC_SPUR_BINS);
    }
    const bool has_line = block_reduce<THREADS>(lines) > 0;
    __syncthreads();
    for (size_t carrier = thread_index(); carrier < design.carriers; carrier += THREADS) {
        float score = 0;
        for (size_t bin = 0; bin < design.weight_count; bin++)
            score += design.weights[bin] * levels[carrier + bin];
        stage.scores[step][carrier] =
            has_line ? afc_score_with_lines(&design, powers, static_cast<int>(carrier), score)
                     : score;
    }
}

// The Viterbi search, with a block for each chunk. Its threads share out the carriers.
__device__ void extend_afc_paths(const afc_stage &stage)
{
    const chunk chunk = chunk_of(stage.scored, AFC_CHUNK_STEPS);
    if (chunk.run.count() <= 0)
        return;
    const int carriers = static_cast<int>(stage.tables->carriers);
    const auto metrics_before = [&](int64_t step) {
        return stage.chunk_metrics[chunk.index] + step % 2 * carriers;
    };
    for (int at = thread_index(); chunk.is_cold && at < carriers; at += THREADS)
        metrics_before(chunk.run.first)[at] = 0;
    int best_carrier = chunk.is_cold ? 0 : stage.chunk_best_carriers[chunk.index];
    for (int64_t step = chunk.run.first; step < chunk.run.end; step++) {
        __syncthreads();
        const float *metrics = metrics_before(step);
        uint64_t best = 0;
        for (int at = thread_index(); at < carriers; at += THREADS) {
            const afc_transition taken =
                afc_best_transition(metrics[at], at > 0 ? metrics[at - 1] : -INFINITY,
                                    at + 1 < carriers ? metrics[at + 1] : -INFINITY,
                                    metrics[best_carrier], stage.scores[step][at]);
            metrics_before(step + 1)[at] = taken.metric;
            best = maximum{}(best, argmax_key(taken.metric, at));
            if (step >= chunk.first_own)
                stage.moves[step][at] = taken.move;
        }
        best_carrier = index_of_key(block_reduce<THREADS>(best, maximum{}));
        if (thread_index() == 0 && step >= chunk.first_own)
            stage.best_carriers[step] = best_carrier;
    }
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

// The oscillator follows the decided carrier with a dead band, and its phase is continuous. Neither
// ever forgets, so one warp takes all the steps in order.
struct oscillator_recurrence : afc_stage {
    struct input {
        float carrier_bit_rates;
        bool is_first;
    };
    using state = afc_setting;
    using output = state;
    static constexpr int64_t CHUNK_ITEMS = ENDLESS_CHUNK;

    __device__ range items() const
    {
        return decided;
    }

    __device__ input fetch(int64_t step) const
    {
        return {carriers_bit_rates[step], step == 0};
    }

    __device__ output step(state &last, input step) const
    {
        const double cycles =
            last.first_cycles + last.cycles_per_sample * static_cast<double>(step_samples);
        const float bit_rates =
            afc_track(last.offset_bit_rates, step.carrier_bit_rates, step.is_first);
        return last = {bit_rates, cycles - rint(cycles), -bit_rates * bits_per_sample};
    }

    __device__ void publish(int64_t step, const state &setting) const
    {
        settings[step] = setting;
    }
};

// A thread for each sample. A step is a power of two of them, and so a whole number of blocks.
__device__ void mix_down(const afc_stage &stage)
{
    const int64_t sample = stage.decided.first * stage.step_samples + item_index(1);
    const afc_setting setting = stage.settings[sample / stage.step_samples];
    const auto within = static_cast<double>(sample & (stage.step_samples - 1));
    complex_float &value = stage.samples[sample];
    value = value * phasor(setting.first_cycles + within * setting.cycles_per_sample);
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
    transforms.width = made.frame_samples;
    levels.width = 2 * made.bins;
    scores.width = moves.width = made.carriers;
    chunk_metrics.width = 2 * made.carriers;
}

void afc_stage::queue(launch_list &queue) const
{
    queue.run<score_steps, THREADS>(scored.count(), *this);
    queue.run<extend_afc_paths, THREADS>(chunks_for(scored.count(), AFC_CHUNK_STEPS), *this);
    queue.run<decide_steps, THREADS>(blocks_for(decided.count(), THREADS), *this);
    queue_chunks(queue, oscillator_recurrence{*this}, decided.count());
    queue.run<mix_down, THREADS>(blocks_for(decided.count() * step_samples, THREADS), *this);
}
