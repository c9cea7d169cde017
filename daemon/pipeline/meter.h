// Counts a channel's bits and averages its link estimates, over the recent past and over all time.
// The sample path only adds to sums; the divisions wait until the status is read.
#pragma once

#include "daemon/pipeline/status.h"
#include "dsp/receiver/receiver.h"

enum meter_span {
    METER_RECENT,    // for live status: the link's estimates are unknown while unlocked
    METER_WHOLE_RUN, // for a report: they are the means over the time locked
};

// Each estimate is summed times its number of bits. Those from signal_energy on count only in lock.
union meter_sums {
    struct {
        double samples, input_energy, busy_s, gpu_busy_s;
        double bits, channel_power, window_bits, locked_bits;
        double signal_energy, noise_density, frequency_offset_hz, bit_rate_hz, mod_index;
    };
    double all[13];
};
_Static_assert(sizeof(union meter_sums) == sizeof((union meter_sums){0}.all), "all has every sum");

struct meter {
    double sample_rate_hz;
    double period_bits;
    union meter_sums current, previous, earlier; // a period, the one before, and all before that
    uint64_t lock_losses;
    bool locked;
};

void meter_init(struct meter *meter, double sample_rate_hz, double bit_rate_hz);
void meter_take_bits(struct meter *meter, const struct soft_bits *run);

// Takes one call of the receiver: the input that it measured, and the time that it was busy.
void meter_take_step(struct meter *meter, struct input_energy input, double busy_s);

// For a meter that only measures an input, and counts its samples as bits.
void meter_take_input_alone(struct meter *meter, struct input_energy input);

// A GPU works beside the host, so the load is that of whichever is busier.
void meter_take_gpu_time(struct meter *meter, double busy_s);

// The load, the counts and the estimates.
struct channel_status meter_read(const struct meter *meter, enum meter_span span);
struct optional_number meter_input_level_dbfs(const struct meter *meter, enum meter_span span);
