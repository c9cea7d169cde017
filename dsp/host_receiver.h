// A receiver for one channel whose front end and synchroniser run on the CPU.
#pragma once

#include "dsp/detector.h"
#include "dsp/receiver.h"

// The detector stays the caller's, and must outlive the receiver.
struct receiver *host_receiver_create(const struct receiver_settings *settings,
                                      struct detector *detector, struct decision_sink sink,
                                      struct error *error);

// Makes it as new, which is far cheaper than designing another. It must just have been drained.
void host_receiver_restart(struct receiver *base);
