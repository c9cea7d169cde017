// The stage that equalizes multipath, between the front end and the demodulator.
#pragma once

#include "gpu/cpm/waveform.cuh"

extern "C" {
#include "dsp/equalizer/equalizer_core.h"
}

// What the status shows of the equalizer, as of the last block that was fitted.
struct equalizer_snapshot {
    struct correction correction;
    float afc_offset_bit_rates;
};

struct device_equalizer {
    const equalizer_design *tables;     // null if the channel has no equalizer
    struct filter_taps filter;          // here too, since a kernel's parameter costs no loads
    int tap_spacing, blocks_per_update; // here too, for the host
    baseband input;
    device_ring<complex_float> points, outputs;
    // For each block: what stands, and what its own chunk and the next one's warm-up made of it.
    device_ring<struct block_record> records, speculated, warm_ups;
    bool *is_redoing;           // the blocks since the last chunk began
    struct cma_points *scratch; // for each block of threads
    equalizer_snapshot *snapshot;
    bool is_joining;                   // which step of the fits a launch is for
    range filtered, fitted, equalized; // points, blocks and segments

    void design(const equalizer_settings &settings, device_resources &resources);

    // In a block's length, of which the fit takes CMA_BLOCK_POINTS.
    __host__ __device__ int64_t points_per_block() const
    {
        return CMA_BLOCK_SEGMENTS * SEGMENT_SAMPLES / tap_spacing;
    }

    // Without an equalizer, the output is the input and there is nothing to queue.
    baseband advance(const baseband &from)
    {
        if (!tables)
            return from;
        baseband output = input = from;
        filtered = input.items.lagging(FILTER_REACH_SAMPLES).in_groups_of(tap_spacing);
        fitted = filtered.lagging((PADDED_TAPS - MAIN_TAP) * TAP_SPACING / tap_spacing)
                     .in_groups_of(points_per_block());
        equalized = fitted.times(CMA_BLOCK_SEGMENTS).lagging(CMA_BLOCK_SEGMENTS / 2);
        output.samples = outputs;
        output.items = equalized.times(SEGMENT_SAMPLES);
        return output;
    }

    void lay_out(arena &arena);
    void queue(launch_list &queue) const;
};
