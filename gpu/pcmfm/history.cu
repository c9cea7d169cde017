// Fills the history, as dsp/pcmfm/history.c does: a warp filters each segment and measures its
// power.
#include "gpu/pcmfm/history.cuh"

#include "gpu/frontend/channel_filter.cuh"

namespace
{

constexpr int WARPS = 4;

__device__ void filter_segments(const history_stage &stage)
{
    __shared__ filter_strip strips[WARPS];
    const int64_t segment = stage.segments.first + item_index(WARP);
    if (segment >= stage.segments.end)
        return;
    complex_float sums[SAMPLES_PER_BIT] = {};
    channel_filter_bit(stage.filter, stage.input.samples, segment, strips[warp_index()], sums);

    const auto column = static_cast<uint32_t>(segment * SEGMENT_BITS + lane_index());
    float energy = 0;
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        stage.history.at(i, column) = sums[i];
        energy += power_of(sums[i]);
    }
    energy = warp_reduce(energy);
    if (lane_index() == 0)
        stage.history.nominal.ring[segment] = {energy / SEGMENT_SAMPLES + POWER_FLOOR,
                                               stage.input.afc_offset_bit_rates(segment)};
}

} // namespace

void history_stage::queue(launch_list &queue) const
{
    queue.run<filter_segments, WARPS * WARP>(blocks_for(segments.count(), WARPS), *this);
}
