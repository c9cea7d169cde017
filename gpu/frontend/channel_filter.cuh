// The channel filter of dsp/frontend/channel_filter.c, for a demodulator's first kernel to call.
//
// A warp filters a segment, and each lane makes the 7 samples of one bit. It loads each input once
// and adds it to all 7 sums, which stay in registers.
#pragma once

#include "gpu/base/reduction.cuh"

#include "dsp/base/lanes.h"

extern "C" {
#include "dsp/frontend/channel_filter.h"
}

// A warp's shared memory.
using filter_strip = complex_float[FILTER_REACH_SAMPLES + SEGMENT_SAMPLES + FILTER_REACH_SAMPLES];

// Adds the lane's bit to `sums`. Taps that are in a kernel's parameter cost no loads.
__device__ inline void channel_filter_bit(const struct filter_taps &filter,
                                          device_ring<complex_float> inputs, int64_t segment,
                                          filter_strip &strip, complex_float sums[SAMPLES_PER_BIT])
{
    constexpr int REACH = FILTER_REACH_SAMPLES;
    for (int at = lane_index(); at < REACH + SEGMENT_SAMPLES + REACH; at += WARP)
        strip[at] = inputs[segment * SEGMENT_SAMPLES - REACH + at];
    __syncwarp();

    // Bits are an odd number of samples apart, so these loads have no bank conflicts.
    const complex_float *own = &strip[REACH + lane_index() * SAMPLES_PER_BIT];
    UNROLLED
    for (int from = -REACH; from < SAMPLES_PER_BIT + REACH; from++) {
        const complex_float input = own[from];
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            const int away = from < i ? i - from : from - i;
            if (away <= REACH)
                sums[i] += input * filter.from_middle[away];
        }
    }
}
