// The front end on a GPU: raw samples go in, and one channel comes out at 7 samples a symbol.
//
// As a rule one resampler does all of that. For a wide search, a first resampler takes the input
// down to the band that is searched, the AFC centres the signal, and the second finishes.
#pragma once

#include <algorithm>

#include "gpu/frontend/afc.cuh"
#include "gpu/frontend/dc_remover.cuh"
#include "gpu/frontend/resampler.cuh"

struct device_front_end {
    dc_stage dc; // the caller sets its source's ring
    resampler_stage band_resampler;
    afc_stage afc;
    resampler_stage resampler;
    double offset_cycles_per_sample; // is moved to 0 Hz; one outside the capture gives silence

    bool design(const front_end_settings &settings, device_resources &resources,
                struct error *error);
    // The samples from `arrived` on are silence.
    baseband advance(range samples, int64_t arrived);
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
        return resampler.ratio() * (has_afc() ? band_resampler.ratio() : 1);
    }

    // How many raw samples before a job's own it still reads.
    int64_t look_back_samples() const
    {
        return std::max(2 * (has_afc() ? band_resampler : resampler).reach,
                        1 << LONGEST_PIECE_SHIFT);
    }
};
