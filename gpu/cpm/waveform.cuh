// All that the GPU's receiver knows of a waveform: its demodulator, and the samples that it takes.
// This is the counterpart of dsp/cpm/waveform.h, with a job at a time in place of a segment.
#pragma once

#include "gpu/base/stage.cuh"

extern "C" {
#include "dsp/base/segment.h"
#include "dsp/cpm/waveform.h"
}

// One job's output from the front end or the equalizer, at 7 samples a symbol.
struct baseband {
    device_ring<complex_float> samples; // it also holds some segments before the job's
    range items;

    device_ring<float> afc_offsets_bit_rates; // for each of the AFC's steps
    int64_t afc_step_samples;                 // at the AFC's rate; 0 without an AFC
    uint64_t resampling_step; // the AFC's samples for each of these, in units of 2^-32

    // The frequency that the AFC moved to 0 Hz in the middle of a segment.
    __device__ float afc_offset_bit_rates(int64_t segment) const
    {
        if (afc_step_samples == 0)
            return 0;
        const double middle = (static_cast<double>(segment) + 0.5) * SEGMENT_SAMPLES *
                              static_cast<double>(resampling_step) * 0x1p-32;
        return afc_offsets_bit_rates[static_cast<int64_t>(middle) / afc_step_samples];
    }
};

// Synchronisation and detection on the GPU, and the delivery of the soft bits on the host.
struct device_demodulator {
    struct bit_counter counter = {}; // the channel counts the samples, and saves and restores it

    virtual ~device_demodulator() = default;

    // Takes the rings from the channel's state. It is called once to size that, and once more.
    virtual void lay_out(arena &arena) = 0;
    // Queues a job's kernels, and the download of its results to a slot below JOBS_IN_FLIGHT.
    virtual void queue(launch_list &queue, const baseband &input, int slot) = 0;
    // Once that work is done, passes the slot's bits through the counter. Returns true if they
    // reach beyond the samples received.
    virtual bool deliver(int slot) = 0;

    // For any bits that wait on the host. The end of a flush passes them on, and a reset drops
    // them. If the counter says that the flush is a preview, they then wait again as at its
    // beginning.
    virtual void begin_flush() = 0;
    virtual void end_flush() = 0;
    virtual void reset() = 0;
};

// What each waveform provides. The setup has no detector, and `longest` is the input of the longest
// job. Null means failure; the caller also checks the resources, which outlive the demodulator.
using device_demodulator_factory =
    std::unique_ptr<device_demodulator>(const struct demodulator_setup &setup, range longest,
                                        device_resources &resources, struct error *error);
