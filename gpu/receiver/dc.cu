// Measures the input's DC and its energy.
#include "gpu/receiver/relay.cuh"
#include "gpu/receiver/samples.cuh"

namespace
{

constexpr int THREADS = 256;
constexpr int PIECES_PER_WARP = 8; // so that few blocks have to add their energy to the result

template <enum iq_format FORMAT> __global__ void __launch_bounds__(THREADS) sum_pieces(THE_JOB)
{
    const dc_stage &dc = job.dc;
    const int64_t first = dc.pieces.first + item_index(WARP) * PIECES_PER_WARP;
    double energy = 0;
    for (int64_t piece = first; piece < first + PIECES_PER_WARP && piece < dc.pieces.end; piece++) {
        const auto start = static_cast<uint32_t>(piece << dc.piece_shift);
        complex_float sum = {};
        float piece_energy = 0;
        for (int at = lane_index(); at < 1 << dc.piece_shift; at += WARP) {
            const complex_float sample =
                raw_sample<FORMAT>(first_resampling(job).source, start + at);
            sum += sample;
            piece_energy += power_of(sample);
        }
        energy += piece_energy;
        sum = across_lanes(sum);
        if (lane_index() == 0)
            dc.piece_sums[piece] = sum;
    }
    energy = across_block<THREADS>(energy);
    if (thread_index() == 0)
        atomicAdd(&job.result->input_energy, energy);
}

struct dc_rule {
    using input = dc_group;
    using state = dc_estimate;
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
        const int pieces = 1 << (job.dc.block_shift - job.dc.piece_shift);
        complex_float sums[DC_GROUP_BLOCKS] = {};
        for (int piece = 0; piece < pieces; piece++)
            for (int block = 0; block < DC_GROUP_BLOCKS; block++)
                sums[block] +=
                    job.dc.piece_sums[(group * DC_GROUP_BLOCKS + block) * pieces + piece];
        return dc_group_of(sums, size_t{1} << job.dc.block_shift);
    }

    __device__ static void step(const struct job &, state &estimate, input group)
    {
        dc_take_group(&estimate, group);
    }

    __device__ static void publish(const struct job &job, int64_t group, const state &estimate)
    {
        first_resampling(job).source.dc[group + 1] =
            job.dc.keeps_dc ? complex_float{} : dc_to_remove(&estimate);
    }
};

} // namespace

void queue_dc_estimate(job_queue &queue)
{
    constexpr void (*kernels[])(job) = FOR_EACH_FORMAT(sum_pieces);
    const job &job = queue.job;
    queue.run(kernels[first_resampling(job).source.format],
              (job.dc.pieces.count() + PIECES_PER_WARP - 1) / PIECES_PER_WARP, WARP, THREADS);
    queue_relay<dc_rule>(queue, job.dc.groups.count());
}
