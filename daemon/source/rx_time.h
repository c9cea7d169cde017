// Reads a radio's rx_time tags, live or from a file: which of their jumps are lost samples, and
// which are the jitter or the drift of another clock, as when a program stamps by the host's.
#pragma once

#include "daemon/base/timeline.h"

// A longer jump than this is another sender, or a clock that has been set.
#define LONGEST_LOSS_S 3600.0

// The sums of the recent jumps that were no loss, and of the times before them.
struct tag_drift {
    double jumps_ns, passed_ns;
    bool is_borne_out; // by a jump that would otherwise have been a loss
};

// Starts zeroed.
struct rx_time {
    uint64_t count;       // since the clock was set
    struct anchor latest; // its source is none until there has been a tag
    struct anchor dating; // the latest tag that set the time
    double jitter_ns;     // the longest recent jump back, which no loss can explain
    double jittery_tags;  // how many have come since the first such jump
    struct tag_drift drift;
};

// The tag's `sample` counts the losses that were known before. Returns how many more were lost
// just before it. `dating` then gives the time of the samples.
uint64_t rx_time_take(struct rx_time *tags, struct anchor tag);

// True for the first few, whose jumps only later tags can tell from losses.
bool rx_time_are_new(const struct rx_time *tags);

// Learns the jitter and the drift from the tags that are to be taken next, as they stand now.
void rx_time_look_ahead(struct rx_time *tags, const struct anchor *coming, size_t count);

// How much later the tag is than the one before it foretells, at the new tag's rate.
double rx_time_jump_ns(const struct rx_time *tags, struct anchor tag);

// False for the time of a clock that was never set.
bool rx_time_is_utc(int64_t clock_ns);
