// One receiver and its channels, from samples to output bytes, as both the daemon and `pcmfm demod`
// run it. It knows nothing of sockets, files or threads, and allocates only when it is created.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/base/ring.h"
#include "daemon/pipeline/channel.h"
#include "daemon/pipeline/placement.h"
#include "daemon/pipeline/status.h"

struct pipeline {
    struct backend backend;
    uint64_t next_sample; // of the input, with the lost ones counted
    size_t channel_count;
    struct channel *channels[MAX_CHANNELS];
    struct pipeline *next_failed; // in a set's list of those whose GPU has failed
};

// Frees it, with its receiver and its channels.
void pipeline_destroy(struct pipeline *pipeline);

// Takes the block's gap, if it has one, and then its samples at their centre frequency.
bool pipeline_take(struct pipeline *pipeline, const struct ring_view *block, struct error *error);

// The receiver's functions of the same names. When they return, the outputs have every whole unit
// that is decided. Skipping no samples marks a break whose length is not known.
bool pipeline_push(struct pipeline *pipeline, struct sample_run run, struct error *error);
bool pipeline_skip(struct pipeline *pipeline, uint64_t samples, struct error *error);
bool pipeline_drain(struct pipeline *pipeline, struct error *error);
bool pipeline_flush(struct pipeline *pipeline, struct error *error);

// The radio's centre is now this. The channels that are given by their radio frequency follow their
// signals, and the others stay at their offsets. It does nothing if no signal has moved far.
bool pipeline_retune(struct pipeline *pipeline, double center_frequency_hz, struct error *error);

// Flushes for the last time, and fills each output's last unit with zeros.
bool pipeline_finish(struct pipeline *pipeline, struct error *error);

// The same for the channels that are ending. The other channels keep the bits that they hold, since
// deciding them early would make them worse.
bool pipeline_wind_up(struct pipeline *pipeline, struct error *error);
size_t pipeline_count_ending(const struct pipeline *pipeline);

// Fills in the pipeline's own channels. The one that has the first fills in the input's level too.
void pipeline_read_status(const struct pipeline *pipeline, enum meter_span span,
                          struct status *status);
