// The thread that moves samples from the input socket into the ring.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/config/settings.h"
#include "daemon/output/timeline.h"
#include "daemon/pipeline/ring.h"

struct ingest;

// Opens the socket and starts the thread. The arguments must outlive it. The timeline is begun
// before the first samples go into the ring.
struct ingest *ingest_start(const struct input_config *input, struct ring *ring,
                            struct timeline *timeline, struct error *error);

// Takes in what ZeroMQ has already received, and ends the thread. False if it had failed.
bool ingest_stop(struct ingest *ingest, struct error *error);
void ingest_destroy(struct ingest *ingest);

// Any thread may ask these.
bool ingest_has_failed(const struct ingest *ingest);
uint64_t ingest_disconnects(const struct ingest *ingest);
