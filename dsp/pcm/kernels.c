// The PCM stage's table of kernels. It is compiled once for each instruction set.
#include "dsp/pcm/kernels.h"

#include "dsp/pcm/frame_sync_kernels.h"
#include "dsp/pcm/soft_bit_kernels.h"

const struct pcm_kernels FOR_THESE_LANES(pcm_kernels) = {
    .signs = signs,
    .decode_soft = decode_soft,
    .quantise = quantise,
    .add_probabilities = add_probabilities,
    .correlate = correlate,
};
