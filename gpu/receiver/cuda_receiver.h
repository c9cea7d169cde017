// A receiver that runs wholly on an NVIDIA GPU: raw samples are uploaded once for all its channels,
// and soft bits come back. A build without CUDA has these functions too, and there they fail.
#pragma once

#include "gpu/base/device.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "dsp/receiver/receiver.h"

// All of a receiver's channels have the same format, sample rate and order of I and Q.
struct cuda_channel {
    struct receiver_settings settings;
    struct bit_sink sink;
};

// Work starts when `block_samples` have been pushed, or on a drain or a preview. Longer blocks take
// more memory on the GPU, and from about 2^24 samples keep the bus full. The receiver may be
// created on one thread and then used on another.
struct receiver *cuda_receiver_create(const struct cuda_channel *channels, size_t channel_count,
                                      size_t block_samples, int device_index, struct error *error);

// Both are totals since the last call.
struct gpu_times {
    double busy_s;   // in which the GPU had a job of this receiver's
    double waited_s; // in which the receiver's functions only waited for those jobs
};

struct gpu_times cuda_receiver_take_times(struct receiver *base);

#ifdef __cplusplus
}
#endif
