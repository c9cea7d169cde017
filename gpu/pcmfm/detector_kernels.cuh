// The detectors' kernels. The waveform and the block are in device memory, and each kernel decides
// those of the block's `segments` segments whose plans ask for it. The margins must begin on a
// multiple of 16 bytes.
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "dsp/pcmfm/detector.h"
#include "dsp/pcmfm/references.h"
}

// Works in half precision, so a margin is good to 1/256 of its window's largest possible sum.
// No plan may ask for more than `longest_window_bits`, which sets how many registers are taken.
cudaError_t msd_kernel_launch(int longest_window_bits, const struct reference_phases *waveform,
                              struct detector_slot block, size_t segments, cudaStream_t stream);

cudaError_t trellis_kernel_launch(const struct reference_phases *waveform,
                                  struct detector_slot block, size_t segments, cudaStream_t stream);
