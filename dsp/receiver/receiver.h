// A whole receiver, on the host or on a GPU: raw samples go in, and each of its channels' decisions
// come out. They do not depend on how the samples are cut into calls.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"
#include "dsp/base/soft_bits.h"
#include "dsp/equalizer/equalizer.h"
#include "dsp/pcmfm/eye.h"
#include "dsp/receiver/receiver_settings.h"

struct input_energy {
    double energy; // the sum of |sample|^2; full scale is 1
    uint64_t samples;
};

// None of these allocates. They fail only if a GPU does, after which the receiver can only be
// destroyed.
struct receiver {
    // Takes `count` whole samples, at any alignment. Some thousands of bits stay held for
    // look-ahead.
    bool (*push)(struct receiver *receiver, const void *samples, size_t count, struct error *error);

    // Hands over what is ready without waiting for a block to fill. It changes no decision; a live
    // caller uses it whenever it runs out of samples. look_ahead.h has the one exception.
    bool (*drain)(struct receiver *receiver, struct error *error);

    // Decides every bit that is held, for the end of the input or a pause in it. More samples may
    // follow: the bits then go on without a slip or a repeat.
    bool (*flush)(struct receiver *receiver, struct error *error);

    // Says that `count` samples were lost here. Zero bits stand in for up to a second of them, and
    // the receiver then acquires afresh. That costs as much as some thousands of bits, so lose
    // rarely.
    bool (*lose)(struct receiver *receiver, uint64_t count, struct error *error);

    // Says that the radio was retuned here: each channel's signal now lies at its own entry of
    // `offsets_hz` from the centre. The receiver decides what it holds and acquires afresh, with
    // the count of bits kept. A channel that now lies outside the capture gets silence.
    bool (*retune)(struct receiver *receiver, const double *offsets_hz, struct error *error);

    // What has been measured of the input since the last call. On a GPU that trails what was
    // pushed.
    struct input_energy (*take_input_energy)(struct receiver *receiver);

    // For a channel that has an equalizer, by its place among the receiver's.
    struct equalizer_view (*view_equalizer)(const struct receiver *receiver, size_t channel);

    // What a channel's notch is removing, and how much it and the blanker have done since the last
    // call.
    struct interference_view (*take_interference)(struct receiver *receiver, size_t channel);

    void (*destroy)(struct receiver *receiver);

    // Straight after a drain: delivers what a flush would, for the channels that are marked, and
    // then takes it all back, so that the same bits come again. Only look_ahead.c calls it, so a
    // receiver that lies outside that leaves it NULL.
    bool (*preview)(struct receiver *receiver, const bool *channels, struct error *error);

    // These two are only for a receiver that has just been drained, and has several channels. The
    // first decides the bits that one channel holds, and leaves the others as they are. After the
    // second, the later channels move up. A receiver that can have only one leaves them NULL.
    bool (*flush_channel)(struct receiver *receiver, size_t channel, struct error *error);
    void (*remove_channel)(struct receiver *receiver, size_t channel);
};

// Also for NULL.
static inline void receiver_destroy(struct receiver *receiver)
{
    if (receiver)
        receiver->destroy(receiver);
}
