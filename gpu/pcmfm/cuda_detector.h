// Both detectors, on an NVIDIA GPU. A build without CUDA has these functions too; there
// they say so.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "dsp/pcmfm/detector.h"

struct cuda_device {
    char name[256];
};

// The GPU architectures that this build holds code for, or NULL if it was built without CUDA.
const char *cuda_built_for(void);

// False, with the reason, unless GPU `device_index` is there and its driver is new enough.
bool cuda_find_device(int device_index, struct cuda_device *device, struct error *error);

// The detector may be created on one thread and then used on another.
struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error);

#ifdef __cplusplus
}
#endif
