// Where one channel's decisions go: into its meter, and through its encoder to its output.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/pipeline/encoder.h"
#include "daemon/pipeline/meter.h"
#include "dsp/receiver.h"

struct channel {
    const struct channel_config *config;
    size_t position; // among the settings' channels
    double samples_per_bit;
    double decided_samples; // the input sample up to which the bits are decided
    struct optional_number latency_ms;
    struct meter meter;
    struct encoder encoder;
};

// The settings must outlive the channel.
void channel_init(struct channel *channel, const struct settings *settings, size_t position,
                  struct byte_sink output);
void channel_take_decisions(struct channel *channel, const struct decisions *decisions);

// Leads to the function above.
struct decision_sink channel_sink(struct channel *channel);

// Notes how far the newest bit that is out trails the newest sample that is in.
void channel_measure_latency(struct channel *channel, uint64_t arrived_samples);
