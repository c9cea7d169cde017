// The detector's back end on the CPU, for both MSD and the trellis.
#pragma once

#include "dsp/base/simd.h"
#include "dsp/pcmfm/detector.h"

struct detector *cpu_detector_create(enum premod premod, enum simd_level simd, struct error *error);
