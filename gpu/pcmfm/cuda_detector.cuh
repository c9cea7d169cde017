// The inside of the CUDA detector, which the benchmark's trace needs to see too.
#pragma once

#include "gpu/pcmfm/detectors.cuh"

enum slot_stage {
    BEFORE_UPLOAD,
    AFTER_UPLOAD,
    AFTER_KERNEL,
    AFTER_DOWNLOAD,
    SLOT_STAGES
};

struct cuda_slot {
    struct detector_slot on_device;
    stream_queue queue;
    cudaEvent_t done;
    const cudaEvent_t *trace; // if set, the next block records an event at each stage
};

struct cuda_detector : device_object<detector> {
    const struct reference_phases *phases;
    cuda_slot cuda_slots[DETECTOR_SLOTS];
};
