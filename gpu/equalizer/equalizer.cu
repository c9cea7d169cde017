// The equalizer. Each block's fit starts from the last one's taps, so one gang takes them in turn.
// The filtering before and after is spread over the device.
#include "gpu/equalizer/cma_passes.cuh"
#include "gpu/receiver/stages.cuh"

extern "C" {
#include "dsp/equalizer/adaptation_core.h"
}

namespace
{

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP;

// Every fourth output of the channel filter.
__global__ void __launch_bounds__(THREADS) make_points(THE_JOB)
{
    const int64_t point = job.equalizer.pointed.first + item_index(1);
    if (point >= job.equalizer.pointed.end)
        return;
    const device_ring<complex_float> &samples = job.resampler.outputs;
    const int64_t middle = point * TAP_SPACING;
    complex_float sum = samples[middle] * job.filter.from_middle[0];
    UNROLLED
    for (int away = 1; away <= FILTER_REACH_SAMPLES; away++)
        sum += (samples[middle - away] + samples[middle + away]) * job.filter.from_middle[away];
    job.equalizer.points[point] = sum;
}

// Fills the fit's input; returns its energy.
__device__ float gather_points(struct thread_group *group, const equalizing_stage &stage,
                               int64_t block)
{
    float energy = 0;
    FOR_SHARE (group, index, CMA_BLOCK_POINTS + PADDED_TAPS) {
        const complex_float point = stage.points[block * CMA_BLOCK_POINTS - MAIN_TAP + index];
        set_point(stage.fit->input, index, point);
        energy += power_of(point);
    }
    return across_block<GROUP_THREADS>(energy);
}

__device__ void copy_correction(struct thread_group *group, struct correction &to,
                                const struct correction &from, bool is_active)
{
    static_assert(int{PADDED_TAPS} == RESPONSE_BINS);
    FOR_SHARE (group, index, PADDED_TAPS) {
        to.taps.re[index] = from.taps.re[index];
        to.taps.im[index] = from.taps.im[index];
        to.power_gains[index] = from.power_gains[index];
    }
    if (group->member == 0)
        to.is_active = is_active;
    thread_group_wait(group);
}

// Only one block runs, so it may have all of a processor's registers.
__global__ void __launch_bounds__(GROUP_THREADS, 1) fit_blocks(THE_JOB)
{
    __shared__ double partial_sums[GROUP_THREADS];
    __shared__ struct correction correction;
    const equalizing_stage &stage = job.equalizer;
    struct thread_group group = block_group(partial_sums);
    struct adaptation adaptation = *stage.adaptation;
    copy_correction(&group, correction, stage.corrections[stage.fitted.first - 1],
                    adaptation.is_active);
    for (int64_t block = stage.fitted.first; block < stage.fitted.end; block++) {
        if (block % stage.design->blocks_per_update == 0 &&
            adaptation_is_due(&adaptation, gather_points(&group, stage, block)))
            adaptation_update(&group, stage.design, stage.fit, &adaptation, &correction);
        copy_correction(&group, stage.corrections[block], correction, adaptation.is_active);
    }
    copy_correction(&group, job.result->correction, correction, adaptation.is_active);
    if (group.member == 0) {
        *stage.adaptation = adaptation;
        job.result->afc_offset_bit_rates =
            steering_of(job, stage.fitted.end * CMA_BLOCK_SEGMENTS - 1);
    }
}

// A warp for each segment, and a thread for each bit.
__global__ void __launch_bounds__(THREADS) equalize_segments(THE_JOB)
{
    constexpr int STRIP_SAMPLES = SEGMENT_SAMPLES + 2 * TAP_REACH_SAMPLES;
    __shared__ complex_float strips[WARPS][STRIP_SAMPLES];
    __shared__ complex_float taps_of_warps[WARPS][TAPS];
    const equalizing_stage &stage = job.equalizer;
    const int64_t segment = stage.equalized.first + item_index(WARP);
    if (segment >= stage.equalized.end)
        return;
    const int64_t first = segment * SEGMENT_SAMPLES;
    const struct tap_interpolation interpolation = tap_interpolation_at(segment);
    const struct correction *from = &stage.corrections[interpolation.from_block];
    const struct correction *to = &stage.corrections[interpolation.to_block];
    if (!from->is_active && !to->is_active) {
        for (int at = lane_index(); at < SEGMENT_SAMPLES; at += WARP)
            stage.outputs[first + at] = job.resampler.outputs[first + at];
        return;
    }

    complex_float *strip = strips[warp_index()];
    complex_float *taps = taps_of_warps[warp_index()];
    for (int at = lane_index(); at < STRIP_SAMPLES; at += WARP)
        strip[at] = job.resampler.outputs[first - TAP_REACH_SAMPLES + at];
    for (int tap = lane_index(); tap < TAPS; tap += WARP)
        taps[tap] = interpolated_tap(from, to, interpolation.share, tap);
    __syncwarp();

    const int own = lane_index() * SAMPLES_PER_BIT;
    complex_float sums[SAMPLES_PER_BIT] = {};
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            add_product(sums[i], taps[tap], strip[own + i + tap * TAP_SPACING]);
    }
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        stage.outputs[first + own + i] = sums[i];
}

} // namespace

void queue_equalizer(job_queue &queue)
{
    const equalizing_stage &stage = queue.job.equalizer;
    queue.run(make_points, stage.pointed.count(), 1, THREADS);
    queue.run(fit_blocks, stage.fitted.count() > 0, GROUP_THREADS, GROUP_THREADS);
    queue.run(equalize_segments, stage.equalized.count(), WARP, THREADS);
}
