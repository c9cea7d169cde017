// Waits for a GPU, but not for ever.
#pragma once

#include <chrono>
#include <thread>

#include "gpu/cuda_check.cuh"

// Polls, because the runtime's own waits have no time limit.
static inline bool cuda_wait(cudaEvent_t event, const char *doing, struct error *error)
{
    // A block takes milliseconds, or more if it is equalized, and the GPU may be shared.
    constexpr std::chrono::seconds PATIENCE{5};
    const auto deadline = std::chrono::steady_clock::now() + PATIENCE;
    for (;;) {
        const bool is_late = std::chrono::steady_clock::now() > deadline;
        const cudaError_t result = cudaEventQuery(event);
        if (result != cudaErrorNotReady)
            return cuda_check(result, doing, error);
        if (is_late)
            return error_set(error, "the GPU has not answered for %d s",
                             static_cast<int>(PATIENCE.count()));
        std::this_thread::yield();
    }
}
