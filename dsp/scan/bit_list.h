// As many decided bits as a scan looks at.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dsp/pcm/frame_format.h"

enum {
    BIT_LIST_CAPACITY = 32 * MAX_FRAME_BITS // enough frames to tell a steady bit from chance
};

struct bit_list {
    size_t count;
    uint8_t bits[BIT_LIST_CAPACITY]; // each 0 or 1
};
