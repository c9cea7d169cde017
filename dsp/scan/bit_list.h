// As many decided bits as a scan looks at.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/pcm/frame_format.h"

enum {
    BIT_LIST_CAPACITY = 32 * MAX_FRAME_BITS // enough frames to tell a steady bit from chance
};

struct bit_list {
    size_t count;
    uint8_t bits[BIT_LIST_CAPACITY]; // each 0 or 1
    // The lock or the signal was lost just before it, so no distance across that means anything.
    bool follows_gap[BIT_LIST_CAPACITY];
};
