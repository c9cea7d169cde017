// The stage that estimates the radio's DC, and measures the input's energy. The resampler subtracts
// the estimate as it reads the samples.
#pragma once

#include "gpu/base/chunks.cuh"
#include "gpu/frontend/samples.cuh"

extern "C" {
#include "dsp/frontend/dc_remover_core.h"
#include "dsp/frontend/settings.h"
}

// The warm-up is twice the estimate's memory.
constexpr int64_t DC_CHUNK_GROUPS = 512 / WARM_UP_CHUNKS;

// Samples are first summed in short *pieces*. A warp at most takes one, with 32 samples a lane.
constexpr int LONGEST_PIECE_SHIFT = 10;

struct dc_stage {
    sample_source source; // the input; this stage fills in its `dc`
    bool keeps_dc, trusts_mean, has_notch;
    int block_shift, piece_shift; // log2 of their samples; a point is one piece or several
    device_ring<complex_float> piece_sums;
    device_ring<dc_group> measured;
    device_ring<dc_estimate> chunk_states;
    range pieces, groups;
    double *energy; // of the pieces since the channel last took it

    void design(const front_end_settings &settings);

    void advance(range samples, const sample_source &input)
    {
        source = {input.ring, input.mask, input.format,   source.swap_iq,
                  input.end,  source.dc,  source.dc_shift};
        samples = {std::min(samples.first, input.end), std::min(samples.end, input.end)};
        pieces = samples.in_groups_of(int64_t{1} << piece_shift);
        groups = samples.in_groups_of(int64_t{1} << source.dc_shift);
    }

    // The estimate is read up to `look_back_samples` before a job's own.
    void lay_out(arena &arena, int64_t look_back_samples)
    {
        constexpr int SPARE_GROUPS = 4; // for those that a job's ends cut
        const int64_t kept = groups.count() + (look_back_samples >> source.dc_shift) + SPARE_GROUPS;
        arena.take(piece_sums, kept << (source.dc_shift - piece_shift));
        arena.take(measured, kept);
        arena.take(chunk_states, chunks_for(kept, DC_CHUNK_GROUPS));
        arena.take(source.dc, kept);
        energy = arena.take<double>(1);
    }

    void queue(launch_list &queue) const;
};
