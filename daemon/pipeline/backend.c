#include "daemon/pipeline/backend.h"

#include "dsp/cpu_detector.h"
#include "gpu/cuda_detector.h"

static bool open_cuda(struct backend *backend, enum premod premod, int index, struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(index, &device, error))
        return false;
    backend->detector = cuda_detector_create(premod, index, error);
    if (backend->detector)
        phrase_append(&backend->choice, "cuda, on GPU %d (%s)", index, device.name);
    return backend->detector != NULL;
}

static bool open_cpu(struct backend *backend, enum premod premod, struct error *error)
{
    backend->detector = cpu_detector_create(premod, backend->simd, error);
    phrase_append(&backend->choice, "cpu (%s)", simd_level_name(backend->simd));
    return backend->detector != NULL;
}

bool backend_open(struct backend *backend, const struct channel_config *channel,
                  struct error *error)
{
    const struct detector_config *config = &channel->detector;
    const enum premod premod = channel->signal.premod;
    *backend = (struct backend){
        .simd = config->simd == CHOICE_AUTO ? simd_best_level() : (enum simd_level)config->simd,
    };
    if (config->backend == BACKEND_CPU)
        return open_cpu(backend, premod, error);

    struct error cause;
    const bool has_gpu = open_cuda(backend, premod, (int)config->device, &cause);
    if (config->backend == BACKEND_CUDA)
        return has_gpu || error_set(error, "detector.backend is cuda, but %s", cause.text);
    if (!has_gpu && !open_cpu(backend, premod, error))
        return false;
    phrase_append(&backend->choice, ", because %s", has_gpu ? "it is there and works" : cause.text);
    return true;
}

void backend_close(struct backend *backend)
{
    if (backend->detector)
        backend->detector->destroy(backend->detector);
    backend->detector = NULL;
}
