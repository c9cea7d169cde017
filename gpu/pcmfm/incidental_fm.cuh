// The stage between the two passes of carrier recovery. It applies the first pass's estimates, and
// measures the incidental FM that is left, such as vibration causes.
#pragma once

#include "gpu/base/chunks.cuh"
#include "gpu/pcmfm/interpolator.cuh"

#include "dsp/pcmfm/incidental_fm_core.h"

// The warm-up is eight times the memory of the decision to cancel.
constexpr int64_t FM_CHUNK_SEGMENTS = 256 / WARM_UP_CHUNKS;

// The phase that the incidental FM adds across each bit, in cycles.
struct segment_fm {
    float at[SEGMENT_BITS];
};

// Every ring has an entry for each segment or chunk.
struct incidental_fm_stage {
    timed_output timed;
    struct running_sums first_pass;
    device_ring<struct segment_steps> steps; // the first pass writes these too
    device_ring<struct step_autocorrelation> autocorrelations;
    device_ring<struct fm_detector> chunk_states, detectors;
    device_ring<segment_fm> fm;
    // In units of 2^-32 cycles: the phase added within a segment, and since the start.
    device_ring<uint32_t> segment_phases, total_phases;
    int64_t *tile_totals; // scratch for their prefix sum

    void lay_out(arena &arena)
    {
        const int64_t kept = timed.capacity() + HISTORY_SEGMENTS;
        arena.take(steps, kept);
        arena.take(autocorrelations, kept);
        arena.take(chunk_states, chunks_for(kept, FM_CHUNK_SEGMENTS));
        arena.take(detectors, kept);
        arena.take(fm, kept);
        arena.take(segment_phases, kept);
        arena.take(total_phases, kept);
        tile_totals = arena.take<int64_t>(blocks_for(kept, SCAN_THREADS));
    }

    void queue(launch_list &queue) const;

    __device__ range items() const
    {
        return timed.produced->lagging(LAST_PASS_LAG_SEGMENTS);
    }
};
