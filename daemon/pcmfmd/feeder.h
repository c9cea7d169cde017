// Feeds a pipeline's diversity stage from its live inputs' rings, and decides when to go on without
// one.
//
// An input is away once it has been silent for a tenth of a second while another was not. If its
// samples then come after all and catch up, it is used again at the delay that it had. If they do
// not, it has lost some, and is placed anew by when its samples arrive. But a pulled input may run
// faster than the clock. One that it has left behind keeps its place, or bits would go out twice.
#pragma once

#include "daemon/pipeline/pipeline.h"

struct fed_input {
    struct ring *ring;
    size_t reader;
    const struct input_config *config;

    struct ring_counts counts; // as of this turn; the samples waiting are this reader's
    bool is_closed;
    double first_s, interval_s; // its first arrival here, and the longest recent wait between two
    double back_since_s;        // of its first arrival since it went away; or 0
    // When its sample 0 would have arrived: the least over this period and over the one before,
    // since a message can only be late.
    double origins_s[2], period_end_s;
    double latest_origin_s; // by the newest message alone
};

// Starts zeroed but for the first three members of each input, and their count.
struct feeder {
    size_t count;
    struct fed_input inputs[MAX_INPUTS];
    bool is_paused; // the caller sets it when it flushes the pipeline
};

enum feed_result {
    FEED_IDLE,
    FEED_MORE,      // samples were taken, and more wait
    FEED_CAUGHT_UP, // samples were taken, and the input that is needed has no more
    FEED_ENDED,     // every ring is closed and empty
    FEED_FAILED,
};

// Waits for the input that is needed: briefly for any sample, and until `not_before_s` for more.
void feeder_wait(struct feeder *feeder, struct pipeline *pipeline, double not_before_s);

// Gives the pipeline what it has use for, from each input in turn.
enum feed_result feeder_feed(struct feeder *feeder, struct pipeline *pipeline, struct error *error);

bool feeder_is_closed(const struct feeder *feeder);
