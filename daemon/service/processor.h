// A thread that takes samples from the ring through one pipeline.
#pragma once

#include <stdbool.h>

#include "daemon/pipeline/pipeline.h"
#include "daemon/pipeline/ring.h"
#include "daemon/pipeline/status_board.h"

struct processor;

// The pipeline is the thread's until it has been stopped. `reader` is its number at the ring.
struct processor *processor_start(struct pipeline *pipeline, struct ring *ring, size_t reader,
                                  struct status_board *board, double sample_rate_hz,
                                  struct error *error);

// The ring must have been closed. The thread publishes what can be decided in time, and ends. False
// if it had failed.
bool processor_stop(struct processor *processor, struct error *error);
void processor_destroy(struct processor *processor);

// Any thread may ask these, and neither waits for the receiver.

bool processor_has_failed(const struct processor *processor);

// By clock_now_s. It moves on at least ten times a second unless the thread hangs, with input or
// without.
double processor_last_turn_s(const struct processor *processor);
