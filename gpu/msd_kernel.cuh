// The factored MSD kernel.
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "dsp/detector.h"
#include "dsp/waveform.h"
}

// Decides `cells` cells of a block. The waveform and the block are in device memory.
cudaError_t msd_kernel_launch(int window_bits, const struct waveform *waveform,
                              struct detector_slot block, size_t cells, cudaStream_t stream);
