// The `zmq` source: samples from a ZeroMQ PUB or PUSH socket, with or without a topic and GNU
// Radio's stream tags.
#pragma once

#include "daemon/source/source.h"

extern const struct source_kind ZMQ_SOURCE;
