// Launches each job in batches of channels, delivers its bits, and times it. It has no kernels.
#include "gpu/receiver/job_queue.cuh"

void job_queue::prepare(size_t most_channels, device_resources &resources)
{
    batches_.resize(blocks_for(static_cast<int64_t>(most_channels), BATCH_CHANNELS));
    for (batch &batch : batches_) {
        batch = {
            {resources.create_stream()}, {resources.create_stream()}, resources.create_event()};
        for (cudaEvent_t &event : batch.done)
            event = resources.create_event(cudaEventDefault);
    }
    channelized_ = resources.create_event();
    for (cudaEvent_t &event : began_)
        event = resources.create_event(cudaEventDefault);
}

size_t job_queue::batches_in_use() const
{
    return blocks_for(static_cast<int64_t>(channels_.count), BATCH_CHANNELS);
}

channel_span job_queue::channels_of(size_t batch) const
{
    const size_t before = batch * BATCH_CHANNELS;
    return {channels_.first + before, std::min<size_t>(channels_.count - before, BATCH_CHANNELS)};
}

// Queues the channelizers, and returns an event that follows them.
cudaEvent_t job_queue::channelize(shared_input &input, job_kind kind, stream_queue &queue)
{
    for (channelizer_stage &channelizer : input.channelizers) {
        channelizer.advance(input.uploaded, kind == JOB_OF_SILENCE);
        channelizer.queue(*front_lists_);
    }
    launch_together(queue, front_lists_, 1);
    queue.record(channelized_);
    return channelized_;
}

bool job_queue::start(channel_span channels, job_kind kind, shared_input &input,
                      stream_queue &before, struct error *error)
{
    if (!collect(JOBS_IN_FLIGHT - 1, error))
        return false;
    channels_ = channels;
    cudaEvent_t began = began_[started_ % TIMED_JOBS];
    const int slot = static_cast<int>(started_++ % JOBS_IN_FLIGHT);
    before.record(began);
    cudaEvent_t ready = input.channelizers.empty() ? began : channelize(input, kind, before);
    for (size_t index = 0; index < batches_in_use(); index++) {
        const channel_span own = channels_of(index);
        for (size_t at = 0; at < own.count; at++)
            own.first[at]->list_job(kind, input.uploaded, slot,
                                    {front_lists_[at], rest_lists_[at]});

        batch &batch = batches_[index];
        batch.front.wait_for(ready);
        // The baseband's ring holds two jobs, so the one before those must be done with it.
        if (started_ - collected_ > 2)
            batch.front.wait_for(batch.done[(slot + JOBS_IN_FLIGHT - 2) % JOBS_IN_FLIGHT]);
        launch_together(batch.front, front_lists_, static_cast<int>(own.count));
        batch.front.record(batch.handover);
        batch.rest.wait_for(batch.handover);
        launch_together(batch.rest, rest_lists_, static_cast<int>(own.count));
        batch.rest.record(batch.done[slot]);
        if (!batch.front.check("starting a block", error) ||
            !batch.rest.check("starting a block", error))
            return false;
    }
    return before.check("starting a block", error);
}

bool job_queue::wait(cudaEvent_t event, struct error *error)
{
    const auto began = std::chrono::steady_clock::now();
    const bool worked = cuda_wait(event, "receiving", error);
    times_.waited_s +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    return worked;
}

// A job lasts until its last batch is done. Time in which jobs overlap is counted once.
bool job_queue::collect_oldest(struct error *error)
{
    const int64_t job = collected_++;
    const int slot = static_cast<int>(job % JOBS_IN_FLIGHT);
    const auto time = [&](float *ms, cudaEvent_t from, cudaEvent_t to) {
        return cuda_check(cudaEventElapsedTime(ms, from, to), "timing a block", error);
    };
    float job_ms = 0;
    for (size_t index = 0; index < batches_in_use(); index++) {
        cudaEvent_t done = batches_[index].done[slot];
        float batch_ms = 0;
        if (!wait(done, error) || !time(&batch_ms, began_[job % TIMED_JOBS], done))
            return false;
        job_ms = std::max(job_ms, batch_ms);
        for (device_channel *channel : channels_of(index))
            channel->deliver(slot);
    }
    float since_last_began_ms = 0;
    if (job > 0 &&
        !time(&since_last_began_ms, began_[(job - 1) % TIMED_JOBS], began_[job % TIMED_JOBS]))
        return false;
    const float overlap_ms = std::max(busy_until_ms_ - since_last_began_ms, 0.0f);
    busy_until_ms_ = std::max(job_ms, overlap_ms);
    times_.busy_s += 1e-3 * (busy_until_ms_ - overlap_ms);
    return true;
}

bool job_queue::collect(int jobs_left, struct error *error)
{
    while (started_ - collected_ > jobs_left)
        if (!collect_oldest(error))
            return false;
    return true;
}
