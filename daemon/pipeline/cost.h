// Estimates what a channel costs on a CPU core and on a GPU, in seconds of work for each second of
// input. The estimates only choose where channels run. They come from the settings and never from a
// clock, so the same command always makes the same choice and gives the same bits.
#pragma once

#include "dsp/receiver/receiver_settings.h"

// The detector alone, and all of a receiver on the host, which includes it.
double cost_of_detector_on_core(const struct receiver_settings *settings);
double cost_on_core(const struct receiver_settings *settings);

// A channelizer's shared part, and a receiver behind it with its own part of the channelizer.
double cost_of_forward_fft(const struct receiver_settings *settings, size_t block_samples);
double cost_behind_channelizer(const struct receiver_settings *settings, size_t decimation);

// The kernels of a receiver that is wholly on a GPU, without the upload.
double cost_on_gpu(const struct receiver_settings *settings);
