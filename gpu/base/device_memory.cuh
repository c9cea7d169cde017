// Device memory that frees itself.
#pragma once

#include <vector>

#include "gpu/base/cuda_check.cuh"

// Owns allocations, and keeps the first failure. After one, it gives null pointers.
class device_memory
{
  public:
    device_memory() = default;
    device_memory(const device_memory &) = delete;
    device_memory &operator=(const device_memory &) = delete;

    ~device_memory()
    {
        for (void *allocation : allocations_)
            cudaFree(allocation);
    }

    // A copy of the host's items, or else zeros.
    template <typename T> T *allocate(size_t count, const T *from_host = nullptr)
    {
        void *memory = nullptr;
        const size_t bytes = count * sizeof(T);
        if (result_ != cudaSuccess || (result_ = cudaMalloc(&memory, bytes)) != cudaSuccess)
            return nullptr;
        allocations_.push_back(memory);
        result_ = from_host ? cudaMemcpy(memory, from_host, bytes, cudaMemcpyHostToDevice)
                            : cudaMemset(memory, 0, bytes);
        // Either may return before the device is done, and other streams do not wait for them.
        result_ = result_ == cudaSuccess ? cudaStreamSynchronize(nullptr) : result_;
        return static_cast<T *>(memory);
    }

    bool check(struct error *error) const
    {
        return cuda_check(result_, "allocating GPU memory", error);
    }

  private:
    std::vector<void *> allocations_;
    cudaError_t result_ = cudaSuccess;
};
