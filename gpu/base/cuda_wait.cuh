// Waits for a GPU, but not for ever.
#pragma once

#include <chrono>
#include <thread>

#include "gpu/base/cuda_check.cuh"

// A block takes milliseconds, or more if it is equalized, and the GPU may be shared.
#ifndef GPU_PATIENCE_S
#define GPU_PATIENCE_S 5
#endif

// Polls, because the runtime's own waits have no time limit.
static inline bool cuda_wait(cudaEvent_t event, const char *doing, struct error *error)
{
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{GPU_PATIENCE_S};
    for (;;) {
        const bool is_late = std::chrono::steady_clock::now() > deadline;
        const cudaError_t result = cudaEventQuery(event);
        if (result != cudaErrorNotReady)
            return cuda_check(result, doing, error);
        if (is_late)
            return error_set(error, "the GPU has not answered for %d s", GPU_PATIENCE_S);
        std::this_thread::yield();
    }
}
