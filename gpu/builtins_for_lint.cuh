// What nvcc declares by itself, so that clang-tidy can read CUDA source.
#pragma once
#pragma clang system_header

#include <cuda_runtime.h>
#include <math.h>

#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#define __global__             __attribute__((global))
#define __device__             __attribute__((device))
#define __shared__             __attribute__((shared))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __CUDACC__             1

#include <__clang_cuda_builtin_vars.h>

__device__ int min(int a, int b);
__device__ float fmaf(float a, float b, float c);
__device__ float fmaxf(float a, float b);
__device__ float sqrtf(float x);
__device__ float __shfl_sync(unsigned mask, float value, int lane, int width);
__device__ float fabsf(float x);
__device__ int __popc(unsigned bits);
__device__ float __shfl_xor_sync(unsigned mask, float value, int lane_mask);
__device__ unsigned __ballot_sync(unsigned mask, int predicate);
__device__ void __syncwarp();
extern "C" int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                           cudaStream_t = nullptr);
