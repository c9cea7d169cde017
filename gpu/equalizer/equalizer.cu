// The blind equalizer: least-squares CMA, from dsp/equalizer/cma_core.h, under the control of
// adaptation_core.h.
//
// Each block's fit starts from the last one's taps, so the fits cannot run side by side. One block
// of threads takes them in turn, and shares out every loop within a fit. The filtering before and
// after has no such order, and is spread over the whole device.
#include "gpu/equalizer/equalizer.cuh"

#include "gpu/equalizer/cma_passes.cuh"

#include "dsp/equalizer/adaptation_core.h"

namespace
{

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP;

// The fit sees every fourth or second output of the channel filter. A thread makes each of those
// points.
__device__ void make_points(const device_equalizer &stage)
{
    const int64_t point = stage.filtered.first + item_index(1);
    if (point >= stage.filtered.end)
        return;
    const device_ring<complex_float> &samples = stage.input.samples;
    const int64_t middle = point * stage.tap_spacing;
    complex_float sum = samples[middle] * stage.filter.from_middle[0];
    UNROLLED
    for (int away = 1; away <= FILTER_REACH_SAMPLES; away++)
        sum += (samples[middle - away] + samples[middle + away]) * stage.filter.from_middle[away];
    stage.points[point] = sum;
}

// Fills the fit's input; returns its energy.
__device__ float gather_points(struct thread_group *group, const device_equalizer &stage,
                               int64_t block)
{
    const int64_t first = block * stage.points_per_block() +
                          first_point_sample(stage.tap_spacing) / stage.tap_spacing;
    float energy = 0;
    FOR_SHARE (group, index, CMA_BLOCK_POINTS + PADDED_TAPS) {
        const complex_float point = stage.points[first + index];
        set_point(stage.workspace->input, index, point);
        energy += power_of(point);
    }
    return block_reduce<GROUP_THREADS>(energy);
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
__device__ void fit_blocks(const device_equalizer &stage)
{
    __shared__ double partial_sums[GROUP_THREADS];
    __shared__ struct correction correction;

    struct thread_group group = block_group(partial_sums);
    struct adaptation adaptation = *stage.adaptation;
    copy_correction(&group, correction, stage.corrections[stage.fitted.first - 1],
                    adaptation.is_active);
    for (int64_t block = stage.fitted.first; block < stage.fitted.end; block++) {
        if (block % stage.tables->blocks_per_update == 0 &&
            adaptation_is_due(&adaptation, gather_points(&group, stage, block)))
            adaptation_update(&group, stage.tables, stage.workspace, &adaptation, &correction);
        copy_correction(&group, stage.corrections[block], correction, adaptation.is_active);
    }
    copy_correction(&group, stage.snapshot->correction, correction, adaptation.is_active);
    if (group.member == 0) {
        *stage.adaptation = adaptation;
        stage.snapshot->afc_offset_bit_rates =
            stage.input.afc_offset_bit_rates(stage.fitted.end * CMA_BLOCK_SEGMENTS - 1);
    }
}

// Filters the 7 samples from `middle` on. With the spacing a constant, each input is loaded once.
template <int SPACING>
__device__ void filter_bit(const complex_float *taps, const complex_float *middle,
                           complex_float (&sums)[SAMPLES_PER_BIT])
{
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            add_product(sums[i], taps[tap], middle[i + (tap - MAIN_TAP) * SPACING]);
    }
}

// Applies the taps, interpolated between those of the blocks either side. A warp takes each
// segment, and a lane the 7 samples of one bit.
__device__ void equalize_segments(const device_equalizer &stage)
{
    constexpr int STRIP_SAMPLES = SEGMENT_SAMPLES + 2 * TAP_REACH_SAMPLES;
    __shared__ complex_float strips[WARPS][STRIP_SAMPLES];
    __shared__ complex_float taps_of_warps[WARPS][TAPS];

    const int64_t segment = stage.equalized.first + item_index(WARP);
    if (segment >= stage.equalized.end)
        return;
    const int64_t first = segment * SEGMENT_SAMPLES;
    const struct tap_interpolation interpolation = tap_interpolation_at(segment);
    const struct correction *from = &stage.corrections[interpolation.from_block];
    const struct correction *to = &stage.corrections[interpolation.to_block];
    if (!from->is_active && !to->is_active) {
        for (int at = lane_index(); at < SEGMENT_SAMPLES; at += WARP)
            stage.outputs[first + at] = stage.input.samples[first + at];
        return;
    }

    complex_float *strip = strips[warp_index()];
    complex_float *taps = taps_of_warps[warp_index()];
    for (int at = lane_index(); at < STRIP_SAMPLES; at += WARP)
        strip[at] = stage.input.samples[first - TAP_REACH_SAMPLES + at];
    for (int tap = lane_index(); tap < TAPS; tap += WARP)
        taps[tap] = interpolated_tap(from, to, interpolation.share, tap);
    __syncwarp();

    const int own = lane_index() * SAMPLES_PER_BIT;
    complex_float sums[SAMPLES_PER_BIT] = {};
    if (stage.tap_spacing == TAP_SPACING)
        filter_bit<TAP_SPACING>(taps, &strip[TAP_REACH_SAMPLES + own], sums);
    else
        filter_bit<WIDE_TAP_SPACING>(taps, &strip[TAP_REACH_SAMPLES + own], sums);
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        stage.outputs[first + own + i] = sums[i];
}

} // namespace

void device_equalizer::design(const equalizer_settings &settings, device_resources &resources)
{
    const auto made = std::make_unique<equalizer_design>();
    equalizer_design_make(made.get(), &settings);
    tables = resources.allocate(1, made.get());
    filter = made->filter;
    tap_spacing = made->tap_spacing;
    workspace = resources.allocate<struct cma_workspace>(1);
    snapshot = resources.allocate<equalizer_snapshot>(1);
}

void device_equalizer::lay_out(arena &arena)
{
    if (!tables)
        return;
    // The taps are interpolated from the block before, and a filter reads the segments either side.
    arena.take(points, filtered.count() + points_per_block() + int64_t{2} * PADDED_TAPS);
    arena.take(corrections, fitted.count() + 2);
    arena.take(outputs, (equalized.count() + 2) * SEGMENT_SAMPLES);
    adaptation = arena.take<struct adaptation>(1);
}

void device_equalizer::queue(launch_list &queue) const
{
    queue.run<make_points, THREADS>(blocks_for(filtered.count(), THREADS), *this);
    queue.run<fit_blocks, GROUP_THREADS, 1>(fitted.count() > 0, *this);
    queue.run<equalize_segments, THREADS>(blocks_for(equalized.count(), WARPS), *this);
}
