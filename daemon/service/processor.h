// The thread that takes samples from the ring through the pipeline.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/pipeline/pipeline.h"
#include "daemon/service/ring.h"

struct processor;

// The pipeline is the thread's until it has been stopped.
struct processor *processor_start(struct pipeline *pipeline, struct ring *ring,
                                  double sample_rate_hz, struct error *error);

// Closes the ring, whose producer must have ended. Publishes what can be decided in time, counts
// the rest as dropped, and ends the thread. False if it had failed.
bool processor_stop(struct processor *processor, struct error *error);
void processor_destroy(struct processor *processor);

// Any thread may ask these, and none of them waits for the receiver.

bool processor_has_failed(const struct processor *processor);

// Grows at least ten times a second unless the thread hangs, with input or without.
uint64_t processor_heartbeats(const struct processor *processor);

// The pipeline's part of the status, and the latency.
struct status processor_read_status(struct processor *processor);
