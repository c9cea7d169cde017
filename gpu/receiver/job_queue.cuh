// The jobs in flight. A job takes some or all of a receiver's channels through one block of input.
#pragma once

#include <list>

#include "gpu/receiver/channel.cuh"

// What all of a receiver's channels read.
struct shared_input {
    sample_source uploaded; // its end counts from the start, or the last loss or retuning
    std::list<channelizer_stage> channelizers;
};

// Some of a receiver's channels.
struct channel_span {
    device_channel *const *first;
    size_t count;

    device_channel *const *begin() const
    {
        return first;
    }

    device_channel *const *end() const
    {
        return first + count;
    }
};

class job_queue
{
  public:
    void prepare(size_t most_channels, device_resources &resources);

    // Starts a job, once all that is queued on `before` is done. It first delivers the oldest, if
    // no slot is free. The jobs in flight must all have the same channels.
    bool start(channel_span channels, job_kind kind, shared_input &input, stream_queue &before,
               struct error *error);

    // Delivers the oldest jobs' bits, until at most `jobs_left` are in flight.
    bool collect(int jobs_left, struct error *error);

    struct gpu_times take_times()
    {
        return std::exchange(times_, {});
    }

  private:
    // The streams of up to BATCH_CHANNELS channels. The DC estimate and the notch keep few threads
    // busy for long. So the front end and the canceller have a stream of their own, and run beside
    // the rest of the job before.
    struct batch {
        stream_queue front, rest;
        cudaEvent_t handover, done[JOBS_IN_FLIGHT];
    };

    channel_span channels_of(size_t batch) const;
    size_t batches_in_use() const;
    cudaEvent_t channelize(shared_input &input, job_kind kind, stream_queue &queue);
    bool wait(cudaEvent_t event, struct error *error);
    bool collect_oldest(struct error *error);

    std::vector<batch> batches_;
    launch_list front_lists_[BATCH_CHANNELS], rest_lists_[BATCH_CHANNELS];
    cudaEvent_t channelized_ = nullptr;
    channel_span channels_ = {};
    int64_t started_ = 0, collected_ = 0;

    // When each job could begin. The oldest in flight is timed against the one before.
    static constexpr int TIMED_JOBS = JOBS_IN_FLIGHT + 1;
    cudaEvent_t began_[TIMED_JOBS] = {};
    float busy_until_ms_ = 0; // from when the last job that was collected began
    struct gpu_times times_ = {};
};
