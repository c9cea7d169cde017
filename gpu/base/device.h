// Finds a GPU, and pins host memory for it. A build without CUDA has these functions too, and there
// they fail with that reason.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include <stdbool.h>
#include <stddef.h>

#include "dsp/base/error.h"

struct cuda_device {
    char name[256];
};

// The GPU architectures that this build holds code for, or NULL if it was built without CUDA.
const char *cuda_built_for(void);

// False, with the reason, unless GPU `device_index` is there and its driver is new enough.
bool cuda_find_device(int device_index, struct cuda_device *device, struct error *error);

// Samples may be pushed from any memory, but are uploaded several times faster from this.
void *cuda_allocate_pinned(size_t bytes, int device_index, struct error *error);
void cuda_free_pinned(void *memory);

// The same for memory that is there already. False if it stays as it was. Unpin it before it is
// freed.
bool cuda_pin(void *memory, size_t bytes, int device_index);
void cuda_unpin(void *memory);

#ifdef __cplusplus
}
#endif
