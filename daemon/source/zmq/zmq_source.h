// Samples from a ZeroMQ sender, with or without a topic and GNU Radio's tags. One thread at a time
// may use it.
#pragma once

#include "daemon/source/zmq/connection.h"
#include "daemon/source/zmq/unpacker.h"

struct inlet;

// It does not attach the socket. The report must outlive it, and is not written until the inlet is
// read or given settings.
struct inlet *inlet_open(const struct input_config *input, struct stream_report *report,
                         struct error *error);
void inlet_close(struct inlet *inlet);

// For an input with the same socket and topic. The format can change only between frames.
void inlet_take_settings(struct inlet *inlet, const struct input_config *input);

// Goes on with the account of a stream that `earlier` has read to the end of a frame, so that what
// is missed between the two is counted.
void inlet_take_over(struct inlet *inlet, const struct inlet *earlier);

struct message_socket *inlet_socket(struct inlet *inlet);

enum inlet_result {
    INLET_PIECE, // which is valid until the next call
    INLET_IDLE,
    INLET_FAILED,
};

// If it may wait, it does so for a few times CONNECTION_WAIT_MS at most.
enum inlet_result inlet_next(struct inlet *inlet, bool may_wait, struct stream_piece *piece,
                             struct error *error);

// The same, for what is left of the frame in hand. False if nothing is.
bool inlet_next_of_frame(struct inlet *inlet, struct stream_piece *piece);

// Whether another has come, or comes within CONNECTION_WAIT_MS. The latest piece stays valid.
bool inlet_has_message(struct inlet *inlet, bool may_wait);
