// The front end on a GPU: raw samples go in, and one channel comes out at 7 samples a symbol.
//
// As a rule one resampler does all of that. For a wide search, a first resampler takes the input
// down to the band that is searched, the AFC centres the signal, and the second finishes. A
// narrow channel may take its input from a channelizer's sub-band.
#pragma once

#include <algorithm>

#include "gpu/frontend/afc.cuh"
#include "gpu/frontend/channelizer.cuh"
#include "gpu/frontend/dc_remover.cuh"
#include "gpu/frontend/resampler.cuh"

struct device_front_end {
    channelizer_stage *channelizer; // or null; the receiver advances and queues it
    int row;                        // of that
    bool keeps_dc;
    // A sub-band does not show the input's energy, so one channel measures that by itself.
    bool measures_input;
    dc_stage input_meter;

    dc_stage dc;
    resampler_stage band_resampler;
    afc_stage afc;
    resampler_stage resampler;
    bool is_within; // the capture; if not, the channel gets silence
    uint64_t nco_step;

    // It takes a row of the channelizer, if it is given one.
    bool design(front_end_settings settings, channelizer_stage *shared, device_resources &resources,
                struct error *error);
    // That frequency is moved to 0 Hz.
    void tune(double offset_cycles_per_sample);
    // The samples from the input's end on are silence.
    baseband advance(range samples, const sample_source &input);
    // The output is read up to `look_back_segments` before a job's own.
    void lay_out(arena &arena, int64_t look_back_segments);
    void queue(launch_list &queue) const;

    bool has_afc() const
    {
        return afc.step_samples > 0;
    }

    // Input samples for each that it puts out.
    double step_samples() const
    {
        return resampler.ratio() * (has_afc() ? band_resampler.ratio() : 1) *
               (channelizer ? channelizer->decimation() : 1);
    }

    // The stage that has the energy of the job's input, or null.
    const dc_stage *meter() const
    {
        return !channelizer ? &dc : measures_input ? &input_meter : nullptr;
    }

    // How many samples before a job's own it still reads, of the input or of its sub-band.
    int64_t look_back_samples() const
    {
        return std::max(2 * (has_afc() ? band_resampler : resampler).reach,
                        1 << LONGEST_PIECE_SHIFT);
    }
};
