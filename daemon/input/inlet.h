// Samples from a ZeroMQ sender, with or without a topic and GNU Radio's tags. One thread at a time
// may use it.
#pragma once

#include "daemon/input/connection.h"
#include "daemon/input/unpacker.h"

struct inlet;

// It does not attach the socket. The report must outlive it, and is written only by inlet_next.
struct inlet *inlet_open(const struct input_config *input, struct stream_report *report,
                         struct error *error);
void inlet_close(struct inlet *inlet);

struct message_socket *inlet_socket(struct inlet *inlet);

enum inlet_result {
    INLET_PIECE, // which is valid until the next call
    INLET_IDLE,
    INLET_FAILED,
};

// If it may wait, it does so for a few times CONNECTION_WAIT_MS at most.
enum inlet_result inlet_next(struct inlet *inlet, bool may_wait, struct stream_piece *piece,
                             struct error *error);
