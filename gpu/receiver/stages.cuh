// The stages of a job, in order. Each queues its kernels and waits for nothing.
#pragma once

#include "gpu/base/launch.cuh"
#include "gpu/receiver/job.cuh"

// Every kernel takes the job in this way, which lets it be read in place.
#define THE_JOB const __grid_constant__ struct job job

// Queues one job's kernels on a stream, and keeps the first failure.
struct job_queue {
    const struct job &job;
    cudaStream_t stream;
    cudaError_t result;

    // Starts enough blocks of `threads` for the items, each of which takes `threads_per_item`.
    void run(void (*kernel)(struct job), int64_t items, int64_t threads_per_item, unsigned threads,
             unsigned rows = 1)
    {
        const auto blocks =
            static_cast<unsigned>((items * threads_per_item + threads - 1) / threads);
        if (blocks > 0 && result == cudaSuccess)
            result = launch_kernel(kernel, dim3(blocks, rows), threads, stream, job);
    }
};

void queue_dc_estimate(job_queue &queue);
void queue_widening(job_queue &queue);
void queue_steering(job_queue &queue);
void queue_resampling(job_queue &queue);
void queue_equalizer(job_queue &queue);
void queue_channel_filter(job_queue &queue);
void queue_coarse_search(job_queue &queue);
void queue_ticks(job_queue &queue);
void queue_clock_fit(job_queue &queue);
void queue_retiming(job_queue &queue);
void queue_first_pass(job_queue &queue);
void queue_steadier(job_queue &queue);
void queue_last_pass(job_queue &queue);
void queue_verdicts(job_queue &queue);
