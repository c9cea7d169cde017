#include "gpu/bench/gpu_bench.h"

#include "gpu/base/launch.cuh"
#include "gpu/bench/baseline_kernel.cuh"
#include "gpu/bench/bench.cuh"
#include "gpu/pcmfm/cuda_slots.cuh"

bool gpu_time_kernel(enum premod premod, struct detector_slot block, size_t segments,
                     double *seconds, struct error *error)
{
    struct reference_phases waveform;
    reference_phases_design(&waveform, premod);
    Bench bench(error);
    const struct reference_phases *device_waveform = bench.upload(&waveform, 1);
    const detector_slot device = bench.upload(block, segments);
    const int window_bits = block.params->window_bits;
    *seconds = bench.median_seconds([&] {
        return window_bits == WINDOW_OF_TRELLIS
                   ? trellis_kernel_launch(device_waveform, device, segments, nullptr)
                   : msd_kernel_launch(window_bits, device_waveform, device, segments, nullptr);
    });
    return bench.download(block.soft, device.soft, segments);
}

bool gpu_time_baseline(struct baseline_block block, size_t segments, double *seconds,
                       struct error *error)
{
    constexpr decltype(&detect_directly<3>) kernels[2][BASELINE_MAX_WINDOW_BITS / 2] = {
        {detect_directly<3>, detect_directly<5>, detect_directly<7>, detect_directly<9>},
        {detect_directly_oversampled<3>, detect_directly_oversampled<5>,
         detect_directly_oversampled<7>, detect_directly_oversampled<9>}};
    constexpr unsigned THREADS = 128;
    const auto kernel =
        kernels[block.samples_per_bit == PAPER_SAMPLES_PER_BIT ? 1 : 0][block.window_bits / 2 - 1];
    const unsigned bits = segments * SEGMENT_BITS;
    Bench bench(error);
    const float2 *references =
        bench.upload(reinterpret_cast<const float2 *>(block.references),
                     block.window_bits * block.samples_per_bit << block.window_bits);
    const float *samples =
        bench.upload(block.samples, (segments + DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS * 2 *
                                        block.samples_per_bit);
    float *soft = bench.upload(block.soft, bits);
    *seconds = bench.median_seconds([&] {
        return launch_kernel(kernel, (bits + THREADS - 1) / THREADS, THREADS, nullptr, references,
                             samples, bits, soft);
    });
    return bench.download(block.soft, soft, segments);
}

bool gpu_time_upload(const uint8_t *pinned, size_t bytes, double *seconds, struct error *error)
{
    Bench bench(error);
    uint8_t *device = bench.upload(pinned, bytes);
    *seconds = bench.median_seconds(
        [&] { return cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice); });
    return bench.check(cudaSuccess);
}

bool gpu_trace_blocks(struct detector *detector, struct block_trace *traces, size_t blocks,
                      struct error *error)
{
    cuda_slot *slots = reinterpret_cast<cuda_detector *>(detector)->slots;
    Bench bench(error);
    const cudaEvent_t *events = bench.make_events(blocks * SLOT_STAGES);
    for (size_t block = 0; block < blocks; block++) {
        const int slot = static_cast<int>(block % DETECTOR_SLOTS);
        slots[slot].trace = &events[block * SLOT_STAGES];
        const bool ok = detector->submit(detector, slot, detector->capacity_segments, error) &&
                        detector->collect(detector, (slot + 1) % DETECTOR_SLOTS, error);
        slots[slot].trace = nullptr;
        if (!ok)
            return false;
    }
    for (size_t block = 0; block < blocks; block++) {
        const auto at = [&](slot_stage stage) {
            return 1e6 * bench.seconds_between(events[0], events[block * SLOT_STAGES + stage]);
        };
        traces[block] = {at(BEFORE_UPLOAD), at(AFTER_UPLOAD), at(AFTER_KERNEL), at(AFTER_DOWNLOAD)};
    }
    return bench.check(cudaSuccess);
}
