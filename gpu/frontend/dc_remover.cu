// Estimates the input's DC by the method of dsp/frontend/dc_remover_core.h, in three kernels:
//
// 1. sum_pieces reads every raw sample once, and sums short pieces of them.
// 2. measure_groups joins the pieces into points, and takes the moments for Kasa's circle fit.
// 3. The estimate follows those groups in order. It forgets, so it runs in chunks.
#include "gpu/frontend/dc_remover.cuh"

#include "dsp/base/lanes.h"

namespace
{

constexpr int THREADS = 256;
constexpr int SAMPLES_PER_LANE = 4; // of a piece, unless it is longer than a warp's share
constexpr int PIECES_PER_LANE = 8;  // so that few blocks have to add their energy to the result
constexpr int POINTS_PER_LANE = DC_GROUP_POINTS / WARP;
constexpr int LANES_PER_BLOCK = WARP / DC_GROUP_BLOCKS;

__host__ __device__ int lanes_per_piece(const dc_stage &dc)
{
    const int lanes = (1 << dc.piece_shift) / SAMPLES_PER_LANE;
    return lanes < 1 ? 1 : lanes < WARP ? lanes : WARP;
}

__host__ __device__ int pieces_per_warp(const dc_stage &dc)
{
    return PIECES_PER_LANE * WARP / lanes_per_piece(dc);
}

// Neighbouring lanes share a piece, so that their loads coalesce. The energy is only reported, so
// the order of its atomic additions does not matter.
template <enum iq_format FORMAT> __device__ void sum_pieces_of(const dc_stage &dc)
{
    const int lanes = lanes_per_piece(dc);
    const int offset = lane_index() & (lanes - 1);
    int64_t piece = dc.pieces.first + item_index(WARP) * pieces_per_warp(dc) + lane_index() / lanes;
    float energy = 0;
    for (int turn = 0; turn < PIECES_PER_LANE; turn++, piece += WARP / lanes) {
        const auto start = static_cast<uint32_t>(piece << dc.piece_shift);
        const bool is_due = piece < dc.pieces.end;
        complex_float sum = {};
        for (int at = offset; is_due && at < 1 << dc.piece_shift; at += lanes) {
            const complex_float sample = raw_sample<FORMAT>(dc.source, start + at);
            sum += sample;
            energy += power_of(sample);
        }
        sum = warp_reduce(sum, lanes);
        if (is_due && offset == 0)
            dc.piece_sums[piece] = sum;
    }
    const double total = block_reduce<THREADS>(static_cast<double>(energy));
    if (thread_index() == 0)
        atomicAdd(dc.energy, total);
}

__device__ void sum_pieces(const dc_stage &dc)
{
    with_format(dc.source.format, [&](auto format) { sum_pieces_of<format.value>(dc); });
}

// A warp for each group, whose lanes take consecutive points.
__device__ void measure_groups(const dc_stage &dc)
{
    const int64_t index = dc.groups.first + item_index(WARP);
    if (index >= dc.groups.end)
        return;
    const int point_samples = (1 << dc.block_shift) / DC_BLOCK_POINTS;
    const int pieces = point_samples >> dc.piece_shift;
    const int64_t first_piece = (index * WARP + lane_index()) * POINTS_PER_LANE * pieces;
    complex_float points[POINTS_PER_LANE + 1] = {};
    complex_float own_sum = {};
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++) {
        for (int piece = i * pieces; piece < (i + 1) * pieces; piece++)
            points[i] += dc.piece_sums[first_piece + piece];
        own_sum += points[i];
    }
    own_sum = warp_reduce(own_sum, LANES_PER_BLOCK);
    complex_float block_sums[DC_GROUP_BLOCKS];
    UNROLLED
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        block_sums[block] = from_lane(own_sum, block * LANES_PER_BLOCK);
    dc_group group = dc_group_of(block_sums, size_t{1} << dc.block_shift);

    float ac_power = 0;
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++) {
        points[i] = points[i] * (1 / static_cast<float>(point_samples)) - group.mean;
        ac_power += power_of(points[i]) * (1.0f / DC_GROUP_POINTS);
    }
    ac_power = warp_reduce(ac_power);
    points[POINTS_PER_LANE] = from_lane(points[0], lane_index() + 1);
    const float gain = dc_point_gain(ac_power);
    dc_moments own = {};
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++)
        dc_add_point(&own, gain * points[i], gain * points[i + 1]);
    const float block_power = power_of(warp_reduce(own.envelope_v, LANES_PER_BLOCK));
    const dc_moments all = {warp_reduce(own.conj_w_v), warp_reduce(own.w_v),
                            warp_reduce(own.envelope_v), warp_reduce(own.envelope_squared)};
    dc_group_add_fit(&group, ac_power, all, warp_reduce(block_power) / LANES_PER_BLOCK);
    if (lane_index() == 0)
        dc.measured[index] = group;
}

struct dc_recurrence : dc_stage {
    using input = dc_group;
    using state = dc_estimate;
    using output = complex_float;
    static constexpr int64_t CHUNK_ITEMS = DC_CHUNK_GROUPS;

    __device__ range items() const
    {
        return groups;
    }

    __device__ input fetch(int64_t group) const
    {
        return measured[group];
    }

    __device__ output step(state &estimate, input group) const
    {
        dc_take_group(&estimate, &group, trusts_mean, has_notch);
        return estimate.to_remove;
    }

    // Each group's estimate is removed from the next.
    __device__ void publish(int64_t group, output to_remove) const
    {
        source.dc[group + 1] = to_remove;
    }
};

} // namespace

void dc_stage::design(const front_end_settings &settings)
{
    keeps_dc = settings.keeps_dc;
    trusts_mean = settings.trusts_mean_as_dc;
    has_notch = settings.has_notch;
    block_shift = ilogb(static_cast<double>(dc_block_samples(settings.samples_per_bit)));
    piece_shift =
        std::min(block_shift - ilogb(static_cast<double>(DC_BLOCK_POINTS)), LONGEST_PIECE_SHIFT);
    source.swap_iq = settings.swap_iq;
    source.dc_shift = block_shift + ilogb(static_cast<double>(DC_GROUP_BLOCKS));
}

void dc_stage::queue(launch_list &queue) const
{
    constexpr int64_t WARPS = THREADS / WARP;
    queue.run<sum_pieces, THREADS>(blocks_for(pieces.count(), WARPS * pieces_per_warp(*this)),
                                   *this);
    if (keeps_dc)
        return;
    queue.run<measure_groups, THREADS>(blocks_for(groups.count(), WARPS), *this);
    queue_chunks(queue, dc_recurrence{*this}, groups.count());
}
