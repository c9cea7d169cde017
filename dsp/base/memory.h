// Allocation for objects that SIMD kernels read.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "dsp/base/error.h"

#define CACHE_LINE_BYTES 64

// Zeroed, and on a cache line: a vector that straddles two takes twice as long to load.
static inline void *allocate_aligned(size_t bytes, struct error *error)
{
    const size_t lines = (bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES;
    void *memory = aligned_alloc(CACHE_LINE_BYTES, lines * CACHE_LINE_BYTES);
    if (!memory) {
        error_set(error, "out of memory");
        return NULL;
    }
    return memset(memory, 0, bytes);
}
