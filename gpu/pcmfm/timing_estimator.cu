// Measures every tick, with a warp for each segment and half of it for each tick.
#include "gpu/pcmfm/measures.cuh"
#include "gpu/receiver/stages.cuh"

namespace
{

constexpr int WARPS = 4;

__device__ range measured_segments(const struct job &job)
{
    return job.search.decided.times(SEARCH_GROUP_SEGMENTS);
}

__global__ void __launch_bounds__(WARPS *WARP) measure_ticks(THE_JOB)
{
    __shared__ struct segment_samples all_samples[WARPS];
    __shared__ struct references all_references[WARPS];
    const int64_t segment = measured_segments(job).first + item_index(WARP);
    if (segment >= measured_segments(job).end)
        return;
    struct segment_samples &samples = all_samples[warp_index()];
    struct references &references = all_references[warp_index()];
    const struct nominal_segment &nominal = job.nominal.ring[segment];
    const float mod_index = nominal.signal.mod_index;
    const float gain = nominal_gain(&job.nominal, segment);
    const int half = lane_index() / HALF_SEGMENT_BITS;
    tune(job, nominal.signal, references);

    complex_float line = {};
    float best = 0;
    float ripple = 0;
    int ones = 0;
    for (int i = 0; i < comb_teeth(mod_index); i++) {
        const struct comb_tooth tooth = comb_tooth_at(mod_index, i);
        three_bits bits;
        read_segment(job, segment, tooth.delay_samples, samples);
        bits.correlate(samples, references);
        const float fit = gain * across_lanes(bits.fit(references), HALF_SEGMENT_BITS);
        best = fmaxf(best, (fit + from_lane(fit, lane_index() ^ HALF_SEGMENT_BITS)) / 2);
        line += tooth.weight * fit;
        if (i == 0) {
            ripple = ripple_of(samples, 1 / squared(gain));
            ones = __popc(bits.decide(references) >> half * HALF_SEGMENT_BITS & UINT16_MAX);
        }
    }
    line = line * (1 / tick_noise_gain(mod_index));

    const float weight = tick_bend_weight(ripple, mod_index);
    if (weight > 0) {
        complex_lanes around[BEND_SAMPLES];
        read_history<BEND_SAMPLES>(job, segment * SEGMENT_BITS + lane_index(), 0, around);
        line += weight * bends_of(around, 1 / squared(gain));
    }
    if (lane_index() % HALF_SEGMENT_BITS == 0)
        job.clock.ticks[2 * segment + half] =
            tick_of(line, tick_variance(best, ripple, weight), ones, nominal.power);
}

} // namespace

void queue_ticks(job_queue &queue)
{
    queue.run(measure_ticks, queue.job.search.decided.count() * SEARCH_GROUP_SEGMENTS, WARP,
              WARPS * WARP);
}
