// The sinks of all channels' outputs, in the daemon and in the tool. During a reload, the old set
// and the new one share the sinks that can stay open.
#pragma once

#include "daemon/pipeline/channel.h"
#include "daemon/sink/sink.h"

enum {
    MAX_SINKS = MAX_CHANNELS * MAX_OUTPUTS
};

// Starts zeroed. Each list goes channel by channel, and within a channel output by output.
struct sink_set {
    const struct settings *settings;
    size_t count;
    struct sink *sinks[MAX_SINKS];
    struct output_place {
        const struct channel_config *channel;
        size_t position;
    } places[MAX_SINKS];
    struct output_status *statuses;
    size_t first_of_channel[MAX_CHANNELS];
};

// Creates the ZeroMQ context that PUB sockets share, with as many I/O threads as these settings
// need. End it after every set has been closed; that is when the sockets linger.
void *sink_set_open_context(const struct settings *settings, struct error *error);

// Binds no socket, and leaves the `running` set as it is; that may be NULL. The settings must
// outlive the set. End the set even if this fails.
bool sink_set_open(struct sink_set *set, const struct settings *settings,
                   const struct sink_set *running, void *zmq_context, struct error *error);

// Gives the shared sinks this set's settings. Nothing may be writing to them.
void sink_set_take_over(struct sink_set *set);

// What connects the channels' encoders to the set. The timelines are those of the inputs.
struct output_routing sink_set_outputs(struct sink_set *set, struct timeline *const *timelines);

// Gives each channel the status of its outputs, which is valid until the next call.
void sink_set_read_status(struct sink_set *set, struct status *status);

// False for a set that is NULL.
bool sink_set_has(const struct sink_set *set, const struct sink *sink);

// The three steps that end a sink (see sink.h), for all that are not in `kept`, which may be
// NULL.
void sink_set_hang_up(struct sink_set *set, const struct sink_set *kept);
void sink_set_settle(struct sink_set *set, const struct sink_set *kept, double deadline_s);
void sink_set_close(struct sink_set *set, const struct sink_set *kept);
