// The outlets of all channels.
#pragma once

#include "daemon/common/message_socket.h"
#include "daemon/outlet/outlet.h"
#include "daemon/pipeline/decoder.h"

// Starts zeroed.
struct outlet_set {
    const struct settings *settings;
    // It has no socket, but the context that the publishers share, so that they linger at once.
    struct message_socket owner;
    size_t count;
    struct outlet *outlets[MAX_CHANNELS * MAX_OUTPUTS]; // channel by channel
    struct output_status *statuses;                     // likewise
    size_t first_of_channel[MAX_CHANNELS];
};

// The settings and the timeline must outlive the set. Stop and close it even if this fails.
bool outlet_set_open(struct outlet_set *set, const struct settings *settings,
                     struct timeline *timeline, struct error *error);

// For an output_plan whose context is the set.
struct message_sink outlet_set_sink(void *context, size_t channel, size_t output);

// Gives each channel the status of its outputs, which stands until the next call.
void outlet_set_read_status(struct outlet_set *set, struct status *status);

// Once nothing more is written: delivers what is held, for some tenths of a second at most.
void outlet_set_stop(struct outlet_set *set);
void outlet_set_close(struct outlet_set *set);
