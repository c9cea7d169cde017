#define LANES 1
#include "dsp/kernels/all_kernels.h"

const struct kernels kernels_plain = ALL_KERNELS;
