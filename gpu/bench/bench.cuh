// Times work on the device, by events on the default stream.
#pragma once

#include <algorithm>

#include "gpu/base/runtime.cuh"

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

    template <typename Work> double median_seconds(Work queue_work)
    {
        constexpr int RUNS = 11;
        cudaEvent_t start = create_event(cudaEventDefault);
        cudaEvent_t end = create_event(cudaEventDefault);
        struct error ignored; // finish reports it
        if (!check(&ignored))
            return 0;
        double seconds[RUNS];
        queue_work(); // warms up
        for (double &run : seconds) {
            queue.record(start);
            queue_work();
            queue.record(end);
            run = seconds_between(start, end);
        }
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
