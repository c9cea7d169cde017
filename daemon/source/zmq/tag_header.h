// Reads and writes the header that GNU Radio's ZeroMQ sinks (gr-zeromq) put before the samples when
// "Pass Tags" is on.
#pragma once

#include "daemon/base/field.h"
#include "daemon/source/pmt.h"

enum {
    MAX_TAG_BYTES = 1 << 20, // of one message; a radio's take some hundreds
    MAX_WRITTEN_HEADER_BYTES = 64,
};

// An item is what the flowgraph's port carries: a sample, a part of one, or a vector of them.
struct tag_header {
    uint64_t first_item; // of this message, in the sender's stream
    struct bytes tags;   // those not yet taken
    struct bytes items;
};

enum tag_kind {
    TAG_TIME,      // rx_time
    TAG_RATE,      // rx_rate
    TAG_FREQUENCY, // rx_freq
};

struct tag {
    enum tag_kind kind;
    uint64_t item;
    int64_t utc_ns; // of a time
    double hz;      // of the others
};

// Whether the frame begins with the header's magic number and version. Samples may do so by chance.
bool tag_header_has_mark(struct bytes frame);

// Returns NULL, or what is wrong, as a clause about "it".
const char *tag_header_read(struct tag_header *header, struct bytes frame);

// Gives the next tag. It skips those of other names, and those whose value makes no sense.
bool tag_header_next(struct tag_header *header, struct tag *tag);

// Writes a header, with an rx_freq tag on the first item if there is a centre. Returns its length.
size_t tag_header_write(uint8_t header[MAX_WRITTEN_HEADER_BYTES], uint64_t first_item,
                        struct optional_number center_frequency_hz);
