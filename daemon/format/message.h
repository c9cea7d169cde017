// A message is what an encoder hands to a sink: whole units of its format, with the time tag of
// their first bit.
#pragma once

#include "daemon/base/timeline.h"
#include "dsp/pcm/frame_format.h"
#include "dsp/pcm/time_tag.h"

enum {
    USUAL_MESSAGE_BYTES = 4096, // few system calls, yet small enough to queue thousands
    // The longest unit is a frame as JSON: a digit for 4 bits, and the other members.
    MAX_MESSAGE_BYTES = MAX_FRAME_BITS / 4 + 256,
    MAX_HEADER_BYTES = 320, // with the longest name and the largest numbers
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
    struct timeline *timeline; // that its samples are on
    enum message_role role;
    // More is missing before it than its format can show, so it must begin a new file. No unit
    // spans that loss.
    bool follows_long_loss;
};

// A sink handles its own failures, so that one output never stops the receiver.
struct message_sink {
    void (*write)(void *context, const struct message *message);
    void *context;
    size_t most_bytes;   // of a message, unless one unit is longer; USUAL_MESSAGE_BYTES at most
    bool is_byte_stream; // so its reader cannot tell where a message ends
};

// Writes the JSON that `output.header` puts before a message, and returns its length.
size_t time_tag_json_header(char text[MAX_HEADER_BYTES], const char *channel, uint64_t sequence,
                            struct time_tag time_tag, struct timeline *timeline);

struct json_number {
    char text[16];
};

// To two decimal places, or null without lock.
struct json_number time_tag_json_ebn0_db(struct time_tag time_tag);
