// The stage that finds a carrier far from the stated frequency, and moves it to near 0 Hz.
#pragma once

#include "gpu/cpm/waveform.cuh"

extern "C" {
#include "dsp/frontend/afc_core.h"
}

// It works in steps of about 64 bits. Every ring but the first has an entry for each step or chunk.
struct afc_stage {
    device_ring<complex_float> samples; // its input, which it mixes down in place
    const afc_design *tables;
    const float *window;
    double bits_per_sample;
    int64_t step_samples;                   // 0 if the channel has no AFC
    device_table<complex_float> transforms; // scratch
    device_table<float> levels;             // scratch: the power spectrum, and then its logarithm
    device_table<float> scores;             // of each carrier
    device_table<uint8_t> moves;            // by which the best path reached each carrier
    device_ring<int> best_carriers;         // the carrier with the best path
    device_table<float> chunk_metrics;      // of those paths: two sets, used by turns
    device_ring<int> chunk_best_carriers;
    device_ring<float> carriers_bit_rates; // as decided
    device_ring<afc_setting> chunk_states, settings;
    range scored, decided; // steps

    void design(const afc_design &made, device_resources &resources);
    range advance(range inputs);
    // The settings are read up to `look_back_bits` before a job's own.
    void lay_out(arena &arena, int64_t look_back_bits);
    void queue(stream_queue &queue) const;
};
