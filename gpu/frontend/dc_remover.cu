// Measures the input's DC and its energy.
#include "gpu/base/chunks.cuh"
#include "gpu/frontend/samples.cuh"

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

template <enum iq_format FORMAT> __global__ void __launch_bounds__(THREADS) sum_pieces(THE_JOB)
{
    const dc_stage &dc = job.dc;
    const int lanes = lanes_per_piece(dc);
    const int offset = lane_index() & (lanes - 1);
    int64_t piece = dc.pieces.first + item_index(WARP) * pieces_per_warp(dc) + lane_index() / lanes;
    float energy = 0;
    for (int turn = 0; turn < PIECES_PER_LANE; turn++, piece += WARP / lanes) {
        const auto start = static_cast<uint32_t>(piece << dc.piece_shift);
        const bool is_due = piece < dc.pieces.end;
        complex_float sum = {};
        for (int at = offset; is_due && at < 1 << dc.piece_shift; at += lanes) {
            const complex_float sample =
                raw_sample<FORMAT>(first_resampling(job).source, start + at);
            sum += sample;
            energy += power_of(sample);
        }
        sum = across_lanes(sum, lanes);
        if (is_due && offset == 0)
            dc.piece_sums[piece] = sum;
    }
    const double total = across_block<THREADS>(static_cast<double>(energy));
    if (thread_index() == 0)
        atomicAdd(dc.energy, total);
}

// A warp for each group, whose lanes take consecutive points.
__global__ void __launch_bounds__(THREADS) measure_groups(THE_JOB)
{
    const dc_stage &dc = job.dc;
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
    own_sum = across_lanes(own_sum, LANES_PER_BLOCK);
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
    ac_power = across_lanes(ac_power);
    points[POINTS_PER_LANE] = from_lane(points[0], lane_index() + 1);
    const float gain = dc_point_gain(ac_power);
    dc_moments own = {};
    UNROLLED
    for (int i = 0; i < POINTS_PER_LANE; i++)
        dc_add_point(&own, gain * points[i], gain * points[i + 1]);
    const float block_power = power_of(across_lanes(own.envelope_v, LANES_PER_BLOCK));
    const dc_moments all = {across_lanes(own.conj_w_v), across_lanes(own.w_v),
                            across_lanes(own.envelope_v), across_lanes(own.envelope_squared)};
    dc_group_add_fit(&group, ac_power, all, across_lanes(block_power) / LANES_PER_BLOCK);
    if (lane_index() == 0)
        dc.measured[index] = group;
}

struct dc_rule {
    using input = dc_group;
    using state = dc_estimate;
    using output = complex_float;
    static constexpr int64_t LEG_ITEMS = DC_LEG_GROUPS;

    __device__ static range items(const struct job &job)
    {
        return job.dc.groups;
    }

    __device__ static device_ring<state> legs(const struct job &job)
    {
        return job.dc.legs;
    }

    __device__ static input fetch(const struct job &job, int64_t group)
    {
        return job.dc.measured[group];
    }

    __device__ static output step(const struct job &job, state &estimate, input group)
    {
        dc_take_group(&estimate, &group, job.dc.trusts_mean);
        return estimate.to_remove;
    }

    __device__ static void publish(const struct job &job, int64_t group, output to_remove)
    {
        first_resampling(job).source.dc[group + 1] = to_remove;
    }
};

} // namespace

void queue_dc_estimate(job_queue &queue)
{
    constexpr void (*kernels[])(job) = FOR_EACH_FORMAT(sum_pieces);
    const dc_stage &dc = queue.job.dc;
    queue.run(kernels[first_resampling(queue.job).source.format],
              (dc.pieces.count() + pieces_per_warp(dc) - 1) / pieces_per_warp(dc), WARP, THREADS);
    if (dc.keeps_dc)
        return;
    queue.run(measure_groups, dc.groups.count(), WARP, THREADS);
    queue_relay<dc_rule>(queue, dc.groups.count());
}
