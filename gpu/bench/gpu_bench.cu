// Times work on the device, by events on the default stream: our detectors, and the yardsticks for
// them and for the solver, which are the direct MSD, the bus, the memory and cuSOLVER's LU.
#include "gpu/bench/gpu_bench.h"

#include <algorithm>
#include <cusolverDn.h>
#include <numeric>

#include "gpu/bench/baseline_kernel.cuh"
#include "gpu/pcmfm/cuda_detector.cuh"

// Owns what a measurement needs on the device, and keeps the first failure.
struct gpu_timer : device_resources {
    stream_queue queue;

    double seconds_between(cudaEvent_t start, cudaEvent_t end)
    {
        float milliseconds = 0;
        if (queue.result == cudaSuccess)
            queue.result = cudaEventSynchronize(end);
        if (queue.result == cudaSuccess)
            queue.result = cudaEventElapsedTime(&milliseconds, start, end);
        return milliseconds / 1e3;
    }

    // The runs are queued back to back, so that the host's time to launch one is not counted.
    template <typename Work> double median_seconds(Work queue_work)
    {
        constexpr int RUNS = 11;
        cudaEvent_t ends[1 + RUNS]; // the first run warms up
        for (cudaEvent_t &end : ends)
            end = create_event(cudaEventDefault);
        for (cudaEvent_t end : ends) {
            queue_work();
            queue.record(end);
        }
        double seconds[RUNS];
        for (int run = 0; run < RUNS; run++)
            seconds[run] = seconds_between(ends[run], ends[run + 1]);
        std::sort(seconds, seconds + RUNS);
        return seconds[RUNS / 2];
    }

    // Waits for all that was queued.
    bool finish(struct error *error) const
    {
        return check(error) && queue.check("benchmarking", error) &&
               cuda_check(cudaStreamSynchronize(nullptr), "benchmarking", error);
    }
};

bool gpu_time_kernel(enum premod premod, struct detector_slot block, size_t segments,
                     double *seconds, struct error *error)
{
    struct reference_phases phases;
    reference_phases_design(&phases, premod);
    gpu_timer timer;
    const struct reference_phases *device_phases = timer.allocate(1, &phases);
    const detector_slot device = {
        timer.allocate(segments + DETECTOR_CONTEXT_SEGMENTS, block.samples),
        timer.allocate(segments + DETECTOR_CONTEXT_SEGMENTS, block.params),
        timer.allocate<float>(segments * SEGMENT_BITS)};
    if (!device.soft) // as after any earlier failure
        return timer.check(error);
    const int window_bits = block.params->window_bits;
    const detector_stage stage = {device_phases, device, static_cast<int>(segments)};
    launch_list kernels;
    *seconds = timer.median_seconds([&] {
        if (window_bits == WINDOW_OF_TRELLIS)
            queue_trellis(kernels, stage);
        else
            queue_msd(kernels, window_bits, stage);
        launch_together(timer.queue, &kernels, 1);
    });
    timer.queue.copy(block.soft, device.soft, segments * SEGMENT_BITS);
    return timer.finish(error);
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
    gpu_timer timer;
    const float2 *references =
        timer.allocate(block.window_bits * block.samples_per_bit << block.window_bits,
                       reinterpret_cast<const float2 *>(block.references));
    const float *samples = timer.allocate((segments + DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS *
                                              2 * block.samples_per_bit,
                                          block.samples);
    auto *soft = timer.allocate<float>(bits);
    *seconds = timer.median_seconds([&] {
        timer.queue.run(kernel, blocks_for(bits, THREADS), THREADS, references, samples, bits,
                        soft);
    });
    timer.queue.copy(block.soft, soft, bits);
    return timer.finish(error);
}

bool gpu_time_upload(const uint8_t *pinned, size_t bytes, double *seconds, struct error *error)
{
    gpu_timer timer;
    uint8_t *device = timer.allocate(bytes, pinned);
    *seconds = timer.median_seconds([&] { timer.queue.copy(device, pinned, bytes); });
    return timer.finish(error);
}

bool gpu_trace_blocks(struct detector *detector, struct block_trace *traces, size_t blocks,
                      struct error *error)
{
    cuda_slot *slots = static_cast<cuda_detector *>(detector)->cuda_slots;
    gpu_timer timer;
    std::vector<cudaEvent_t> events(blocks * SLOT_STAGES);
    for (cudaEvent_t &event : events)
        event = timer.create_event(cudaEventDefault);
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
            return 1e6 * timer.seconds_between(events[0], events[block * SLOT_STAGES + stage]);
        };
        traces[block] = {at(BEFORE_UPLOAD), at(AFTER_UPLOAD), at(AFTER_KERNEL), at(AFTER_DOWNLOAD)};
    }
    return timer.finish(error);
}

bool gpu_measure_bandwidth(double *bytes_per_s, struct error *error)
{
    constexpr size_t COUNT = size_t{1} << 26; // many times any GPU's cache
    std::vector<double> numbers(COUNT);
    std::iota(numbers.begin(), numbers.end(), 0.1);
    gpu_timer timer;
    const double *from = timer.allocate(COUNT, numbers.data());
    double *to = timer.allocate(COUNT, numbers.data());

    const double seconds = timer.median_seconds([&] { timer.queue.copy(to, from, COUNT); });
    *bytes_per_s = 2 * static_cast<double>(COUNT * sizeof(double)) / seconds;
    return timer.finish(error);
}

// cuSOLVER reads columns where we have rows, so it factors A' and then solves with the transpose.
bool gpu_solve_by_lu(const double *matrix, double *b, int n, double *seconds, struct error *error)
{
    cusolverDnHandle_t handle = nullptr;
    if (cusolverDnCreate(&handle) != CUSOLVER_STATUS_SUCCESS)
        return error_set(error, "cuSOLVER did not start");
    const std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> owner(handle,
                                                                                 cusolverDnDestroy);
    gpu_timer timer;
    const size_t elements = static_cast<size_t>(n) * n;
    const double *original = timer.allocate(elements, matrix);
    double *factors = timer.allocate(elements, matrix);
    double *x = timer.allocate(n, b);
    int work_doubles = 0;
    bool worked = cusolverDnDgetrf_bufferSize(handle, n, n, factors, n, &work_doubles) ==
                  CUSOLVER_STATUS_SUCCESS;
    auto *work = timer.allocate<double>(work_doubles);
    int *pivots = timer.allocate<int>(n + 1);
    int *info = pivots + n;
    *seconds = timer.median_seconds([&] {
        timer.queue.copy(factors, original, elements);
        timer.queue.copy(x, b, n);
        worked = worked &&
                 cusolverDnDgetrf(handle, n, n, factors, n, work, pivots, info) ==
                     CUSOLVER_STATUS_SUCCESS &&
                 cusolverDnDgetrs(handle, CUBLAS_OP_T, n, 1, factors, n, pivots, x, n, info) ==
                     CUSOLVER_STATUS_SUCCESS;
    });
    timer.queue.copy(b, x, n);
    return timer.finish(error) && (worked || error_set(error, "cuSOLVER failed"));
}
