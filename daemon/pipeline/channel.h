// Where one channel's decisions go: paired into bits if they are halves, and then into its meter
// and its decoder.
#pragma once

#include "daemon/config/settings.h"
#include "daemon/pipeline/decoder.h"
#include "daemon/pipeline/meter.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/pcm/biphase.h"

struct channel {
    const struct channel_config *config;
    size_t position;           // among the settings' channels
    uint64_t first_sample;     // of the input, which its receiver takes for 0
    struct clock_mark reached; // the end of the receiver's decisions, by its own counts
    double offset_hz;          // of its signal, from the radio's present centre
    double receiver_offset_hz; // where its receiver seeks that
    bool is_ending;            // with the ring that it reads
    struct fallback_status fallback;
    struct error fallback_cause;
    double decided_samples; // the input sample up to which the bits are decided
    struct optional_number latency_ms;
    struct equalizer_view equalizer;
    struct eye *eye;
    struct biphase biphase;
    struct meter meter;
    struct decoder decoder;
};

// The channel starts zeroed and must not move, and the settings must outlive it. Close it even if
// this fails.
bool channel_open(struct channel *channel, const struct settings *settings, size_t position,
                  const struct output_plan *plan, struct error *error);
void channel_close(struct channel *channel);

// For settings that differ only in their outputs.
void channel_take_settings(struct channel *channel, const struct settings *settings,
                           size_t position, const struct output_plan *plan);

void channel_take_decisions(struct channel *channel, const struct soft_bits *decisions);

// Leads to the function above, from `first_sample` on.
struct bit_sink channel_sink(struct channel *channel);

// These go before and after the receiver is told of samples that it will not get.
void channel_begin_gap(struct channel *channel, struct input_gap gap);
void channel_end_gap(struct channel *channel, struct input_gap gap);

// After the receiver's flush, for a pause in the input and for its end: puts out what is held.
void channel_pause(struct channel *channel);
void channel_finish(struct channel *channel);

// Notes what its equalizer is doing, if it has one. `place` is the channel's in that receiver.
void channel_view_equalizer(struct channel *channel, const struct receiver *receiver, size_t place);

// Notes how far the newest bit that is out trails the newest sample that is in.
void channel_measure_latency(struct channel *channel, uint64_t next_sample);
