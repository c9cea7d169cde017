// Runs a test on a GPU where there is one.
#pragma once

#include "gpu/pcmfm/cuda_detector.h"
#include "tests/support/check.h"

// Returns the index of the GPU to use. A skip frees nothing, so a test calls this before it
// allocates.
static inline int gpu_or_skip(void)
{
    struct cuda_device device;
    struct error error;
    if (!cuda_find_device(0, &device, &error)) {
        print_message("skipped: %s\n", error.text);
        skip();
    }
    return 0;
}
