// Device memory that frees itself, and rings laid out within it.
#pragma once

#include <vector>

#include "gpu/cuda_check.cuh"
#include "gpu/receiver/job.cuh"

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

constexpr uint32_t power_of_two_for(int64_t items)
{
    uint32_t length = 1;
    while (length < items)
        length *= 2;
    return length;
}

// Hands out consecutive parts of one allocation. With no memory, it only adds up their sizes.
struct arena {
    char *memory;
    size_t bytes;

    template <typename T> T *take(size_t count)
    {
        constexpr size_t ALIGNMENT = 256;
        const size_t start = bytes;
        bytes += (count * sizeof(T) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        return memory ? reinterpret_cast<T *>(memory + start) : nullptr;
    }

    template <typename T> void take(device_ring<T> &ring, int64_t items)
    {
        const uint32_t length = power_of_two_for(items);
        ring = {take<T>(length), length - 1};
    }

    template <typename T> void take(device_table<T> &table, int64_t rows, size_t width)
    {
        const uint32_t length = power_of_two_for(rows);
        table = {take<T>(length * width), length - 1, static_cast<uint32_t>(width)};
    }
};
