// The demodulator's first stage: it applies the channel filter, and keeps the filtered samples for
// the carrier search, the timing estimator and the interpolator to read.
#pragma once

#include "gpu/cpm/waveform.cuh"

extern "C" {
#include "dsp/pcmfm/segments_core.h"
#include "dsp/pcmfm/synchroniser_core.h"
}

struct filtered_history {
    // A row for each sample of a bit, so that a warp's bits lie side by side and its loads
    // coalesce. Each row is a ring.
    complex_float *rows;
    uint32_t width;
    struct nominal_segments nominal; // what is known of each segment

    __device__ complex_float &at(uint32_t row, uint32_t bit) const
    {
        return rows[row * width + (bit & (width - 1))];
    }
};

struct history_stage {
    const struct sync_design *design;
    struct filter_taps filter; // here too, since a kernel's parameter costs no loads
    baseband input;
    filtered_history history;
    range segments; // at the nominal bit rate

    void advance(const baseband &from)
    {
        input = from;
        segments = input.items.lagging(FILTER_REACH_SAMPLES).in_groups_of(SEGMENT_SAMPLES);
    }

    void lay_out(arena &arena)
    {
        const int64_t kept = segments.count() + HISTORY_SEGMENTS;
        history.width = power_of_two_for(kept * SEGMENT_BITS);
        history.rows = arena.take<complex_float>(size_t{SAMPLES_PER_BIT} * history.width);
        arena.take(history.nominal.ring, kept);
    }

    void queue(launch_list &queue) const;
};
