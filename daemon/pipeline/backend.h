// Makes a receiver, on the CPU, on a GPU, or on the CPU with its detector on a GPU.
#pragma once

#include "daemon/base/text.h"
#include "daemon/config/settings.h"
#include "dsp/pcmfm/detector.h"
#include "dsp/receiver/receiver.h"
#include "gpu/receiver/cuda_receiver.h"

// Starts zeroed.
struct backend {
    struct receiver *receiver;
    struct detector *detector; // of a receiver on the host
    enum backend_kind kind;    // never auto
    struct phrase choice;      // what was chosen, for the log
};

// What a receiver is told about the channel.
struct receiver_settings backend_settings(const struct input_config *input,
                                          const struct channel_config *channel);

// Neither of these two falls back. Close the backend even if they fail.

// `kind` is cpu or cuda.
bool backend_open_host(struct backend *backend, const struct receiver_settings *settings,
                       struct bit_sink sink, enum backend_kind kind, int device_index,
                       struct error *error);
bool backend_open_gpu(struct backend *backend, const struct cuda_channel *channels,
                      size_t channel_count, size_t block_samples, int device_index,
                      struct error *error);

// Frees the receiver and the detector, and keeps the rest.
void backend_close(struct backend *backend);
