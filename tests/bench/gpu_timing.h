// Times a CUDA kernel on the whole of a known signal, and checks its error rate.
#pragma once

#include "tests/bench/known_signal.h"

enum {
    GPU_TIMED_SAMPLES = SEGMENT_SAMPLES << 17 // 235 MB, several times any GPU's cache
};

// The timing is the caller's to free, even after a failure.
bool time_our_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                     struct error *error);
bool time_papers_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                        struct error *error);
