// Measures incidental FM, by the method of dsp/pcmfm/incidental_fm_core.h. The last pass of carrier
// recovery then cancels it.
//
// Two things run along the stream. The decision to cancel forgets, so it runs in chunks. The phase
// that has been cancelled so far never forgets, so it is kept as an integer, and is a prefix sum.
#include "gpu/pcmfm/incidental_fm.cuh"

#include "gpu/base/prefix_sum.cuh"

#include "dsp/pcmfm/carrier_recovery_core.h"

namespace
{

constexpr int WARPS = 4;

// A thread for each segment.
__device__ void apply_first_pass(const incidental_fm_stage &stage)
{
    const int64_t index = stage.items().first + item_index(1);
    if (index >= stage.items().end)
        return;

    struct timed_segment &segment = stage.timed.segments.ring[index];
    segment.signal = fine_fit_of(&stage.first_pass, &stage.timed.segments, index).signal;
    stage.autocorrelations[index] = step_autocorrelation_of(&stage.steps[index], &segment);
}

struct detector_recurrence : incidental_fm_stage {
    struct input {
        struct step_autocorrelation autocorrelation;
        float carrier_bit_rates;
        bool begins_interval, level_steps;
    };
    using state = fm_detector;
    using output = state;
    static constexpr int64_t CHUNK_ITEMS = FM_CHUNK_SEGMENTS;

    __device__ input fetch(int64_t index) const
    {
        const struct timed_segment &segment = timed.segments.ring[index];
        return {autocorrelations[index], timed_segment_carrier(&segment),
                segment.interval_start == index,
                timed_segments_level_steps(&timed.segments, index)};
    }

    __device__ output step(state &detector, input segment) const
    {
        fm_detector_update(&detector, &segment.autocorrelation, segment.carrier_bit_rates,
                           segment.begins_interval, segment.level_steps);
        return detector;
    }

    __device__ void publish(int64_t index, const state &detector) const
    {
        detectors[index] = detector;
    }
};

// A warp for each segment. A lane smooths the phase steps around its bit, for which the warp first
// gathers those of the segments either side.
__device__ void measure_incidental_fm(const incidental_fm_stage &stage)
{
    __shared__ complex_float all_steps[WARPS][3 * SEGMENT_BITS];
    const int64_t index = stage.items().first + item_index(WARP);

    if (index >= stage.items().end || !stage.detectors[index].is_active)
        return;
    const struct fm_detector detector = stage.detectors[index];
    struct timed_segment &segment = stage.timed.segments.ring[index];
    complex_float *own = &all_steps[warp_index()][SEGMENT_BITS + lane_index()];
    const float own_bit_rates = stage.steps[index].signal.carrier_cycles_per_bit;
    for (int64_t away = -1; away <= 1; away++) {
        const struct segment_steps &kept = stage.steps[index + away];
        const struct step_corrections corrections =
            step_corrections_of(&kept, own_bit_rates, segment.signal.mod_index);
        own[away * SEGMENT_BITS] = corrected_step(&kept, &corrections, lane_index());
    }
    __syncwarp();
    const float bit_cycles = stage.fm[index].at[lane_index()] =
        incidental_fm_at(&detector, own, own_bit_rates);
    const float cycles = warp_reduce(bit_cycles);
    if (lane_index() > 0)
        return;
    stage.segment_phases[index] = static_cast<uint32_t>(llrintf(cycles * 0x1p32f));
    fm_hold_carrier(&detector, &segment);
}

struct phase_scan : incidental_fm_stage {
    using join = add;

    __device__ int64_t value(int64_t index) const
    {
        return detectors[index].is_active ? segment_phases[index] : 0;
    }

    __device__ uint32_t &result(int64_t index) const
    {
        return total_phases[index];
    }
};

} // namespace

void incidental_fm_stage::queue(launch_list &queue) const
{
    queue.run<apply_first_pass, WARP>(blocks_for(timed.most_segments, WARP), *this);
    queue_chunks(queue, detector_recurrence{*this}, timed.most_segments);
    queue.run<measure_incidental_fm, WARPS * WARP>(blocks_for(timed.most_segments, WARPS), *this);
    queue_prefix_sum(queue, phase_scan{*this}, timed.most_segments);
}
