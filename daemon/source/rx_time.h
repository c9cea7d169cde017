// Interprets a radio's rx_time tags, live or from a file.
//
// After an overflow, UHD goes on counting samples as if nothing had happened, but tags the true
// time. So a tag that is later than the count predicts shows a loss. But some programs take their
// tags from the host's clock, and those jitter and drift against the samples. The tests that tell
// these from losses are our own: no loss makes a tag early, and only drift is in proportion to the
// time.
#pragma once

#include "daemon/base/timeline.h"

// A longer jump than this is another sender, or a clock that has been set.
#define LONGEST_LOSS_S 3600.0

// Fading sums of the recent jumps that were no loss, and of the times before them. Their ratio is
// the rate of drift.
struct tag_drift {
    double jumps_ns, passed_ns;
    bool is_confirmed; // by a jump that would otherwise have been a loss
};

// Starts zeroed.
struct rx_time {
    uint64_t count;          // since the clock was set
    struct anchor latest;    // its source is none until there has been a tag
    struct anchor reference; // the latest tag that set the time; the others were within the jitter
    double jitter_ns;        // the longest recent jump back, which no loss can explain
    double jittery_tags;     // how many have come since the first such jump
    struct tag_drift drift;
};

// The tag's `sample` includes the losses that were known before. Returns how many more samples were
// lost just before it. `reference` then gives the time of the samples.
uint64_t rx_time_take(struct rx_time *tags, struct anchor tag);

// True during the first few tags, whose jumps only later tags can tell from losses.
bool rx_time_are_new(const struct rx_time *tags);

// Learns the jitter and the drift from the tags that are to be taken next, as they stand now.
void rx_time_look_ahead(struct rx_time *tags, const struct anchor *coming, size_t count);

// How much later the tag is than the one before it predicts, at the new tag's rate.
double rx_time_jump_ns(const struct rx_time *tags, struct anchor tag);

// False for the time of a clock that was never set.
bool rx_time_is_utc(int64_t clock_ns);
