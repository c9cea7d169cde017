// Both detectors, on the CPU.
#pragma once

#include "dsp/detector.h"
#include "dsp/simd.h"

struct detector *cpu_detector_create(enum premod premod, enum simd_level simd, struct error *error);
