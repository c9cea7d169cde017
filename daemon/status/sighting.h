// Holds what is known of an emission against a channel's settings, and says what keeps it from
// lock.
#pragma once

#include "daemon/config/settings.h"

// Frequencies are from the centre of the capture.
struct sighting {
    double centre_hz, width_hz;
    double cn0_hz;                     // its power over the noise's density
    double spacing_hz, symbol_rate_hz; // of its keying; each is 0 if it is not known
    struct optional_number tone_hz;    // one that is not its own, within the channel
};

// Higher for one that is likelier to be the channel's signal.
int sighting_likelihood(struct sighting sighting, const struct channel_config *channel);

// Whether it is in the channel's place, and clearly of another rate or index than the lock shows.
bool sighting_belies_lock(struct sighting sighting, const struct channel_config *channel,
                          double heard_mod_index);

struct phrase sighting_describe(struct sighting sighting, const struct channel_config *channel);
