// Bounds in time how long a receiver holds its bits, on the host or on a GPU. The method is our
// own.
//
// The stages look some thousands of bits ahead, which is seconds on a slow link. They are left as
// they are. Instead, the receiver is asked at fixed places in the stream for a preview: the bits as
// they would be if the input ended there. Those that are due go out early, and are left out when
// the receiver comes to them again:
//
//     -- decided in full --|-- sent early --|-- due --|-- only looked at --| newest sample
//
// An early bit has all the past that it would have had, and some hundreds of bits of the future.
// On a steady link that is as good, since every average lies mostly in the past. While a signal is
// being acquired there is no past, so those bits wait longer.
#pragma once

#include "dsp/receiver/receiver.h"

struct preview_schedule {
    uint64_t interval_samples; // 0 if there is no bound, or the stages keep it by themselves
    double least_age_samples;  // of a bit that goes early
    // A machine might not keep up with so short an interval. Previews are then made only at a
    // drain, when the caller has nothing else to do, so the soft bits depend on when that is.
    bool follows_drains;
};

struct preview_schedule preview_schedule_of(const struct receiver_settings *settings);

struct look_ahead;

// It has no channels yet, and room for so many.
struct look_ahead *look_ahead_create(size_t most_channels, struct error *error);
// Leaves the receiver that it wraps. NULL is allowed.
void look_ahead_destroy(struct look_ahead *bound);

// Takes the channel's sink, and leaves in its place the one that the inner receiver must get. A
// channel that needs no previews keeps its sink, and costs nothing.
bool look_ahead_add_channel(struct look_ahead *bound, const struct receiver_settings *settings,
                            struct bit_sink *sink, struct error *error);
// Returns the bounded receiver. To destroy that is to destroy the inner one too.
struct receiver *look_ahead_wrap(struct look_ahead *bound, struct receiver *inner);

// Makes it as new, from an input sample on. The caller does the same for the inner receiver.
void look_ahead_restart(struct look_ahead *bound, uint64_t next_sample);
