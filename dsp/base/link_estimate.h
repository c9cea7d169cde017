// What the receiver knows about the link at one moment.
#pragma once

#include <stdbool.h>

struct link_estimate {
    bool locked;
    bool signal_present;  // also one too weak or too odd for lock, but not noise alone
    double channel_power; // signal and noise within the channel filter; full scale is 1
    double window_bits;   // MSD's N, or the memory of the trellis's phase references
    float llr_scale;      // turns a margin into ln(P(1) / P(0)); 0 without lock

    // These mean something only while locked.
    double signal_energy;       // Eb and N0, in one arbitrary unit that follows the level:
    double noise_density;       // average each, then divide
    double frequency_offset_hz; // from the centre of the capture
    double bit_rate_hz;
    double mod_index;
};
