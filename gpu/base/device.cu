// Asks the CUDA runtime for a GPU, and says in plain words why there is none.
#include "gpu/base/device.h"

#include <cstdio>

#include "gpu/base/runtime.cuh"

static bool explain_no_devices(cudaError_t result, struct error *error)
{
    int driver_version = 0;
    cudaDriverGetVersion(&driver_version);
    if (driver_version == 0)
        return error_set(error, "no NVIDIA driver is installed");
    if (result == cudaErrorInsufficientDriver)
        return error_set(error, "the NVIDIA driver is for CUDA %d, and this build needs CUDA %d",
                         driver_version / 1000, CUDART_VERSION / 1000);
    return cuda_check(result, "looking for a GPU", error);
}

const char *cuda_built_for(void)
{
    return PCMFM_CUDA_ARCHS;
}

bool cuda_find_device(int device_index, struct cuda_device *device, struct error *error)
{
    int count = 0;
    const cudaError_t result = cudaGetDeviceCount(&count);
    if (result != cudaSuccess)
        return explain_no_devices(result, error);
    if (device_index < 0 || device_index >= count)
        return error_set(error, "there is no GPU %d: this host has %d, counted from 0",
                         device_index, count);

    cudaDeviceProp properties;
    if (!cuda_check(cudaGetDeviceProperties(&properties, device_index), "examining the GPU", error))
        return false;
    snprintf(device->name, sizeof device->name, "%s", properties.name);
    return true;
}

void *cuda_allocate_pinned(size_t bytes, int device_index, struct error *error)
{
    void *memory = nullptr;
    // Without the first call, the second would take memory on GPU 0 for a context.
    if (cuda_select(device_index, error))
        cuda_check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "pinning host memory",
                   error);
    return memory;
}

void cuda_free_pinned(void *memory)
{
    cudaFreeHost(memory);
}

bool cuda_pin(void *memory, size_t bytes, int device_index)
{
    return cudaSetDevice(device_index) == cudaSuccess &&
           cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess;
}

void cuda_unpin(void *memory)
{
    cudaHostUnregister(memory);
}
