// The inside of the CUDA detector, which the benchmark's trace needs to see too.
#pragma once

#include "gpu/pcmfm/detector_kernels.cuh"

enum slot_stage {
    BEFORE_UPLOAD,
    AFTER_UPLOAD,
    AFTER_KERNEL,
    AFTER_DOWNLOAD,
    SLOT_STAGES
};

// Each slot has its own stream, so one block's copies run beside the other's kernel.
struct cuda_slot {
    struct detector_slot on_device;
    cudaStream_t stream;
    cudaEvent_t done;
    const cudaEvent_t *trace; // if set, the next block records an event at each stage
};

struct cuda_detector {
    struct detector base;
    int device_index;
    struct reference_phases *waveform;
    struct cuda_slot slots[DETECTOR_SLOTS];
};
