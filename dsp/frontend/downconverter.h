// Turns raw samples into floats, takes off any DC, moves the signal to 0 Hz, and halves the rate
// for as long as a very short filter is enough. It works on chunks at fixed places in the stream,
// so that rounding does not depend on how the input is cut.
#pragma once

#include <stdbool.h>

#include "dsp/base/memory.h"
#include "dsp/frontend/dc_remover.h"
#include "dsp/frontend/kernels.h"
#include "dsp/frontend/settings.h"

enum {
    MAX_HALVINGS = 13 // from 100,000 samples a bit
};

struct downconverter {
    _Alignas(CACHE_LINE_BYTES) struct nco nco;
    const struct frontend_kernels *kernels;
    enum iq_format format;
    bool swap_iq, mixes;
    double complex turn_per_chunk;
    struct dc_design dc;
    double delay_samples; // how late the output is, in its own samples
    int halvings;
};

// The input of one halving.
struct chunk {
    // Those of the first are raw, and lie here only while they are too few.
    _Alignas(CACHE_LINE_BYTES) float complex samples[CHUNK_SAMPLES];
    struct half_band half_band;
    size_t filled;
};

// All zeros is the start of a stream.
struct downconverter_state {
    struct chunk chunks[MAX_HALVINGS];
    struct dc_remover dc;
    double complex nco_less_one; // at the start of the next chunk
    int silent_writes;
};

// Where output is added: by each write at most half a chunk, or a whole one if nothing is halved.
struct downconverted {
    float complex *samples;
    size_t count;
};

// With `swap_iq`, the output is left conjugated: that is cheaper to undo at a lower rate.
void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings,
                          const struct frontend_kernels *kernels);

// Sets the frequency that is moved to 0 Hz. One outside the capture gives silence, not its alias.
void downconverter_tune(struct downconverter *converter, double offset_cycles_per_sample);

// Takes samples up to the end of a chunk, and returns how many. Their sum of |sample|^2 is added to
// `energy`.
size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy,
                           struct downconverted *output);
// Writes zeros instead, and ends the stream: only more zeros may follow.
void downconverter_write_silence(const struct downconverter *converter,
                                 struct downconverter_state *state, struct downconverted *output);
