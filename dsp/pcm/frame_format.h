// The shape of a PCM minor frame. The limits are those of IRIG 106 chapter 4 for class II formats.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    MIN_SYNC_BITS = 16,
    MAX_SYNC_BITS = 33,
    MAX_FRAME_BITS = 16384,
};

struct frame_format {
    uint64_t sync_pattern; // in its lowest sync_bits bits, the first one sent on top
    size_t sync_bits;      // 0 for a stream without frames
    size_t frame_bits;     // the pattern included
};
