// One receiver and its channels, from samples to output bytes, as both the daemon and `pcmfm demod`
// run it. It knows nothing of sockets, files or threads, and allocates only when it is created.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/pipeline/channel.h"
#include "daemon/pipeline/placement.h"

struct pipeline {
    struct backend backend;
    struct receiver *band;      // or NULL; the back end then has only this as its receiver
    uint64_t next_sample;       // of the input, with the lost ones counted
    uint64_t step_first_sample; // where that was when its diversity stage was last called
    size_t channel_count;
    struct channel *channels[MAX_CHANNELS];
    struct pipeline *next_failed; // in a set's list of those whose GPU has failed
};

// Frees it, with its receiver and its channels.
void pipeline_destroy(struct pipeline *pipeline);

// Each function below fails only if a GPU does. When it returns, the sinks have every whole unit
// that the receiver has decided.

// Takes the block's gap, if it has one, and then its samples at their centre frequency.
bool pipeline_take(struct pipeline *pipeline, const struct sample_block *block,
                   struct error *error);

// For a pipeline with a diversity stage, which has one channel. `slot` is an input's place among
// that channel's. The first is as diversity_stage_take, and the others as in struct diversity.
bool pipeline_take_from(struct pipeline *pipeline, size_t slot, struct sample_block *block,
                        struct error *error);
bool pipeline_set_away(struct pipeline *pipeline, size_t slot, struct error *error);
bool pipeline_take_back(struct pipeline *pipeline, size_t slot, struct error *error);

// These call the receiver's functions of the same names; see dsp/receiver/receiver.h.
bool pipeline_drain(struct pipeline *pipeline, struct error *error);
bool pipeline_flush(struct pipeline *pipeline, struct error *error);

// Flushes for the last time, and pads each output's last unit with zeros.
bool pipeline_finish(struct pipeline *pipeline, struct error *error);

// The same for the channels that are ending. The other channels keep the bits that they hold, since
// deciding them early would make them worse.
bool pipeline_finish_ending(struct pipeline *pipeline, struct error *error);
size_t pipeline_count_ending(const struct pipeline *pipeline);

// Fills in the pipeline's own channels, and the level of each input whose first channel it has.
void pipeline_read_status(const struct pipeline *pipeline, enum meter_span span,
                          struct status *status);
