#include "daemon/pipeline/backend.h"

#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/receiver/host_receiver.h"
#include "gpu/pcmfm/cuda_detector.h"

struct receiver_settings backend_settings(const struct input_config *input,
                                          const struct channel_config *channel)
{
    const struct signal_config *signal = &channel->signal;
    return (struct receiver_settings){
        .format = input->format,
        .swap_iq = input->swap_iq,
        .keeps_dc = !signal->removes_dc,
        .has_carrier_line =
            signal->removes_dc == CHOICE_AUTO && code_rule_of(channel->pcm.code).is_biphase,
        .sample_rate_hz = input->sample_rate_hz,
        .bit_rate_hz = symbol_rate_hz(channel),
        .frequency_offset_hz = signal->frequency_offset_hz,
        .search_range_hz = signal->search_range_hz.value,
        .mod_index_is_known = signal->mod_index.is_set,
        .mod_index = signal->mod_index.value,
        .premod = signal->premod,
        .resampler = channel->resampler,
        .equalizes = channel->equalizes,
        .detection = channel->detector.detection,
        .simd = simd_level_of(channel),
    };
}

static bool choose_gpu(struct backend *backend, const char *how, int device_index,
                       struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(device_index, &device, error))
        return false;
    *backend = (struct backend){.kind = BACKEND_CUDA};
    phrase_append(&backend->choice, "cuda, %s GPU %d (%s)", how, device_index, device.name);
    return true;
}

static bool open_detector(struct backend *backend, const struct receiver_settings *settings,
                          enum backend_kind kind, int device_index, struct error *error)
{
    if (kind == BACKEND_CPU) {
        *backend = (struct backend){.kind = BACKEND_CPU};
        phrase_append(&backend->choice, "cpu (%s)", simd_level_name(settings->simd));
        backend->detector = cpu_detector_create(settings->premod, settings->simd, error);
    } else if (choose_gpu(backend, "on", device_index, error)) {
        backend->detector = cuda_detector_create(settings->premod, device_index, error);
    }
    return backend->detector != NULL;
}

bool backend_open_host(struct backend *backend, const struct receiver_settings *settings,
                       struct bit_sink sink, enum backend_kind kind, int device_index,
                       struct error *error)
{
    if (!open_detector(backend, settings, kind, device_index, error))
        return false;
    backend->receiver = host_receiver_create(settings, backend->detector, sink, error);
    return backend->receiver != NULL;
}

bool backend_open_gpu(struct backend *backend, const struct cuda_channel *channels,
                      size_t channel_count, size_t block_samples, int device_index,
                      struct error *error)
{
    if (choose_gpu(backend, "wholly on", device_index, error))
        backend->receiver =
            cuda_receiver_create(channels, channel_count, block_samples, device_index, error);
    return backend->receiver != NULL;
}

void backend_close(struct backend *backend)
{
    receiver_destroy(backend->receiver);
    if (backend->detector)
        backend->detector->destroy(backend->detector);
    backend->receiver = NULL;
    backend->detector = NULL;
}
