// Times work on the device.
#pragma once

#include <algorithm>
#include <vector>

#include "gpu/base/cuda_check.cuh"

extern "C" {
#include "dsp/pcmfm/detector.h"
}

// Owns what a measurement needs on the device, and keeps the first failure.
class Bench
{
  public:
    explicit Bench(struct error *error) : error_(error)
    {
    }

    ~Bench()
    {
        std::for_each(memory_.begin(), memory_.end(), cudaFree);
        std::for_each(events_.begin(), events_.end(), cudaEventDestroy);
    }

    bool check(cudaError_t result)
    {
        return ok_ = ok_ && cuda_check(result, "benchmarking", error_);
    }

    template <typename T> T *upload(const T *host, size_t count)
    {
        T *device = nullptr;
        if (check(cudaMalloc(&device, count * sizeof(T))))
            check(cudaMemcpy(device, host, count * sizeof(T), cudaMemcpyDefault));
        memory_.push_back(device);
        return device;
    }

    detector_slot upload(detector_slot block, size_t segments)
    {
        return {upload(block.samples, segments + DETECTOR_CONTEXT_SEGMENTS),
                upload(block.params, segments + DETECTOR_CONTEXT_SEGMENTS),
                upload(block.soft, segments * SEGMENT_BITS)};
    }

    const cudaEvent_t *make_events(size_t count)
    {
        events_.resize(count);
        for (cudaEvent_t &event : events_)
            check(cudaEventCreate(&event));
        return events_.data();
    }

    double seconds_between(cudaEvent_t start, cudaEvent_t end)
    {
        float milliseconds = 0;
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&milliseconds, start, end));
        return milliseconds / 1e3;
    }

    template <typename Launch> double median_seconds(Launch launch)
    {
        constexpr int RUNS = 11;
        const cudaEvent_t *events = make_events(2);
        double seconds[RUNS] = {};
        check(launch()); // warms up
        for (int run = 0; run < RUNS && ok_; run++) {
            check(cudaEventRecord(events[0]));
            check(launch());
            check(cudaEventRecord(events[1]));
            seconds[run] = seconds_between(events[0], events[1]);
        }
        std::sort(seconds, seconds + RUNS);
        return seconds[RUNS / 2];
    }

    bool download(float *host, const float *device, size_t segments)
    {
        return check(
            cudaMemcpy(host, device, segments * SEGMENT_BITS * sizeof(float), cudaMemcpyDefault));
    }

  private:
    struct error *error_;
    bool ok_ = true;
    std::vector<void *> memory_;
    std::vector<cudaEvent_t> events_;
};
