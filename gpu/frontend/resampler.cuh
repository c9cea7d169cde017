// The stage that converts the samples, removes their DC, mixes them down and resamples them.
#pragma once

#include "gpu/frontend/samples.cuh"

extern "C" {
#include "dsp/frontend/resampler.h"
}

struct resampler_stage {
    sample_source source;
    uint64_t nco_step; // in units of 2^-64 cycles a sample
    uint64_t step;     // inputs for each output, in units of 2^-32
    int reach;         // the inputs either side of an output that count towards it
    unsigned phases;   // of the filter, between two inputs
    int lane_shift;    // log2 of the lanes that share an output
    // Against bank conflicts, output n reads from tap (n >> skew_shift & skew_mask) of its lane on.
    unsigned skew_shift, skew_mask;
    // Taps are fetched in fours, or quads: a point of the filter, and the next three of its lane.
    const float4 *taps;
    int lane_quads, tile_quads; // that a lane takes for an output: in all, and from one tile
    int block_outputs;
    device_ring<complex_float> outputs; // laid out by the front end, which knows their reader
    range items;                        // outputs

    bool design(struct rate_change change, device_resources &resources, struct error *error);

    // An output is made once all the inputs within its reach are there.
    range advance(range inputs)
    {
        const auto outputs_from = [&](unsigned __int128 usable) {
            return static_cast<int64_t>(((usable << 32) + step - 1) / step);
        };
        const range usable = inputs.lagging(reach);
        return items = {outputs_from(usable.first), outputs_from(usable.end)};
    }

    void queue(launch_list &queue) const;

    // The most inputs before its reach that an output reads.
    __host__ __device__ int lead() const
    {
        return static_cast<int>(skew_mask << lane_shift);
    }

    double ratio() const
    {
        return static_cast<double>(step) * 0x1p-32;
    }
};
