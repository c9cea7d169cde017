// Multi-symbol detection on the CPU.
#pragma once

#include "dsp/detector.h"
#include "dsp/simd.h"

struct detector *cpu_detector_create(const struct detector_settings *settings, enum simd_level simd,
                                     struct error *error);
