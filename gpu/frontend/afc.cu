// For a wide search: finds the signal in the band's spectrum, and moves it to near 0 Hz in place.
#include "gpu/base/chunks.cuh"
#include "gpu/base/fft.cuh"

namespace
{

constexpr int THREADS = 128;

// A block for each step.
__global__ void __launch_bounds__(THREADS) score_steps(THE_JOB)
{
    const steering_stage &stage = job.afc_offset;
    const afc_design &design = *stage.design;
    const int64_t step = stage.scored.first + blockIdx.x;
    const int samples = static_cast<int>(design.frame_samples);
    const int bins = static_cast<int>(design.bins);
    complex_float *points = stage.transforms[step];
    float *powers = stage.levels[step];
    float *levels = powers + bins;
    for (int frame = 0; frame < AFC_STEP_FRAMES; frame++) {
        const int64_t start = (step * AFC_STEP_FRAMES + frame) * samples;
        for (int at = thread_index(); at < samples; at += THREADS)
            points[at] = job.widening.outputs[start + at] * stage.window[at];
        transform<THREADS>(points, samples);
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
    const bool has_line = across_block<THREADS>(lines) > 0;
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

// A block for each leg.
__global__ void __launch_bounds__(THREADS) extend_band_paths(THE_JOB)
{
    const steering_stage &stage = job.afc_offset;
    const leg leg = leg_of(stage.scored, BAND_LEG_STEPS);
    if (leg.run.count() <= 0)
        return;
    const int carriers = static_cast<int>(stage.design->carriers);
    const auto merits_before = [&](int64_t step) {
        return stage.leg_merits[leg.index] + step % 2 * carriers;
    };
    for (int at = thread_index(); leg.is_cold && at < carriers; at += THREADS)
        merits_before(leg.run.first)[at] = 0;
    int leader = leg.is_cold ? 0 : stage.leg_leaders[leg.index];
    for (int64_t step = leg.run.first; step < leg.run.end; step++) {
        __syncthreads();
        const float *merits = merits_before(step);
        uint64_t best = 0;
        for (int at = thread_index(); at < carriers; at += THREADS) {
            const afc_transition taken =
                afc_best_transition(merits[at], at > 0 ? merits[at - 1] : -INFINITY,
                                    at + 1 < carriers ? merits[at + 1] : -INFINITY, merits[leader],
                                    stage.scores[step][at]);
            merits_before(step + 1)[at] = taken.metric;
            best = greater{}(best, ranked(taken.metric, at));
            if (step >= leg.first_own)
                stage.moves[step][at] = taken.move;
        }
        leader = place_of(across_block<THREADS>(best, greater{}));
        if (thread_index() == 0 && step >= leg.first_own)
            stage.leaders[step] = leader;
    }
    if (thread_index() == 0)
        stage.leg_leaders[leg.index] = leader;
}

struct band_choices {
    afc_path_point own, after;
};

__device__ band_choices trace_back(const steering_stage &stage, int64_t oldest)
{
    const int64_t newest = oldest + AFC_LAG_STEPS - 1;
    int at = stage.leaders[newest];
    int after = at;
    for (int64_t step = newest; step > oldest; step--) {
        after = at;
        at = afc_predecessor(stage.moves[step][at], at, stage.leaders[step - 1]);
    }
    return {{at, stage.scores[oldest][at]}, {after, stage.scores[oldest + 1][after]}};
}

// A thread for each step.
__global__ void __launch_bounds__(THREADS) decide_steps(THE_JOB)
{
    const steering_stage &stage = job.afc_offset;
    const int64_t step = stage.steered.first + item_index(1);
    if (step >= stage.steered.end)
        return;
    const band_choices choices = trace_back(stage, step);
    const afc_path_point before = step > 0 ? trace_back(stage, step - 1).own : afc_path_point{};
    stage.carriers_bit_rates[step] =
        afc_carrier_bit_rates(stage.design, afc_decide(before, choices.own, choices.after));
}

// The steering's slack remembers without limit.
struct steering_rule {
    struct input {
        float carrier_bit_rates;
        bool is_first;
    };
    using state = steering_state;
    using output = state;
    static constexpr int64_t LEG_ITEMS = ENDLESS_LEG;

    __device__ static range items(const struct job &job)
    {
        return job.afc_offset.steered;
    }

    __device__ static device_ring<state> legs(const struct job &job)
    {
        return job.afc_offset.legs;
    }

    __device__ static input fetch(const struct job &job, int64_t step)
    {
        return {job.afc_offset.carriers_bit_rates[step], step == 0};
    }

    __device__ static output step(const struct job &job, state &last, input step)
    {
        const double cycles =
            last.first_cycles +
            last.cycles_per_sample * static_cast<double>(job.afc_offset.step_samples);
        const float bit_rates = afc_track(last.bit_rates, step.carrier_bit_rates, step.is_first);
        return last = {bit_rates, cycles - rint(cycles),
                       -bit_rates * job.afc_offset.bits_per_sample};
    }

    __device__ static void publish(const struct job &job, int64_t step, const state &afc_offset)
    {
        job.afc_offset.steerings[step] = afc_offset;
    }
};

// Every step is a whole number of blocks.
__global__ void __launch_bounds__(THREADS) mix_down(THE_JOB)
{
    const steering_stage &stage = job.afc_offset;
    const int64_t sample = stage.steered.first * stage.step_samples + item_index(1);
    const steering_state afc_offset = stage.steerings[sample / stage.step_samples];
    const auto within = static_cast<double>(sample & (stage.step_samples - 1));
    complex_float &value = job.widening.outputs[sample];
    value = value * phasor(afc_offset.first_cycles + within * afc_offset.cycles_per_sample);
}

} // namespace

void queue_steering(job_queue &queue)
{
    const steering_stage &stage = queue.job.afc_offset;
    queue.run(score_steps, stage.scored.count(), THREADS, THREADS);
    queue.run(extend_band_paths, legs_for(stage.scored.count(), BAND_LEG_STEPS), THREADS, THREADS);
    queue.run(decide_steps, stage.steered.count(), 1, THREADS);
    queue_relay<steering_rule>(queue, stage.steered.count());
    queue.run(mix_down, stage.steered.count(), stage.step_samples, THREADS);
}
