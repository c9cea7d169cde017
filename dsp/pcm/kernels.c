// Compiled once for each instruction set.
#include "dsp/pcm/kernels.h"

#include "dsp/pcm/frame_sync_kernels.h"
#include "dsp/pcm/soft_bit_kernels.h"

const struct pcm_kernels FOR_THESE_LANES(pcm_kernels_plain, pcm_kernels_avx2,
                                         pcm_kernels_avx512) = {
    .signs = signs,
    .soften = soften,
    .add_chances = add_chances,
    .match = match,
};
