// Samples from a ZeroMQ sender, with or without a topic and GNU Radio's tags. One thread at a time
// may use it.
#pragma once

#include "daemon/input/connection.h"
#include "daemon/input/unpacker.h"

struct source;

// It does not attach the socket. The report must outlive it, and is written only by source_next.
struct source *source_open(const struct input_config *input, struct stream_report *report,
                           struct error *error);
void source_close(struct source *source);

struct message_socket *source_socket(struct source *source);

enum source_result {
    SOURCE_PIECE, // which is valid until the next call
    SOURCE_IDLE,
    SOURCE_FAILED,
};

// If it may wait, it does so for a few times CONNECTION_WAIT_MS at most.
enum source_result source_next(struct source *source, bool may_wait, struct stream_piece *piece,
                               struct error *error);
