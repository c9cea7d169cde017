// Decides where each channel's receiver runs, and creates it there.
//
//   detector.backend   resampler.kind   placement
//   cpu                any              the host
//   cuda or auto       liquid           the detector on a GPU, and the other stages on the host
//   cuda or auto       fused or auto    the whole receiver on a GPU
//
// On the host, host_pipelines.c may then put narrow channels behind one channelizer.
// A channel whose stated index is over 2.5 runs on the host in any case, and so does one that takes
// bits. Several antennas are combined on the host, and the placement is that of their sum's
// receiver. If the GPU does not work, pipeline_set.c moves an `auto` channel to the host.
#pragma once

#include "daemon/base/text.h"
#include "daemon/config/settings.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/receiver/look_ahead.h"
#include "dsp/receiver/wide_search.h"
#include "gpu/receiver/cuda_receiver.h"

enum placement {
    PLACEMENT_HOST,
    PLACEMENT_GPU_DETECTOR,
    PLACEMENT_WHOLE_GPU,
};

bool is_wide_fsk(const struct channel_config *channel);

// `auto_is_cpu` says that the caller has found the CPU faster for its input.
enum placement placement_of(const struct channel_config *channel, bool auto_is_cpu);

// The channels of one receiver. Only a receiver that is wholly on a GPU has more than one.
struct channel_group {
    enum placement placement;
    int device_index; // of the GPU
    size_t count;
    size_t members[MAX_CHANNELS]; // positions among the settings' channels
};

// Channels of one input that run wholly on the same GPU share a group, so that the samples are
// uploaded once. No GPU is probed. Returns the number of groups, which are in the order of their
// first channels.
size_t place_channels(const struct channel_config *channels, size_t channel_count, bool auto_is_cpu,
                      struct channel_group groups[MAX_CHANNELS]);

// A receiver at its placement. It starts zeroed.
struct backend {
    enum placement placement;
    struct receiver *receiver; // the bound, around the search, around the usual receiver
    struct look_ahead *bound;
    struct wide_search *search;
    struct receiver *usual;
    struct detector *detector; // NULL if the receiver is wholly on a GPU
    struct phrase choice;      // the placement in words, for the log
};

// Translates a channel's keys into a receiver's settings.
struct receiver_settings backend_settings(const struct input_config *input,
                                          const struct channel_config *channel);

// Those of the receiver that the channel has: for several antennas, that of their sum.
struct receiver_settings receiver_settings_of(const struct settings *settings,
                                              const struct channel_config *channel);

// Whether the two channels' receivers take the same samples.
bool share_samples(const struct channel_config *first, const struct channel_config *second);

// The first serves PLACEMENT_HOST and PLACEMENT_GPU_DETECTOR, and the second PLACEMENT_WHOLE_GPU.
// Neither falls back. Close the back end even if they fail.
bool backend_open_host(struct backend *backend, const struct receiver_settings *settings,
                       struct bit_sink sink, enum placement placement, int device_index,
                       struct error *error);
bool backend_open_gpu(struct backend *backend, const struct cuda_channel *channels,
                      size_t channel_count, size_t block_samples, int device_index,
                      struct error *error);

// As host_receiver_restart, for a part of a stream that is not its first; and as
// host_receiver_resume.
void backend_restart_in_mid_stream(struct backend *backend);
void backend_resume(struct backend *backend, struct bit_boundary reached, uint64_t next_sample);

// Frees the receiver and the detector. The placement and its description stay valid.
void backend_close(struct backend *backend);
