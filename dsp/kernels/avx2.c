#include "dsp/kernels/kernels.h"

#ifdef __x86_64__
#define LANES 8
#include "dsp/kernels/all_kernels.h"

const struct kernels kernels_avx2 = ALL_KERNELS;
#endif
