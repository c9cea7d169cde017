// Reads a radio's rx_time tags: which of their jumps are lost samples, and which only jitter, as
// they do when a program stamps its messages by the host's clock.
#pragma once

#include "daemon/common/rx_time.h"
#include "daemon/output/timeline.h"

// Starts zeroed.
struct time_tags {
    struct anchor latest; // its source is none until there has been a tag
    struct anchor dating; // the latest tag that set the time
    double jitter_ns;     // the longest recent jump back, which no loss can explain
    double jittery_tags;  // how many have come since the first such jump
};

// The tag's `sample` counts the losses that were known before. Returns how many more were lost
// just before it. `dating` then gives the time of the samples.
uint64_t time_tags_take(struct time_tags *tags, struct anchor tag);

// How much later the tag is than the one before it foretells, at the new tag's rate.
double time_tags_jump_ns(const struct time_tags *tags, struct anchor tag);
