// A receiver for one channel whose front end and synchroniser run on the CPU.
#pragma once

#include "dsp/cpm/bit_counter.h"
#include "dsp/pcmfm/detector.h"
#include "dsp/receiver/receiver.h"

// The detector stays the caller's, and must outlive the receiver.
struct receiver *host_receiver_create(const struct receiver_settings *settings,
                                      struct detector *detector, struct bit_sink sink,
                                      struct error *error);

// Makes it as new, which is far cheaper than designing another. It must just have been drained.
void host_receiver_restart(struct receiver *base);

// Has a new one go on from `next_sample`, where another receiver's decisions ended at `reached`.
// Zero bits stand in for what lies between, as after a loss.
void host_receiver_resume(struct receiver *base, struct bit_boundary reached, uint64_t next_sample);
