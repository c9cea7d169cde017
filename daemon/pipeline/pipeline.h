// One channel from samples to output bytes, as both the daemon and `pcmfm demod` run it. It knows
// nothing of sockets, files or threads, and allocates only when it is created.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/config/settings.h"
#include "daemon/pipeline/encoder.h"
#include "daemon/pipeline/joiner.h"
#include "daemon/pipeline/meter.h"
#include "daemon/pipeline/status.h"

struct pipeline;

struct pipeline *pipeline_create(const struct input_config *input,
                                 const struct channel_config *channel, struct byte_sink output,
                                 struct error *error);
void pipeline_destroy(struct pipeline *pipeline);

// The receiver's functions of the same names. When they return, the output has every whole unit
// that is decided.
bool pipeline_push(struct pipeline *pipeline, struct sample_run run, struct error *error);
bool pipeline_skip(struct pipeline *pipeline, uint64_t samples, struct error *error);
bool pipeline_drain(struct pipeline *pipeline, struct error *error);
bool pipeline_flush(struct pipeline *pipeline, struct error *error);

// Flushes for the last time, and fills the output's last unit with zeros.
bool pipeline_finish(struct pipeline *pipeline, struct error *error);

// Which back end was chosen, and why.
const char *pipeline_backend_choice(const struct pipeline *pipeline);

// The input sample up to which the bits are decided.
double pipeline_decided_samples(const struct pipeline *pipeline);

// Fills in the back end, the load, the input's level and the channel.
void pipeline_read_status(const struct pipeline *pipeline, enum meter_span span,
                          struct status *status);
