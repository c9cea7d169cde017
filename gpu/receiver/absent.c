// What stands behind gpu/'s C headers in a build without CUDA.
#include "dsp/linalg/solver.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "gpu/receiver/cuda_receiver.h"

// These functions have no use for their arguments.
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static bool refuse(struct error *error)
{
    return error_set(error, "this program was built without CUDA");
}

const char *cuda_built_for(void)
{
    return NULL;
}

bool cuda_find_device(int device_index, struct cuda_device *device, struct error *error)
{
    return refuse(error);
}

struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error)
{
    refuse(error);
    return NULL;
}

struct receiver *cuda_receiver_create(const struct cuda_channel *channels, size_t channel_count,
                                      size_t block_samples, int device_index, struct error *error)
{
    refuse(error);
    return NULL;
}

struct gpu_times cuda_receiver_take_times(struct receiver *base)
{
    return (struct gpu_times){0};
}

struct solver *cuda_solver_create(struct solver_shape shape, int device_index, struct error *error)
{
    refuse(error);
    return NULL;
}

void *cuda_allocate_pinned(size_t bytes, int device_index, struct error *error)
{
    refuse(error);
    return NULL;
}

void cuda_free_pinned(void *memory)
{
}

bool cuda_pin(void *memory, size_t bytes, int device_index)
{
    return false;
}

void cuda_unpin(void *memory)
{
}
// NOLINTEND(misc-unused-parameters)
