// Turns the CUDA runtime's results into the project's errors.
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "dsp/base/error.h"
}

static inline bool cuda_check(cudaError_t result, const char *doing, struct error *error)
{
    return result == cudaSuccess ||
           error_set(error, "CUDA failed while %s: %s", doing, cudaGetErrorString(result));
}
