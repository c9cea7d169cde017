// The host's side of CUDA: its errors, the resources that must be given back, and the work that is
// queued on a stream. Both classes keep the first failure, so a caller checks once after many
// calls.
#pragma once

#include <chrono>
#include <cstring>
#include <cuda_runtime.h>
#include <memory>
#include <thread>
#include <vector>

#include "gpu/base/device.h"

#if defined(__NVCC__) && CUDART_VERSION < 11080
#error "The GPU back end needs CUDA 11.8 or later. 'make CUDA=no' leaves it out."
#endif

// A block takes milliseconds, or more if it is equalized, and the GPU may be shared.
#ifndef GPU_PATIENCE_S
#define GPU_PATIENCE_S 5
#endif

inline bool cuda_check(cudaError_t result, const char *doing, struct error *error)
{
    return result == cudaSuccess ||
           error_set(error, "CUDA failed while %s: %s", doing, cudaGetErrorString(result));
}

// CUDA keeps the choice of GPU for each thread, so every entry point makes it again.
inline bool cuda_select(int device_index, struct error *error)
{
    return cuda_check(cudaSetDevice(device_index), "selecting the GPU", error);
}

// Those of the selected GPU, or 1 if it has failed.
inline int cuda_count_processors()
{
    int device_index = 0;
    int processors = 1;
    if (cudaGetDevice(&device_index) == cudaSuccess)
        cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device_index);
    return processors;
}

// Polls, because the runtime's own waits have no time limit.
inline bool cuda_wait(cudaEvent_t event, const char *doing, struct error *error)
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

// Owns memory, streams and events until it is destroyed. None may be used until `check` has passed.
class device_resources
{
  public:
    // Device memory with a copy of the host's items, or else zeros.
    template <typename T> T *allocate(size_t count, const T *from_host = nullptr)
    {
        T *memory = nullptr;
        const size_t bytes = count * sizeof(T);
        if (!own(cudaMalloc(&memory, bytes), memory, cudaFree, "allocating GPU memory"))
            return nullptr;
        result_ = from_host ? cudaMemcpy(memory, from_host, bytes, cudaMemcpyHostToDevice)
                            : cudaMemset(memory, 0, bytes);
        // Either may return before the device is done, and other streams do not wait for them.
        result_ = result_ == cudaSuccess ? cudaStreamSynchronize(nullptr) : result_;
        return memory;
    }

    // Host memory, of zeros, that the GPU can copy to and from while the host goes on.
    template <typename T> T *allocate_pinned(size_t count)
    {
        T *memory = nullptr;
        if (own(cudaMallocHost(&memory, count * sizeof(T)), memory, cudaFreeHost,
                "pinning host memory"))
            memset(memory, 0, count * sizeof(T));
        return memory;
    }

    cudaStream_t create_stream()
    {
        cudaStream_t stream = nullptr;
        own(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), stream, cudaStreamDestroy,
            "creating a stream");
        return stream;
    }

    cudaEvent_t create_event(unsigned flags = cudaEventDisableTiming)
    {
        cudaEvent_t event = nullptr;
        own(cudaEventCreateWithFlags(&event, flags), event, cudaEventDestroy, "creating an event");
        return event;
    }

    bool check(struct error *error) const
    {
        return cuda_check(result_, doing_, error);
    }

  private:
    // `result` is that of the call which filled in the handle. Returns true if nothing has failed.
    template <typename Handle, typename Release>
    bool own(cudaError_t result, const Handle &handle, Release release, const char *doing)
    {
        if (result == cudaSuccess)
            owned_.emplace_back(handle, release);
        if (result_ == cudaSuccess) {
            result_ = result;
            doing_ = doing;
        }
        return result_ == cudaSuccess;
    }

    std::vector<std::shared_ptr<void>> owned_;
    cudaError_t result_ = cudaSuccess;
    const char *doing_ = nullptr;
};

// What a C caller holds by a Table of functions: a solver, a detector or a receiver.
template <typename Table> struct device_object : Table {
    int device_index;
    device_resources resources;
};

// Makes an Object of that kind on a GPU. `prepare` fills it in, all but its function `destroy`.
template <typename Object, typename Prepare>
Object *create_on_device(int device_index, struct error *error, Prepare prepare)
try {
    struct cuda_device device;
    if (!cuda_find_device(device_index, &device, error) || !cuda_select(device_index, error))
        return nullptr;
    auto object = std::make_unique<Object>();
    object->device_index = device_index;
    if (!prepare(*object))
        return nullptr;
    object->destroy = [](auto *table) {
        const std::unique_ptr<Object> owner(static_cast<Object *>(table));
        cudaSetDevice(owner->device_index);
    };
    return object.release();
} catch (const std::bad_alloc &) {
    error_set(error, "out of memory");
    return nullptr;
}

constexpr int64_t blocks_for(int64_t items, int64_t items_per_block)
{
    return (items + items_per_block - 1) / items_per_block;
}

// Queues work on a stream, and waits for none of it. After a failure it queues nothing more.
struct stream_queue {
    cudaStream_t stream = nullptr;
    cudaError_t result = cudaSuccess;

    // This avoids the <<< >>> syntax, which only nvcc can read. With no blocks it does nothing.
    template <typename... Parameters, typename... Arguments>
    void run(void (*kernel)(Parameters...), dim3 blocks, unsigned threads,
             const Arguments &...arguments)
    {
        const cudaLaunchConfig_t config = {blocks, threads, 0, stream};
        if (blocks.x > 0 && result == cudaSuccess)
            result = cudaLaunchKernelEx(&config, kernel, arguments...);
    }

    template <typename T> void copy(T *to, const T *from, size_t count)
    {
        if (count > 0 && result == cudaSuccess)
            result = cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream);
    }

    template <typename T> void clear(T *items, size_t count)
    {
        if (result == cudaSuccess)
            result = cudaMemsetAsync(items, 0, count * sizeof(T), stream);
    }

    void record(cudaEvent_t event)
    {
        if (result == cudaSuccess)
            result = cudaEventRecord(event, stream);
    }

    // It is the stream that waits, and not the host.
    void wait_for(cudaEvent_t event)
    {
        if (result == cudaSuccess)
            result = cudaStreamWaitEvent(stream, event, 0);
    }

    bool check(const char *doing, struct error *error) const
    {
        return cuda_check(result, doing, error);
    }
};
