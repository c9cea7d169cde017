// The outlets of all channels. Over a reload, two sets share those that can stay open.
#pragma once

#include "daemon/pipeline/decoder.h"
#include "daemon/sink/sink.h"

// Starts zeroed.
struct sink_set {
    const struct settings *settings;
    size_t count;
    struct sink *sinks[MAX_CHANNELS * MAX_OUTPUTS]; // channel by channel
    struct output_status *statuses;                 // likewise
    size_t first_of_channel[MAX_CHANNELS];
};

// The ZeroMQ context that publishers share, with as many I/O threads as these settings need. End it
// after every set, which is when the publishers linger.
void *sink_set_open_context(const struct settings *settings, struct error *error);

// It attaches no socket, and leaves the `running` set as it is. The settings and the timeline must
// outlive the set. End it even if this fails.
bool sink_set_open(struct sink_set *set, const struct settings *settings,
                   const struct sink_set *running, void *context, struct timeline *timeline,
                   struct error *error);

// Once nothing is written to them: gives the shared outlets this set's settings.
void sink_set_take_over(struct sink_set *set);

// For an output_plan whose context is the set.
struct message_sink sink_set_sink(void *context, size_t channel, size_t output);

// Gives each channel the status of its outputs, which stands until the next call.
void sink_set_read_status(struct sink_set *set, struct status *status);

bool sink_set_has(const struct sink_set *set, const struct sink *sink);

// The three steps of an outlet's end, once nothing more is written, for all that `spared` lacks.
void sink_set_hang_up(struct sink_set *set, const struct sink_set *spared);
void sink_set_settle(struct sink_set *set, const struct sink_set *spared, double deadline_s);
void sink_set_close(struct sink_set *set, const struct sink_set *spared);
