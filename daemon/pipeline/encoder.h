// Turns decisions into the bytes of an output format, and hands them on in batches of whole units.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/config/settings.h"
#include "dsp/receiver.h"

enum {
    ENCODER_BATCH_BYTES = 4096 // few system calls, yet small enough to queue thousands
};

// A sink keeps its own failures, so that one output's trouble never stops the receiver.
struct byte_sink {
    void (*write)(void *context, const uint8_t *bytes, size_t count);
    void *context;
};

// Starts zeroed but for the format and the sink.
struct encoder {
    enum output_format format;
    struct byte_sink sink;
    uint64_t spare; // its lowest spare_bits bits are the start of a packed byte
    size_t spare_bits;
    size_t batch_bytes;
    uint8_t batch[ENCODER_BATCH_BYTES];
};

void encoder_take(struct encoder *encoder, const struct decisions *decisions);

// Hands on the whole units that are held.
void encoder_emit(struct encoder *encoder);

// Fills the last unit with zeros, and hands on everything.
void encoder_finish(struct encoder *encoder);
