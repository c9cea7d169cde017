// Both detectors, on the CPU.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/pcmfm/detector.h"

struct detector *cpu_detector_create(enum premod premod, enum simd_level simd, struct error *error);
