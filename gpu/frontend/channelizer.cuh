// The stage that splits the input into sub-bands, once for all of a receiver's narrow channels.
// Each then pays for its own bandwidth, and not for the input's.
#pragma once

#include "gpu/frontend/samples.cuh"

extern "C" {
#include "dsp/frontend/settings.h"
}

// The most bins that leave room for a channel, wherever it lies among them.
int channelizer_bins_for(const front_end_settings &settings);
// Whether that many channels with those bins should have a channelizer.
bool channelizer_is_needed(const front_end_settings &settings, int channels);

// A frame is one sample of every sub-band. It has no state, since a frame depends only on the
// input, and so a flush has nothing to save.
struct channelizer_stage {
    static constexpr int MOST_ROWS = 64;
    static constexpr int TAPS_PER_BIN = 8;

    sample_source source;
    const float *prototype;
    int bins;
    int rows;                    // one for each channel
    int16_t row_bins[MOST_ROWS]; // the channels set them
    complex_float *samples;      // each row is a ring
    uint32_t ring_frames;
    range frames;         // of this job
    int64_t whole_frames; // so far; those of a flush lack samples, and are made again

    void design(int wanted_bins, device_resources &resources);

    // Once the rows are known. The samples are those of all jobs in flight, and the frames are what
    // a channel looks back at.
    void allocate(int64_t held_samples, int64_t look_back_frames, device_resources &resources);

    // The bins overlap by half, so that a channel between two fits in either.
    __host__ __device__ int decimation() const
    {
        return bins / 2;
    }

    // The inputs either side of a frame that count towards it.
    __host__ __device__ int reach() const
    {
        return bins * TAPS_PER_BIN / 2;
    }

    // The frames that these inputs complete.
    range frames_of(range inputs) const
    {
        return inputs.lagging(reach()).in_groups_of(decimation());
    }

    // Takes all the input that has arrived. In a flush, it goes on until the filter has rung out.
    void advance(const sample_source &input, bool is_flush)
    {
        source = input;
        const int64_t end = input.end + (is_flush ? 2 * reach() + decimation() : 0);
        frames = {whole_frames, frames_of({0, end}).end};
        whole_frames = is_flush ? whole_frames : frames.end;
    }

    sample_source row(int index) const
    {
        return {samples + size_t{ring_frames} * index, ring_frames - 1, IQ_CF32, false, frames.end};
    }

    void queue(launch_list &queue) const;
};
