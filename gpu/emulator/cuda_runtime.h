// Stands in for CUDA, so that the kernels can be tested where there is no GPU (make CUDA=emulated).
// Every call is synchronous, and a block's threads take turns on the calling thread. That shows
// what the kernels compute, but nothing of their speed, and few of their races.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the names are CUDA's
#define __CUDACC__ 1
#define __global__
#define __device__
#define __noinline__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __shared__      static thread_local
#define __align__(n)    __attribute__((aligned(n)))
#define CUDART_VERSION  0

struct dim3 {
    unsigned x, y, z;

    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) noexcept : x(x), y(y), z(z)
    {
    }
};

struct alignas(8) float2 {
    float x, y;
};

struct alignas(16) float4 {
    float x, y, z, w;
};

inline thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator
{

void run_grid(dim3 blocks, dim3 threads, const std::function<void()> &kernel);
void wait_for_block();
// Shuffles and votes are built on this. It returns all 32 lanes' values, once each has given its
// own.
const uint64_t *exchange_in_warp(uint64_t value);

} // namespace emulator

inline void __syncthreads()
{
    emulator::wait_for_block();
}

inline void __syncwarp()
{
    emulator::exchange_in_warp(0);
}

template <typename T> T __shfl_sync(unsigned, T value, int lane, int width)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    const unsigned source = (threadIdx.x % 32 & -width) | (lane & (width - 1));
    memcpy(&value, &emulator::exchange_in_warp(bits)[source], sizeof value);
    return value;
}

template <typename T> T __shfl_xor_sync(unsigned lanes, T value, int flipped)
{
    return __shfl_sync(lanes, value, static_cast<int>(threadIdx.x) ^ flipped, 32);
}

inline unsigned __ballot_sync(unsigned, bool vote)
{
    const uint64_t *votes = emulator::exchange_in_warp(vote);
    unsigned all = 0;
    for (int lane = 0; lane < 32; lane++)
        all |= static_cast<unsigned>(votes[lane]) << lane;
    return all;
}

inline unsigned __brev(unsigned bits)
{
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++)
        reversed |= (bits >> bit & 1) << (31 - bit);
    return reversed;
}

#define __popc             __builtin_popcount
#define __clz              __builtin_clz
#define __ffs              __builtin_ffs
#define __float_as_uint(x) __builtin_bit_cast(uint32_t, x)
#define __uint_as_float(x) __builtin_bit_cast(float, x)
#define __float2uint_rn(x) static_cast<unsigned>(llrintf(x))
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

using std::max;
using std::min;

inline void atomicAdd(double *sum, double more)
{
    *sum += more;
}

enum cudaError_t {
    cudaSuccess,
    cudaErrorMemoryAllocation,
    cudaErrorInsufficientDriver,
    cudaErrorNotReady,
    cudaErrorLaunchFailure,
    cudaErrorLaunchOutOfResources,
};

enum {
    cudaMemcpyDefault,
    cudaMemcpyHostToDevice,

    cudaStreamNonBlocking,
    cudaEventDefault,
    cudaEventDisableTiming,
    cudaHostAllocPortable,
    cudaHostRegisterPortable,
    cudaDevAttrMultiProcessorCount,
    cudaLaunchAttributeCooperative,
};

using cudaStream_t = void *;
using cudaEvent_t = std::chrono::steady_clock::time_point *;

struct cudaDeviceProp {
    const char *name = "an emulator";
};

struct cudaLaunchAttribute {
    int id;
    struct {
        int cooperative;
    } val;
};

struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
};

template <typename Kernel, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, Kernel kernel,
                               const Arguments &...arguments)
{
    emulator::run_grid(config->gridDim, config->blockDim, [&] { kernel(arguments...); });
    return cudaSuccess;
}

template <typename T> cudaError_t cudaMalloc(T **memory, size_t bytes)
{
    void *allocation = nullptr;
    const int failure = posix_memalign(&allocation, 256, bytes);
    *memory = static_cast<T *>(allocation);
    return failure ? cudaErrorMemoryAllocation : cudaSuccess;
}

inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int, cudaStream_t = nullptr)
{
    memcpy(to, from, bytes);
    return cudaSuccess;
}

inline cudaError_t cudaMemset(void *to, int byte, size_t bytes, cudaStream_t = nullptr)
{
    memset(to, byte, bytes);
    return cudaSuccess;
}

// There is one device, with one processor, which holds one block.
constexpr auto cudaGetDeviceCount = [](int *count, auto...) {
    *count = 1;
    return cudaSuccess;
};
constexpr auto cudaDeviceGetAttribute = cudaGetDeviceCount;
constexpr auto cudaOccupancyMaxActiveBlocksPerMultiprocessor = cudaGetDeviceCount;

inline const char *cudaGetErrorString(cudaError_t result)
{
    return result == cudaErrorLaunchFailure ? "unspecified launch failure" : "out of memory";
}

// The device fails while there is a file at the path in PCMFM_GPU_FAULT.
inline cudaError_t cudaEventQuery(cudaEvent_t)
{
    const char *path = getenv("PCMFM_GPU_FAULT");
    return path && access(path, F_OK) == 0 ? cudaErrorLaunchFailure : cudaSuccess;
}

#define cudaMallocHost                  cudaMalloc
#define cudaHostAlloc(memory, bytes, _) cudaMalloc(memory, bytes)
#define cudaFree                        free
#define cudaFreeHost                    free
#define cudaMemcpyAsync                 cudaMemcpy
#define cudaMemsetAsync                 cudaMemset

// With nothing left running, these have nothing to do.
constexpr auto cudaSetDevice = [](auto...) { return cudaSuccess; };
constexpr auto cudaDriverGetVersion = cudaSetDevice, cudaGetDeviceProperties = cudaSetDevice;
constexpr auto cudaGetDevice = cudaSetDevice;
constexpr auto cudaHostRegister = cudaSetDevice, cudaHostUnregister = cudaSetDevice;
constexpr auto cudaStreamCreateWithFlags = cudaSetDevice, cudaStreamDestroy = cudaSetDevice;
constexpr auto cudaStreamWaitEvent = cudaSetDevice, cudaStreamSynchronize = cudaSetDevice;

#define cudaEventDestroy free

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    return cudaMalloc(event, sizeof **event);
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t)
{
    *event = std::chrono::steady_clock::now();
    return cudaSuccess;
}

inline cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count();
    return cudaSuccess;
}

// Only so that the linter can read the benchmark, which is never emulated.

cudaError_t cudaEventSynchronize(cudaEvent_t event);
