// A processor for each pipeline, all on one ring.
#pragma once

#include "daemon/pcmfmd/processor.h"

// Starts zeroed.
struct workers {
    struct pipeline_set *set;
    struct workplace workplace;
    size_t count; // of the ring's readers, which are numbered as the pipelines are
    struct processor processors[MAX_CHANNELS];
};

// The ring has one reader, which has not read. Close it and join the workers even if this fails.
bool workers_start(struct workers *workers, struct pipeline_set *set, struct ring *ring,
                   double sample_rate_hz, struct error *error);

// Has the CPU take over from any GPU that has failed, at the sample where that stopped. False if it
// cannot, or may not.
bool workers_mend(struct workers *workers, struct error *error);

// Once the ring is closed. False if any is still running after that time.
bool workers_join(struct workers *workers, double timeout_s);

// Whether any has ended in a failure that has not been mended.
bool workers_have_failed(const struct workers *workers, struct error *error);

// Every one that runs has begun a turn at this time or later, by clock_now_s.
double workers_all_turned_s(const struct workers *workers);
