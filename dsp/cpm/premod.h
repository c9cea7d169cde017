// The transmitter's premodulation filter, as the phase pulse q(t) of continuous-phase modulation
// (CPM). With bits a[k] = +1 or -1, the modulation index h and t in bits, the carrier's phase is
//
//     pi h (sum over k of a[k] q(t - k)).
//
// Here q rises from 0 to 1. Much of the literature has it rise to 1/2, with 2 pi h in front.
#pragma once

enum premod {
    PREMOD_BESSEL6,  // -3 dB at 0.7 of the bit rate, as IRIG 106 recommends
    PREMOD_BESSEL4,  // likewise
    PREMOD_GAUSSIAN, // BT = 0.5
    PREMOD_NONE,
};

enum {
    PULSE_SPAN_BITS = 5,       // every filter here has settled two bits either side of a bit
    PULSE_STEPS_PER_BIT = 256, // linear interpolation between these is good to about 1e-5
};

// A table of q(t). The filter's delay is taken out, so the bit lasts from t = 0 to 1 and q is near
// 1/2 at t = 1/2.
struct phase_pulse {
    float q[PULSE_SPAN_BITS * PULSE_STEPS_PER_BIT + 1];
};

void phase_pulse_design(struct phase_pulse *pulse, enum premod premod);
// q(t), at any time.
double phase_pulse_at(const struct phase_pulse *pulse, double time_bits);
