// Gathers units into messages. The bits of one message follow each other, and are all in lock or
// all without, so that one stamp tells of them all.
#pragma once

#include "daemon/output/message.h"

// Starts zeroed but for the sink.
struct batch {
    struct message_sink sink;
    struct stamp stamp;
    size_t count;
    size_t units;
    uint8_t bytes[MAX_MESSAGE_BYTES];
};

// Where up to `bytes` more are to be written, which the caller then adds to the count. What is
// held is sent first if they cannot join it.
uint8_t *batch_make_room(struct batch *batch, struct stamp stamp, size_t bytes);

// For a format whose units hold many bits. `bits` is how many.
struct unit {
    const void *bytes;
    size_t count;
    struct stamp stamp;
    size_t bits;
};
void batch_add_unit(struct batch *batch, struct unit unit, double bit_rate_hz);

void batch_send(struct batch *batch);
