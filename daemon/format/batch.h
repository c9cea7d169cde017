// Gathers units into messages. The bits of one message follow each other, and are all in lock or
// all without, so that one stamp tells of them all.
#pragma once

#include "daemon/format/message.h"

// Starts zeroed but for the sink.
struct batch {
    struct message_sink sink;
    struct time_tag time_tag;
    size_t count;
    size_t units;
    bool follows_long_loss;
    uint8_t bytes[MAX_MESSAGE_BYTES];
};

void batch_send(struct batch *batch);

// Where up to `bytes` more are to be written, which the caller then adds to the count. What is
// held is sent first if they cannot join it.
static inline uint8_t *batch_make_room(struct batch *batch, struct time_tag time_tag, size_t bytes)
{
    if (batch->count + bytes > batch->sink.most_bytes ||
        time_tag_is_locked(time_tag) != time_tag_is_locked(batch->time_tag))
        batch_send(batch);
    if (batch->count == 0)
        batch->time_tag = time_tag;
    return batch->bytes + batch->count;
}

// For a format whose units hold many bits. `bits` is how many.
struct unit {
    const void *bytes;
    size_t count;
    struct time_tag time_tag;
    size_t bits;
};
void batch_add_unit(struct batch *batch, struct unit unit, double bit_rate_hz);
