// The CUDA back end. Everything is allocated at the start; a block then costs three asynchronous
// copies and a launch or two, and nothing waits for the whole device.
#include "gpu/pcmfm/cuda_detector.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "gpu/base/cuda_wait.cuh"
#include "gpu/pcmfm/cuda_slots.cuh"

namespace
{

// 3.7 MB: a copy this long runs at nearly the bus's full rate.
constexpr size_t CAPACITY_SEGMENTS = 2048;
constexpr size_t SLOT_SEGMENTS = CAPACITY_SEGMENTS + DETECTOR_CONTEXT_SEGMENTS;

cuda_detector *from_base(struct detector *base)
{
    return reinterpret_cast<cuda_detector *>(base);
}

template <typename T>
bool copy(T *to, const T *from, size_t count, cudaStream_t stream, struct error *error)
{
    return cuda_check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream),
                      "copying a block", error);
}

bool trace(const cuda_slot &slot, slot_stage stage, struct error *error)
{
    return !slot.trace ||
           cuda_check(cudaEventRecord(slot.trace[stage], slot.stream), "tracing", error);
}

bool select_device(int device_index, struct error *error)
{
    return cuda_check(cudaSetDevice(device_index), "selecting the GPU", error);
}

// Launches the kernels that the block's plans ask for.
cudaError_t launch(const struct reference_phases *waveform, const detector_params *params,
                   const cuda_slot &slot, size_t segments)
{
    const auto [shortest, longest] = std::minmax_element(
        params + 1, params + 1 + segments, [](const detector_params &a, const detector_params &b) {
            return a.window_bits < b.window_bits;
        });
    cudaError_t result = cudaSuccess;
    if (shortest->window_bits == WINDOW_OF_TRELLIS)
        result = trellis_kernel_launch(waveform, slot.on_device, segments, slot.stream);
    if (longest->window_bits != WINDOW_OF_TRELLIS && result == cudaSuccess)
        result = msd_kernel_launch(longest->window_bits, waveform, slot.on_device, segments,
                                   slot.stream);
    return result;
}

bool submit(struct detector *base, int slot_index, size_t segments, struct error *error)
{
    const cuda_detector *detector = from_base(base);
    const cuda_slot &slot = detector->slots[slot_index];
    const detector_slot &host = base->slots[slot_index];
    const detector_slot &device = slot.on_device;
    const size_t with_context = segments + DETECTOR_CONTEXT_SEGMENTS;

    return select_device(detector->device_index, error) && trace(slot, BEFORE_UPLOAD, error) &&
           copy(device.params, host.params, with_context, slot.stream, error) &&
           copy(device.samples, host.samples, with_context, slot.stream, error) &&
           trace(slot, AFTER_UPLOAD, error) &&
           cuda_check(launch(detector->waveform, host.params, slot, segments),
                      "launching the detector", error) &&
           trace(slot, AFTER_KERNEL, error) &&
           copy(host.soft, device.soft, segments * SEGMENT_BITS, slot.stream, error) &&
           trace(slot, AFTER_DOWNLOAD, error) &&
           cuda_check(cudaEventRecord(slot.done, slot.stream), "marking a block's end", error);
}

bool collect(struct detector *base, int slot_index, struct error *error)
{
    return cuda_wait(from_base(base)->slots[slot_index].done, "detecting", error);
}

void destroy(struct detector *base)
{
    cuda_detector *detector = from_base(base);
    cudaSetDevice(detector->device_index);
    for (int i = 0; i < DETECTOR_SLOTS; i++) {
        const cuda_slot &slot = detector->slots[i];
        if (slot.stream)
            cudaStreamDestroy(slot.stream);
        if (slot.done)
            cudaEventDestroy(slot.done);
        cudaFree(slot.on_device.samples);
        cudaFree(slot.on_device.params);
        cudaFree(slot.on_device.soft);
        cudaFreeHost(base->slots[i].samples);
        cudaFreeHost(base->slots[i].params);
        cudaFreeHost(base->slots[i].soft);
    }
    cudaFree(detector->waveform);
    free(detector);
}

template <typename T> bool allocate_pair(T **host, T **device, size_t count, struct error *error)
{
    if (!cuda_check(cudaMallocHost(host, count * sizeof(T)), "pinning host memory", error))
        return false;
    memset(*host, 0, count * sizeof(T));
    return cuda_check(cudaMalloc(device, count * sizeof(T)), "allocating GPU memory", error);
}

bool create_slot(detector_slot &host, cuda_slot &slot, struct error *error)
{
    detector_slot &device = slot.on_device;
    return cuda_check(cudaStreamCreateWithFlags(&slot.stream, cudaStreamNonBlocking),
                      "creating a stream", error) &&
           cuda_check(cudaEventCreateWithFlags(&slot.done, cudaEventDisableTiming),
                      "creating an event", error) &&
           allocate_pair(&host.samples, &device.samples, SLOT_SEGMENTS, error) &&
           allocate_pair(&host.params, &device.params, SLOT_SEGMENTS, error) &&
           allocate_pair(&host.soft, &device.soft, CAPACITY_SEGMENTS * SEGMENT_BITS, error);
}

// Trial blocks load the kernels, or compile them for a newer GPU, before any sample waits.
bool try_each_kernel(struct detector *base, struct error *error)
{
    for (int window_bits = 0; window_bits <= MSD_MAX_WINDOW_BITS; window_bits++) {
        std::fill_n(base->slots[0].params, 1 + DETECTOR_CONTEXT_SEGMENTS,
                    detector_params{{}, window_bits, 1});
        if (!submit(base, 0, 1, error) || !collect(base, 0, error))
            return false;
    }
    return true;
}

bool prepare(cuda_detector *detector, enum premod premod, struct error *error)
{
    for (int i = 0; i < DETECTOR_SLOTS; i++)
        if (!create_slot(detector->base.slots[i], detector->slots[i], error))
            return false;

    struct reference_phases waveform;
    reference_phases_design(&waveform, premod);
    cudaStream_t stream = detector->slots[0].stream;
    return cuda_check(cudaMalloc(&detector->waveform, sizeof waveform), "allocating GPU memory",
                      error) &&
           copy(detector->waveform, &waveform, 1, stream, error) &&
           try_each_kernel(&detector->base, error);
}

bool explain_no_devices(cudaError_t result, struct error *error)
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

} // namespace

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

struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(device_index, &device, error) || !select_device(device_index, error))
        return nullptr;
    auto *detector = static_cast<cuda_detector *>(calloc(1, sizeof(cuda_detector)));
    if (!detector) {
        error_set(error, "out of memory");
        return nullptr;
    }

    detector->base.name = "cuda";
    detector->base.capacity_segments = CAPACITY_SEGMENTS;
    detector->base.submit = submit;
    detector->base.collect = collect;
    detector->base.destroy = destroy;
    detector->device_index = device_index;
    if (!prepare(detector, premod, error)) {
        destroy(&detector->base);
        return nullptr;
    }
    return &detector->base;
}
