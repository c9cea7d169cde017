// Measures every tick, with a warp for each cell and half of it for each tick.
#include "gpu/pcmfm/measures.cuh"
#include "gpu/receiver/stages.cuh"

namespace
{

constexpr int WARPS = 4;

__device__ range measured_cells(const struct job &job)
{
    return job.search.decided.times(SEARCH_GROUP_CELLS);
}

__global__ void __launch_bounds__(WARPS *WARP) measure_ticks(THE_JOB)
{
    __shared__ struct cell_samples all_samples[WARPS];
    __shared__ struct references all_references[WARPS];
    const int64_t cell = measured_cells(job).first + item_index(WARP);
    if (cell >= measured_cells(job).end)
        return;
    struct cell_samples &samples = all_samples[warp_index()];
    struct references &references = all_references[warp_index()];
    const struct nominal_cell &nominal = job.nominal.ring[cell];
    const float mod_index = nominal.tuning.mod_index;
    const float gain = nominal_gain(&job.nominal, cell);
    const int half = lane_index() / HALF_CELL_BITS;
    tune(job, nominal.tuning, references);

    complex_float line = {};
    float best = 0;
    float ripple = 0;
    int ones = 0;
    for (int i = 0; i < comb_teeth(mod_index); i++) {
        const struct comb_tooth tooth = comb_tooth_at(mod_index, i);
        three_bits bits;
        read_cell(job, cell, tooth.delay_samples, samples);
        bits.correlate(samples, references);
        const float fit = gain * across_lanes(bits.fit(references), HALF_CELL_BITS);
        best = fmaxf(best, (fit + from_lane(fit, lane_index() ^ HALF_CELL_BITS)) / 2);
        line += tooth.weight * fit;
        if (i == 0) {
            ripple = ripple_of(samples, 1 / squared(gain));
            ones = __popc(bits.decide(references) >> half * HALF_CELL_BITS & UINT16_MAX);
        }
    }
    line = line * (1 / tick_noise_gain(mod_index));

    const float weight = tick_bend_weight(ripple, mod_index);
    if (weight > 0) {
        complex_lanes around[BEND_SAMPLES];
        read_history<BEND_SAMPLES>(job, cell * CELL_BITS + lane_index(), 0, around);
        line += weight * bends_of(around, 1 / squared(gain));
    }
    if (lane_index() % HALF_CELL_BITS == 0)
        job.clock.ticks[2 * cell + half] =
            tick_of(line, tick_variance(best, ripple, weight), ones, nominal.power);
}

} // namespace

void queue_ticks(job_queue &queue)
{
    queue.run(measure_ticks, queue.job.search.decided.count() * SEARCH_GROUP_CELLS, WARP,
              WARPS * WARP);
}
