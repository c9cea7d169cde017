// What an encoder hands on: whole units of its format, with the stamp of their first bit.
#pragma once

#include "dsp/pcm/data_run.h"

enum {
    USUAL_MESSAGE_BYTES = 4096,     // few system calls, yet small enough to queue thousands
    MAX_MESSAGE_BYTES = 4096 + 256, // the longest unit: a frame of 16384 bits as JSON
};

enum message_role {
    MESSAGE_STANDALONE,
    // It comes every second, for readers that join late. A file begins with one, and needs no more.
    MESSAGE_PREAMBLE,
    MESSAGE_DEPENDENT, // on a preamble
};

struct message {
    const uint8_t *bytes;
    size_t count;
    struct time_tag time_tag;
    enum message_role role;
    // More is missing before it than its format can show, so a file must begin anew with it. No
    // unit spans that loss.
    bool follows_long_loss;
};

// A sink keeps its own failures, so that one output's trouble never stops the receiver.
struct message_sink {
    void (*write)(void *context, const struct message *message);
    void *context;
    size_t most_bytes;   // of a message, unless one unit is longer; USUAL_MESSAGE_BYTES at most
    bool is_byte_stream; // so its reader cannot tell where a message ends
};
