// The emulated device holds one block at a time, so a cooperative grid is never more than that.
#pragma once

#include "gpu/emulator/cuda_runtime.h"

namespace cooperative_groups
{

struct this_grid {
    void sync() const
    {
        __syncthreads();
    }
};

} // namespace cooperative_groups
