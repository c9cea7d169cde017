// Where a channel's tables and rings lie on the device, and how far a job can take each stage.
#pragma once

#include "gpu/receiver/memory.cuh"

extern "C" {
#include "dsp/receiver/receiver.h"
}

constexpr int LONGEST_PIECE_SHIFT = 10; // at most a warp sums a piece
constexpr int JOBS_IN_FLIGHT = 3;       // one being uploaded, one computed and one delivered

inline float *result_margins(job_result *result)
{
    return reinterpret_cast<float *>(result + 1);
}

inline struct segment_report *result_reports(job_result *result, int64_t most_segments)
{
    return reinterpret_cast<struct segment_report *>(result_margins(result) +
                                                     most_segments * SEGMENT_BITS);
}

inline size_t result_bytes(int64_t most_segments)
{
    return sizeof(job_result) +
           most_segments * (SEGMENT_BITS * sizeof(float) + sizeof(struct segment_report));
}

class channel_layout
{
  public:
    bool prepare(const struct receiver_settings &settings, int64_t block_samples,
                 struct error *error);
    void read_from(const void *ring, uint32_t mask);
    // Sets the frequency that is moved to 0 Hz. One outside the capture gives silence.
    void tune(double offset_cycles_per_sample);

    // For the run's samples in a range, of which those from `arrived` on are silence.
    job job_for(range samples, int64_t arrived) const;

    // Of the input, for each sample at 7 a bit.
    double step_samples() const;
    int64_t look_back_samples() const;
    int64_t silent_job_samples() const;
    size_t most_result_bytes() const;

    // All that one job leaves for the next is in one piece of memory, and all zeros is a cold
    // start.
    cudaError_t save(cudaStream_t stream);
    cudaError_t restore(cudaStream_t stream);
    cudaError_t reset(cudaStream_t stream);

  private:
    bool design_resampling(resampling &stage, struct rate_change change, struct error *error);
    bool design_front_end(const stage_settings &stages, struct error *error);
    void design_equalizer(const stage_settings &stages);
    void lay_out_front_end(arena &arena, const job &longest);
    void lay_out_equalizer(arena &arena, const job &longest);
    void lay_out_synchroniser(arena &arena, const job &longest);

    job blank_ = {}; // all but what changes from job to job
    afc_design band_ = {};
    bool is_within_capture_ = true;
    device_memory memory_;
    char *state_ = nullptr, *saved_ = nullptr;
    size_t state_bytes_ = 0;
    int64_t most_segments_ = 0, silent_job_samples_ = 0;
};
