// One channel's whole receiver: raw samples go in and decisions come out.
// The decisions do not depend on how the samples are cut into calls.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/detector.h"
#include "dsp/error.h"
#include "dsp/link_estimate.h"
#include "dsp/receiver_settings.h"

// Consecutive bits that share one estimate of the link.
struct decisions {
    uint64_t first_bit;  // counts from 0 and leaves no hole
    double first_sample; // the input sample where that bit begins
    size_t count;
    const float *margins; // positive for a 1; exactly 0 for a bit that stands in for lost samples
    struct link_estimate link;
};

// Called from within the functions below, on the caller's thread.
struct decision_sink {
    void (*take)(void *context, const struct decisions *decisions);
    void *context;
};

struct receiver;

// The detector stays the caller's, and must outlive the receiver. Only this function allocates.
struct receiver *receiver_create(const struct receiver_settings *settings,
                                 struct detector *detector, struct decision_sink sink,
                                 struct error *error);
void receiver_destroy(struct receiver *receiver);

// The next four fail only if the detector does, after which the receiver can only be destroyed.

// Takes `count` whole samples, at any alignment. Some thousands of bits stay held for look-ahead.
bool receiver_push(struct receiver *receiver, const void *samples, size_t count,
                   struct error *error);

// Hands over what is ready without waiting for a block to fill. It changes no decision; a live
// caller uses it whenever it runs out of samples.
bool receiver_drain(struct receiver *receiver, struct error *error);

// Decides every bit that is held, for the end of the input or a pause in it. More samples may
// follow: the bits then go on without a slip or a repeat.
bool receiver_flush(struct receiver *receiver, struct error *error);

// Says that `count` samples were lost here. Zero bits stand in for up to a second of them, and the
// receiver then acquires afresh. That costs as much as some thousands of bits, so lose rarely.
bool receiver_skip(struct receiver *receiver, uint64_t count, struct error *error);

// The sum of |sample|^2 over the samples pushed since the last call; full scale is 1.
double receiver_take_input_energy(struct receiver *receiver);
