// Turns raw samples into floats, takes off any DC, moves the signal to 0 Hz, and halves the rate
// for as long as a very short filter is enough. It works on chunks at fixed places in the stream,
// so that rounding does not depend on how the input is cut.
#pragma once

#include <stdbool.h>

#include "dsp/dc_remover.h"
#include "dsp/kernels/kernels.h"
#include "dsp/memory.h"
#include "dsp/stage_settings.h"

enum {
    CHUNK_SAMPLES = 2 * HALVER_OUTPUTS,
    MAX_HALVINGS = 13, // from 100,000 samples a bit
};

struct downconverter {
    float complex oscillator[CHUNK_SAMPLES];
    const struct kernels *kernels;
    enum iq_format format;
    double cycles_per_sample;
    size_t dc_block_samples; // or 0
    double delay_samples;    // how late the output is, in its own samples
    int halvings;
};

struct chunk {
    // The end of the chunk before lies just ahead of `samples`, which starts on a cache line.
    _Alignas(CACHE_LINE_BYTES) float complex with_past[WIDEST_LANES + CHUNK_SAMPLES];
    size_t filled;
};

// All zeros is the start of a stream.
struct downconverter_state {
    struct chunk chunks[1 + MAX_HALVINGS]; // one for each rate
    struct dc_remover dc;
    double oscillator_cycles;
    int entry; // the chunk that is written to: the first, except for silence
    int silent_writes;
};

// With `swap_iq`, the output is left conjugated: that is cheaper to undo at a lower rate.
void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings, const struct kernels *kernels);

// Takes samples up to the end of a chunk, and returns how many. Their sum of |sample|^2 is added to
// `energy`.
size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy);
// Writes zeros instead, and ends the stream: only more zeros may follow.
void downconverter_write_silence(const struct downconverter *converter,
                                 struct downconverter_state *state);

// To be called after each write. Gives CHUNK_SAMPLES of output, good until the next write, or NULL.
const float complex *downconverter_read(const struct downconverter *converter,
                                        struct downconverter_state *state);
