// How fast samples arrive, by the host's clock.
#pragma once

#include "daemon/base/field.h"

// Starts zeroed.
struct rate_meter {
    bool is_running;
    uint64_t first_sample; // of the span that is being measured
    double first_s;
    struct optional_number latest_hz;
    struct optional_number steady_hz; // what the latest two spans agree on
};

// `next_sample` had been reached at `arrival_s`. The sender is not free while it is stalled or held
// back, and then nothing is known of its rate.
void rate_meter_take(struct rate_meter *meter, uint64_t next_sample, double arrival_s,
                     bool is_sender_free);
