// The transmitter's premodulation filter, as the path that the phase takes across one bit.
#pragma once

enum premod {
    PREMOD_BESSEL6,  // -3 dB at 0.7 of the bit rate, as IRIG 106 recommends
    PREMOD_BESSEL4,  // likewise
    PREMOD_GAUSSIAN, // BT = 0.5
    PREMOD_NONE,
};

enum {
    PULSE_SPAN_BITS = 5, // every filter here has settled two bits either side of a bit
    PULSE_STEPS_PER_BIT = 256,
};

// The phase pulse q(t): the share of its whole turn, pi * h, that one bit has made by time t.
// The filter's delay is taken out, so the bit lasts from t = 0 to 1 and q is near 1/2 at t = 1/2.
struct phase_pulse {
    float share[PULSE_SPAN_BITS * PULSE_STEPS_PER_BIT + 1];
};

void phase_pulse_design(struct phase_pulse *pulse, enum premod premod);
double phase_pulse_at(const struct phase_pulse *pulse, double time_bits);
