// Starts a kernel without the <<< >>> syntax, which only nvcc can read.
#pragma once

#include <cuda_runtime.h>

#if defined(__NVCC__) && CUDART_VERSION < 11080
#error "The GPU back end needs CUDA 11.8 or later. 'make CUDA=no' leaves it out."
#endif

template <typename... Parameters, typename... Arguments>
cudaError_t launch_kernel(void (*kernel)(Parameters...), dim3 blocks, unsigned threads,
                          cudaStream_t stream, const Arguments &...arguments)
{
    cudaLaunchConfig_t config = {};
    config.gridDim = blocks;
    config.blockDim = threads;
    config.stream = stream;
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// For a kernel whose blocks wait for each other. It fails unless they all fit on the device.
template <typename Parameter>
cudaError_t launch_cooperative_kernel(void (*kernel)(Parameter), dim3 blocks, unsigned threads,
                                      const Parameter &argument)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = blocks;
    config.blockDim = threads;
    config.attrs = &attribute;
    config.numAttrs = 1;
    return cudaLaunchKernelEx(&config, kernel, argument);
}
