// One channel, from its receiver's soft bits to its outputs' messages: the bit chain, an encoder
// for each output, and the figures for its status.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/format/encoder.h"
#include "daemon/pipeline/diversity_stage.h"
#include "daemon/pipeline/meter.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/receiver/bit_chain.h"

// Where the outputs of all channels go. The inputs' timelines must outlive the channels.
struct output_routing {
    struct timeline *const *timelines;
    struct message_sink (*sink_of)(void *context, size_t channel, size_t output);
    void *context;
};

struct channel {
    const struct settings *settings;
    const struct channel_config *config;
    size_t position; // among the settings' channels
    bool is_ending;  // a reload is about to remove it

    uint64_t first_sample;       // the input sample that its receiver counts as 0
    struct bit_boundary reached; // the end of the receiver's bits, by the receiver's own counts
    struct tuning tuning;
    struct diversity_stage *diversity; // or NULL; its output is then the receiver's input

    struct bit_chain chain;
    struct encoder encoders[MAX_OUTPUTS]; // one for each of the config's outputs

    struct meter meter;
    double decided_samples; // the input sample up to which the bits have left the chain
    struct optional_number latency_ms;
    struct equalizer_view equalizer;
    struct interference_view interference; // its counts are from the channel's start
    struct eye *eye;
    struct fallback_status fallback;
    struct error fallback_cause;
};

// For the channel at that position in the settings, which must outlive it. NULL on failure.
struct channel *channel_create(const struct settings *settings, size_t position,
                               const struct output_routing *routing, struct error *error);
void channel_destroy(struct channel *channel);

// For settings that differ only in their outputs. An output that stays goes on without a break, and
// one that is no longer there is finished.
void channel_take_settings(struct channel *channel, const struct settings *settings,
                           size_t position, const struct output_routing *routing);

// Takes soft bits whose samples are counted from the start of the input.
void channel_take_bits(struct channel *channel, const struct soft_bits *bits);

// The same for the channel's own receiver, which counts from `first_sample`.
struct bit_sink channel_sink(struct channel *channel);

// These go before and after the receiver is told of samples that it will not get.
void channel_begin_gap(struct channel *channel, struct input_gap gap);
void channel_end_gap(struct channel *channel, struct input_gap gap);

// Sends the whole units that the encoders hold.
void channel_send(struct channel *channel);

// These follow the receiver's flush, at a pause in the input and at its end, and send what is held.
void channel_pause(struct channel *channel);
void channel_finish(struct channel *channel);

// Copies its equalizer's state, if it has one. `place` is the channel's index in that receiver.
void channel_view_equalizer(struct channel *channel, const struct receiver *receiver, size_t place);

// Measures how far the newest decoded bit trails the newest input sample.
void channel_measure_latency(struct channel *channel, uint64_t next_sample);

// All but the back end and the outputs, which the channel does not know.
struct channel_status channel_read_status(const struct channel *channel, enum meter_span span);
