// One channel on the device: its stages, its state, and what its jobs leave for the host.
#pragma once

#include <utility>

#include "gpu/equalizer/equalizer.cuh"
#include "gpu/frontend/front_end.cuh"
#include "gpu/interference/canceller.cuh"
#include "gpu/receiver/cuda_receiver.h"

enum job_kind {
    JOB_OF_SAMPLES, // all that have arrived
    JOB_OF_SILENCE, // in a flush; it begins with any samples that no job has taken
};

// A job's kernels up to the canceller, and those after it.
struct job_lists {
    launch_list &front, &rest;
};

// What the first of those leave in pinned memory.
struct front_results {
    double input_energy;
    struct removal removal;
};

class device_channel
{
  public:
    // `block_samples` is the most input that a job will be given. A job of silence gets that as
    // well, if it `may_follow_samples`. The channelizer may be null.
    bool prepare(const struct cuda_channel &channel, channelizer_stage *channelizer,
                 int64_t block_samples, bool may_follow_samples, struct error *error);

    // Lists a job's kernels. Its results go to a slot below JOBS_IN_FLIGHT.
    void list_job(job_kind kind, const sample_source &input, int slot_index, job_lists lists);
    // Once those kernels are done, passes the job's bits on.
    void deliver(int slot_index);

    // A flush saves the state, runs jobs of silence until the channel has passed the end of the
    // input, and restores the state. These, `lose` and `retune` need all jobs delivered, and the
    // next job must wait for their queue.
    void save(stream_queue &queue);
    void restore(stream_queue &queue);

    // Makes the next flush a preview.
    void begin_preview()
    {
        demodulator_->counter.is_previewing = true;
    }

    void lose(uint64_t samples, stream_queue &queue);
    void retune(double frequency_offset_hz, stream_queue &queue);

    struct equalizer_view view_equalizer() const;

    int64_t look_back_samples() const
    {
        return front_end_.look_back_samples();
    }

    bool has_passed_the_end() const
    {
        return has_passed_the_end_;
    }

    // One of a receiver's channels must, from its next job on.
    void measure_input()
    {
        front_end_.measures_input = true;
    }

    struct input_energy take_input_energy()
    {
        return std::exchange(input_energy_, {});
    }

    struct interference_view take_interference()
    {
        return interference_view_take(&removal_, &demodulator_->counter.rates);
    }

  private:
    // What a job downloads besides the demodulator's results.
    struct job_slot {
        front_results *front;         // pinned
        equalizer_snapshot *snapshot; // likewise
        int64_t measured_samples;
        bool is_used, has_snapshot, has_removal;
    };

    void restart(stream_queue &queue);

    device_resources resources_;
    device_front_end front_end_ = {};
    device_canceller canceller_ = {};
    device_equalizer equalizer_ = {};
    std::unique_ptr<device_demodulator> demodulator_;
    char *state_ = nullptr, *saved_state_ = nullptr; // the arena, and a copy during a flush
    size_t state_bytes_ = 0;
    bool is_saved_ = false; // the copy still holds, as between two previews

    job_slot slots_[JOBS_IN_FLIGHT] = {};
    int64_t position_ = 0, saved_position_ = 0; // in the input, silence included
    uint64_t saved_samples_ = 0;                // the counter's
    int64_t silent_job_samples_ = 0;
    equalizer_snapshot snapshot_ = {};
    struct removal removal_ = {};
    struct input_energy input_energy_ = {};
    bool has_passed_the_end_ = false;
};
