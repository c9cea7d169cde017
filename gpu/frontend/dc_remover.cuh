// The stage that estimates the radio's DC, and measures the input's energy. The resampler subtracts
// the estimate as it reads the samples.
#pragma once

#include "gpu/frontend/samples.cuh"

extern "C" {
#include "dsp/frontend/dc_remover_core.h"
#include "dsp/frontend/settings.h"
}

// A warp at most sums a piece, so its length is limited to 32 samples a lane.
constexpr int LONGEST_PIECE_SHIFT = 10;

struct dc_stage {
    sample_source source; // the raw input; this stage fills in its `dc`
    bool keeps_dc, trusts_mean;
    int block_shift, piece_shift; // log2 of their samples; a point is one piece or several
    device_ring<complex_float> piece_sums;
    device_ring<dc_group> measured;
    device_ring<dc_estimate> chunk_states;
    range pieces, groups;
    double *energy; // of the job's pieces

    void design(const front_end_settings &settings);
    void advance(range samples);
    // The estimate is read up to `look_back_samples` before a job's own.
    void lay_out(arena &arena, int64_t look_back_samples);
    void queue(stream_queue &queue) const;
};
