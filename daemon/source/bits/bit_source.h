// The two sources of another receiver's bits: a ZeroMQ socket, and a file or a pipe. A sample of
// either is one bit_sample.
#pragma once

#include "daemon/source/source.h"

extern const struct source_kind LIVE_BIT_SOURCE, BIT_FILE_SOURCE;

// Opens a file whose format may not be known yet. It must be, when the source is started.
struct source *bit_file_open(const char *path, struct stop_signal stop, struct error *error);

// What the start of the file says of itself.
struct bit_file_facts {
    bool has_format;
    enum bit_format format;
    struct optional_number bit_rate_hz;
};

bool bit_file_examine(struct source *source, struct bit_file_facts *facts, struct error *error);
// Looks further for the format, for a stream that was joined within a packet.
bool bit_file_search(struct source *source, struct bit_file_facts *facts, struct error *error);
