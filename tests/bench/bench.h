// The benchmark's sections, and what they share.
#pragma once

#include <stdbool.h>

#include "dsp/base/error.h"
#include "dsp/base/segment.h"
#include "dsp/pcmfm/params.h"

#define EBN0_DB 7.0 // of the signals that are timed, unless they have echoes
// For a whole receiver. MSD-7 makes 3.5e-4 with perfect synchronisation. Speed bought with errors
// does not count.
#define WORST_ERROR_RATE 5e-4

// Each prints a table, and returns false if what it timed gave wrong answers.
bool bench_cpu_kernels(struct error *error);
bool bench_cpu_detector(struct error *error);
bool bench_equalizer(struct error *error);
bool bench_gpu_detector(struct error *error);
bool bench_gpu_receiver(struct error *error);
bool bench_paper(struct error *error);
bool bench_pcm(struct error *error);
bool bench_receiver(struct error *error);
bool bench_solver(struct error *error);

// The detectors that are timed, from 0 up to TIMED_DETECTORS: each window of MSD, and then the
// trellis.
enum {
    TIMED_DETECTORS = MSD_MAX_WINDOW_BITS / 2 + 2
};
struct detector_params timed_detector(int index);
void print_detector(struct detector_params params, int width);

// The median wall-clock time of one call, over several batches of calls.
double median_seconds(void (*work)(void *context), void *context);
