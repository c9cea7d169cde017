// Follows a radio to a new centre. A channel that is given by its radio frequency follows its
// signal, and any other stays at its offset.
#pragma once

#include <math.h>

#include "daemon/config/settings.h"

// A retuning within both of these limits is left to carrier recovery. The first is a step of the
// carrier, in symbol rates, that the receiver follows without an error. The second is a share of
// the search range, chosen to leave most of that to the signal's own offset and its Doppler shift.
#define TRACKED_STEP_SYMBOL_RATES 0.01
#define TRACKED_SHARE_OF_RANGE    0.25

struct tuning {
    double offset_hz;          // of the signal, from the radio's present centre
    double receiver_offset_hz; // where the receiver looks for it
};

static inline struct tuning tuning_at(double offset_hz)
{
    return (struct tuning){offset_hz, offset_hz};
}

// Takes the centre of the next samples, and returns whether the receiver must be retuned. That
// costs a frame, so the small steps of a Doppler correction must not cause it.
static inline bool tuning_follow(struct tuning *tuning, const struct channel_config *channel,
                                 double center_frequency_hz)
{
    const double earlier_hz = tuning->offset_hz;
    tuning->offset_hz = signal_offset_hz(&channel->signal, center_frequency_hz);
    return fabs(tuning->offset_hz - earlier_hz) >
               TRACKED_STEP_SYMBOL_RATES * symbol_rate_hz(channel) ||
           fabs(tuning->offset_hz - tuning->receiver_offset_hz) >
               TRACKED_SHARE_OF_RANGE * channel->signal.search_range_hz.value;
}
