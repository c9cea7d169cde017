// Resolves each channel's placement, and creates receivers. placement.h has the table of cases.
#include "daemon/pipeline/placement.h"

#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/receiver/antennas.h"
#include "dsp/receiver/host_receiver.h"
#include "gpu/pcmfm/cuda_detector.h"

bool is_wide_fsk(const struct channel_config *channel)
{
    return channel->signal.mod_index.is_set &&
           channel->signal.mod_index.value > PCM_FM_MAX_MOD_INDEX;
}

// The GPU's front end has only the fused resampler, so `liquid` keeps the front end on the host.
enum placement placement_of(const struct channel_config *channel, bool auto_is_cpu)
{
    const enum backend_kind backend = channel->detector.backend;
    if (backend == BACKEND_CPU || (backend == BACKEND_AUTO && auto_is_cpu) ||
        is_wide_fsk(channel) || channel->takes_bits)
        return PLACEMENT_HOST;
    return resampler_of(channel) == RESAMPLER_FUSED ? PLACEMENT_WHOLE_GPU : PLACEMENT_GPU_DETECTOR;
}

bool share_samples(const struct channel_config *first, const struct channel_config *second)
{
    return first == second || (!channel_has_diversity(first) && !channel_has_diversity(second) &&
                               first->inputs[0] == second->inputs[0]);
}

static bool can_share(const struct channel_group *first, const struct channel_group *second)
{
    return first->placement == PLACEMENT_WHOLE_GPU && second->placement == PLACEMENT_WHOLE_GPU &&
           first->device_index == second->device_index;
}

size_t place_channels(const struct channel_config *channels, size_t channel_count, bool auto_is_cpu,
                      struct channel_group groups[MAX_CHANNELS])
{
    size_t group_count = 0;
    for (size_t index = 0; index < channel_count; index++) {
        const struct channel_group wanted = {.placement =
                                                 placement_of(&channels[index], auto_is_cpu),
                                             .device_index = (int)channels[index].detector.device};
        size_t at = 0;
        while (at < group_count &&
               !(can_share(&groups[at], &wanted) &&
                 share_samples(&channels[groups[at].members[0]], &channels[index])))
            at++;
        if (at == group_count)
            groups[group_count++] = wanted;
        groups[at].members[groups[at].count++] = index;
    }
    return group_count;
}

struct receiver_settings backend_settings(const struct input_config *input,
                                          const struct channel_config *channel)
{
    const struct signal_config *signal = &channel->signal;
    return (struct receiver_settings){
        .format = input->format,
        .swap_iq = input->swap_iq,
        .keeps_dc = !signal->removes_dc,
        .keeps_tones = !channel->notches,
        .keeps_pulses = !channel->blanks,
        .has_carrier_line =
            signal->removes_dc == CHOICE_AUTO && code_rule_of(channel->pcm.code).is_biphase,
        .sample_rate_hz = input->sample_rate_hz,
        .bit_rate_hz = symbol_rate_hz(channel),
        .frequency_offset_hz = signal_offset_hz(signal, input->center_frequency_hz.value),
        .search_range_hz = signal->search_range_hz.value,
        .mod_index_is_known = signal->mod_index.is_set,
        .mod_index = signal->mod_index.value,
        .premod = signal->premod,
        .resampler = resampler_of(channel),
        .equalizes = channel->equalizes,
        .detection = channel->detector.detection,
        .look_ahead_s = signal->look_ahead_s,
        .simd = simd_level_of(channel),
    };
}

struct receiver_settings receiver_settings_of(const struct settings *settings,
                                              const struct channel_config *channel)
{
    struct receiver_settings each[MAX_INPUTS] = {0};
    for (size_t slot = 0; slot < channel->input_count; slot++)
        each[slot] = backend_settings(channel_input(settings, channel, slot), channel);
    return channel->input_count > 1 && !channel->takes_bits
               ? antennas_sum_settings(each, channel->input_count)
               : each[0];
}

static bool find_gpu(struct backend *backend, int device_index, struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(device_index, &device, error))
        return false;
    phrase_append(&backend->choice, "cuda, %s GPU %d (%s)",
                  backend->placement == PLACEMENT_WHOLE_GPU ? "wholly on" : "on", device_index,
                  device.name);
    return true;
}

static bool create_wrappers(struct backend *backend, size_t channel_count, struct error *error)
{
    const bool is_on_gpu = backend->placement == PLACEMENT_WHOLE_GPU;
    return (backend->bound = look_ahead_create(channel_count, error)) &&
           (backend->search = wide_search_create(channel_count, is_on_gpu, error));
}

// Leaves in `sink` the one that the usual receiver must get.
static bool add_channel(struct backend *backend, const struct receiver_settings *settings,
                        struct bit_sink *sink, struct error *error)
{
    return look_ahead_add_channel(backend->bound, settings, sink, error) &&
           wide_search_add_channel(backend->search, settings, sink, error);
}

// `usual` is NULL if it could not be created.
static bool wrap(struct backend *backend, struct receiver *usual)
{
    backend->usual = usual;
    backend->receiver =
        usual ? look_ahead_wrap(backend->bound, wide_search_wrap(backend->search, usual)) : NULL;
    return usual != NULL;
}

bool backend_open_host(struct backend *backend, const struct receiver_settings *settings,
                       struct bit_sink sink, enum placement placement, int device_index,
                       struct error *error)
{
    *backend = (struct backend){.placement = placement};
    if (placement == PLACEMENT_HOST) {
        phrase_append(&backend->choice, "cpu (%s)", simd_level_name(settings->simd));
        backend->detector = cpu_detector_create(settings->premod, settings->simd, error);
    } else if (find_gpu(backend, device_index, error)) {
        backend->detector = cuda_detector_create(settings->premod, device_index, error);
    }
    return backend->detector && create_wrappers(backend, 1, error) &&
           add_channel(backend, settings, &sink, error) &&
           wrap(backend, host_receiver_create(settings, backend->detector, sink, error));
}

bool backend_open_gpu(struct backend *backend, const struct cuda_channel *channels,
                      size_t channel_count, size_t block_samples, int device_index,
                      struct error *error)
{
    *backend = (struct backend){.placement = PLACEMENT_WHOLE_GPU};
    if (!find_gpu(backend, device_index, error) || !create_wrappers(backend, channel_count, error))
        return false;
    struct cuda_channel searched[MAX_CHANNELS];
    for (size_t at = 0; at < channel_count; at++) {
        searched[at] = channels[at];
        if (!add_channel(backend, &channels[at].settings, &searched[at].sink, error))
            return false;
    }
    return wrap(backend,
                cuda_receiver_create(searched, channel_count, block_samples, device_index, error));
}

void backend_restart_in_mid_stream(struct backend *backend)
{
    host_receiver_restart(backend->usual);
    wide_search_restart_in_mid_stream(backend->search);
    look_ahead_restart(backend->bound, 0);
}

void backend_resume(struct backend *backend, struct bit_boundary reached, uint64_t next_sample)
{
    look_ahead_restart(backend->bound, next_sample);
    wide_search_restart(backend->search, next_sample);
    host_receiver_resume(backend->usual, reached, next_sample);
}

void backend_close(struct backend *backend)
{
    wide_search_destroy(backend->search);
    look_ahead_destroy(backend->bound);
    if (backend->detector)
        backend->detector->destroy(backend->detector);
    backend->search = NULL;
    backend->bound = NULL;
    backend->receiver = backend->usual = NULL;
    backend->detector = NULL;
}
