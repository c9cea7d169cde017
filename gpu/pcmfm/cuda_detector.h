// Both detectors on an NVIDIA GPU, as a back end for the host's receiver. In a build without CUDA,
// creating one fails with that reason.
#pragma once

#include "gpu/base/device.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "dsp/pcmfm/detector.h"

// The detector may be created on one thread and then used on another.
struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error);

#ifdef __cplusplus
}
#endif
