// Fits the clock's lines to the ticks, a batch at a time.
#pragma once

#include "dsp/pcmfm/clock_rate_core.h"
#include "dsp/pcmfm/timing_estimator.h"

// Tables and scratch space; it remembers nothing from call to call.
struct clock_fitter;

struct clock_fitter *clock_fitter_create(const struct pcmfm_kernels *kernels, struct error *error);
void clock_fitter_destroy(struct clock_fitter *fitter);

// Gives the lines of a batch of ticks, or returns false if it needs more ticks beyond them. The
// flywheel's line is given at the batch's first tick, and is moved on to the next batch's.
bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct flywheel *flywheel,
                      struct clock_line lines[CLOCK_BATCH_TICKS]);
