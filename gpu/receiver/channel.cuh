// One channel on the device: its memory, its streams, and its jobs in flight.
#pragma once

#include "gpu/receiver/layout.cuh"

extern "C" {
#include "dsp/pcmfm/delivery.h"
#include "dsp/pcmfm/lock_check.h"
}

class device_channel
{
  public:
    device_channel() = default;
    device_channel(const device_channel &) = delete;
    device_channel &operator=(const device_channel &) = delete;
    ~device_channel();

    // `block_samples` is the most input that a job will be given.
    bool prepare(const struct receiver_settings &settings, struct bit_sink sink,
                 int64_t block_samples, struct error *error);
    // How many samples before a job's own the channel still reads.
    int64_t look_back_samples() const;
    void read_from(const void *ring, uint32_t mask);

    // Once `uploaded` has happened, takes the run up to `arrived` samples.
    bool start_job(int64_t arrived, cudaEvent_t uploaded, struct error *error);
    // Delivers the oldest jobs' decisions, until at most `jobs_left` are in flight.
    bool collect(int jobs_left, struct error *error);

    // These four need all jobs collected.
    bool save(struct error *error);
    bool restore(struct error *error); // and ends the flush
    bool lose(uint64_t samples, struct error *error);
    bool retune(double frequency_offset_hz, struct error *error);

    // For a flush: goes on into the silence after the input, unless it is past the end already.
    bool start_silent_job(int64_t arrived, cudaEvent_t uploaded, struct error *error);
    bool has_passed_the_end() const;

    // Runs every stage once, on silence, and leaves the channel cold.
    bool rehearse(cudaEvent_t uploaded, struct error *error);

    struct input_energy take_input_energy();
    struct equalizer_view view_equalizer() const;

  private:
    struct slot {
        job_result *result;            // pinned
        segment_samples *eye_segments; // likewise
        double *input_energy;          // likewise
        cudaEvent_t done;
        int64_t most_segments, most_eye_segments, measured_samples;
        bool has_correction; // a flush's is not shown, since it is taken back
    };

    // Samples from `arrived` up to `end` are silence.
    bool queue_job(int64_t end, int64_t arrived, cudaEvent_t uploaded, struct error *error);
    bool queue_dc(const job &job, const slot &slot, cudaEvent_t uploaded, struct error *error);
    cudaError_t queue_kernels(const job &job);
    // Makes one stream wait for all that the other has been given so far.
    bool follow(cudaStream_t later, cudaStream_t earlier, struct error *error);
    void deliver(const slot &slot);
    bool begin_run(struct error *error);

    channel_layout layout_;
    struct detection detection_ = {};
    struct bit_counter counter_ = {};
    struct lock_check *lock_check_ = nullptr;
    struct input_energy input_ = {};
    struct correction correction_ = {};
    float steering_bit_rates_ = 0;
    bool has_passed_the_end_ = false;
    cudaStream_t stream_ = nullptr;
    // The DC estimate keeps few threads busy and needs only the samples, so it runs beside the
    // rest of the job before.
    cudaStream_t dc_stream_ = nullptr;
    cudaEvent_t followed_ = nullptr;
    slot slots_[JOBS_IN_FLIGHT] = {};
    int64_t started_jobs_ = 0, collected_jobs_ = 0;
    int64_t position_ = 0, saved_position_ = 0; // in the run, silence included
};
