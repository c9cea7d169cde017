// The stage that finds a carrier far from the stated frequency, and moves it to near 0 Hz.
#pragma once

#include "gpu/base/chunks.cuh"
#include "gpu/cpm/waveform.cuh"

extern "C" {
#include "dsp/frontend/afc_core.h"
}

// The warm-up is about 16,000 bits, as long as the longest average of any other stage.
constexpr int64_t AFC_CHUNK_STEPS = 256 / WARM_UP_CHUNKS;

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
    device_table<float> chunk_metrics;      // of those paths, with room for the next step's
    device_ring<int> chunk_best_carriers;
    device_ring<float> carriers_bit_rates; // as decided
    device_ring<float> offsets_bit_rates;  // that the NCO moves to 0 Hz
    device_ring<uint32_t> end_phases;      // of the NCO, in units of 2^-32 cycles
    int64_t *tile_totals;                  // scratch for their prefix sum
    range scored, decided;                 // steps

    void design(const afc_design &made, device_resources &resources);

    range advance(range inputs)
    {
        scored = inputs.in_groups_of(step_samples);
        decided = scored.lagging(AFC_LAG_STEPS - 1);
        return decided.times(step_samples);
    }

    // The offsets are read up to `look_back_bits` before a job's own.
    void lay_out(arena &arena, int64_t look_back_bits)
    {
        constexpr int SPARE_STEPS = 4; // for those that the resampler's filter reaches into
        const int64_t new_steps = scored.count() + 1;
        const int64_t steps = new_steps + AFC_LAG_STEPS + SPARE_STEPS;
        arena.take(samples, steps * step_samples);
        arena.take(transforms, new_steps);
        arena.take(levels, new_steps);
        arena.take(scores, steps);
        arena.take(moves, steps);
        arena.take(best_carriers, steps);
        arena.take(chunk_metrics, chunks_for(steps, AFC_CHUNK_STEPS));
        arena.take(chunk_best_carriers, chunks_for(steps, AFC_CHUNK_STEPS));
        arena.take(carriers_bit_rates, steps);
        arena.take(end_phases, steps);
        tile_totals = arena.take<int64_t>(blocks_for(steps, SCAN_THREADS));
        const double step_bits = static_cast<double>(step_samples) * bits_per_sample;
        arena.take(offsets_bit_rates,
                   steps + llround(ceil(static_cast<double>(look_back_bits) / step_bits)));
    }

    void queue(launch_list &queue) const;
};
