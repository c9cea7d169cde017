// What stands behind gpu/cuda_detector.h in a build without CUDA.
#include "gpu/cuda_detector.h"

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
    (void)device_index;
    (void)device;
    return refuse(error);
}

struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error)
{
    (void)premod;
    (void)device_index;
    refuse(error);
    return NULL;
}
