// The benchmark's sections, and what they share.
#pragma once

#include <stdbool.h>

#include "dsp/error.h"

// Each prints a table, and returns false if what it timed gave wrong answers.
bool bench_cpu_kernels(struct error *error);
bool bench_cpu_detector(struct error *error);
bool bench_gpu_detector(struct error *error);
bool bench_receiver(struct error *error);

// The median wall-clock time of one call, over several batches of calls.
double median_seconds(void (*work)(void *context), void *context);
