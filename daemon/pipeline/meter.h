// Counts a channel's bits and averages its link estimates, over the recent past and over all time.
// Taking a figure in costs a few additions; the arithmetic waits until someone reads.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/pipeline/status.h"
#include "dsp/receiver.h"

enum meter_span {
    METER_RECENT,    // for live status: the link's estimates are unknown while unlocked
    METER_WHOLE_RUN, // for a report: they are the means over the time locked
};

// The estimates are weighted by bits.
struct meter_sums {
    double samples, input_energy, busy_s;
    double bits, channel_power, window_bits;
    double locked_bits, signal_energy, noise_density, frequency_offset_hz, bit_rate_hz, mod_index;
};

struct meter {
    double sample_rate_hz;
    double period_bits;
    struct meter_sums current, previous, earlier; // a period, the one before, and all before that
    uint64_t lock_losses;
    bool locked;
};

void meter_init(struct meter *meter, double sample_rate_hz, double bit_rate_hz);
void meter_take_samples(struct meter *meter, size_t count, double energy);
void meter_take_decisions(struct meter *meter, const struct decisions *decisions);
void meter_take_work(struct meter *meter, double busy_s);

// Fills in the load, the input's level, and all of the channel but its name.
void meter_read(const struct meter *meter, enum meter_span span, struct status *status);
