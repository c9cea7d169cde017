// The interface of a detector's back end, behind which a CPU or a GPU turns blocks of segments into
// soft bits. The methods are in msd_core.h and trellis_core.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dsp/base/error.h"
#include "dsp/cpm/premod.h"
#include "dsp/pcmfm/params.h"

enum {
    DETECTOR_SLOTS = 2,            // the caller fills one while the back end works on the other
    DETECTOR_CONTEXT_SEGMENTS = 2, // a block's first and last segments are read but not decided
};

// A block's memory. The back end owns it, because a GPU needs it pinned.
struct detector_slot {
    struct segment_samples *samples; // room for capacity_segments + DETECTOR_CONTEXT_SEGMENTS
    struct detector_params *params;  // likewise
    // For each bit from samples[1] on: the metric of the best path with that bit 1, less that of
    // the best path with it 0.
    float *soft;
};

struct detector {
    const char *name; // "cpu" or "cuda"
    size_t capacity_segments;
    struct detector_slot slots[DETECTOR_SLOTS];

    // Starts deciding `segments` segments. The slot is the back end's until it has been collected.
    bool (*submit)(struct detector *detector, int slot, size_t segments, struct error *error);
    // Waits, for a bounded time, until the slot's soft bits are there.
    bool (*collect)(struct detector *detector, int slot, struct error *error);
    void (*destroy)(struct detector *detector);
};
