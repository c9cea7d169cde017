// The channelizer on the CPU, with FFTW: raw samples go in, and each channel's sub-band comes out
// as floats. design.h has the method. Blocks lie at fixed places in the stream and carry no state,
// so the output depends neither on how the input is cut, nor on which thread takes which block.
#pragma once

#include <complex.h>
#include <stdint.h>

#include "dsp/base/error.h"
#include "dsp/base/iq_format.h"
#include "dsp/base/simd.h"
#include "dsp/channelizer/design.h"

struct channelizer_settings {
    struct channelizer_design design;
    enum iq_format format;
    enum simd_level simd;
    size_t threads;      // that may run parts at once
    size_t room_samples; // the input whose sub-bands it can hold; two blocks at least
    size_t subband_count;
    const size_t *decimations; // one for each sub-band
};

struct channelizer;

// FFTW's planner allows only one thread at a time to create or destroy. Tune each sub-band next.
struct channelizer *channelizer_create(const struct channelizer_settings *settings,
                                       struct error *error);
void channelizer_destroy(struct channelizer *self); // also for NULL

const struct subband *channelizer_tune(struct channelizer *self, size_t place,
                                       double offset_cycles_per_sample);
// Those after it move up. It keeps its memory until the channelizer is destroyed.
void channelizer_remove(struct channelizer *self, size_t place);

// A write takes three steps. The first takes as many samples as there is room for, lowers `count`
// to that, and returns the number of parts. Each part is then run once, on any of the threads,
// which are numbered from 0. The last step returns the sum of |sample|^2 over the input that was
// finished.
//
// NULL for `raw` finishes all the input that is held, as if zeros followed. More samples may still
// follow.
size_t channelizer_begin(struct channelizer *self, const void *raw, size_t *count);
void channelizer_run_part(struct channelizer *self, size_t part, size_t thread);
double channelizer_end(struct channelizer *self);
// In place of the last step, after NULL: takes back what was finished, once that has been read.
void channelizer_cancel(struct channelizer *self);

// The input samples that are finished, and whose sub-bands wait to be read.
uint64_t channelizer_waiting_samples(const struct channelizer *self);
const float complex *channelizer_read(const struct channelizer *self, size_t place, size_t *count);
// Makes room again, once every sub-band has been read.
void channelizer_release(struct channelizer *self);

// The sub-band's samples that lie before the next input sample, and `more` after that.
uint64_t channelizer_count_before(const struct channelizer *self, size_t place, uint64_t more);
// With all finished and released: goes on so many samples later, and forgets the input so far.
void channelizer_skip(struct channelizer *self, uint64_t count);
