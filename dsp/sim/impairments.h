// The faults of a test signal: an unsteady transmitter, and interference. Zeroed, there are none.
// Times are in the generator's bits, from the first sample, and powers are relative to the direct
// ray.
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/kernels.h"

enum {
    MAX_INTERFERERS = 8,           // of each kind
    GENERATOR_BATCH_SAMPLES = 1024 // a signal is made this many at a time
};
#define MAX_ASYMMETRY_BITS 0.5
#define MAX_CLOCK_SWING    0.25 // the share by which wander may change the bit rate
// Of the spin and the Doppler spread together, in sample rates. Up to this, the gain's straight
// pieces are within 2 % of its curve.
#define MAX_FADING_RATE (1.0 / 256)

// On for the middle `on_bits` of each period. Without `on_bits` it is always on, and without a
// period it is on half of the time.
struct gate {
    double on_bits, period_bits;
};

struct carrier_wave {
    double power_db;
    double frequency_hz; // from the centre, at the first sample
    double drift_hz_per_s;
    struct gate gate;
    double sweep_hz; // a linear chirp across each time on, centred on the frequency
};

// They come at random times, as a Poisson process, and each of their samples has a random phase.
struct impulses {
    double power_db;
    double mean_interval_bits;
    double length_bits; // they last one sample at least
};

// The transmitter's clock is ahead by peak_bits sin(2 pi t / period_bits).
struct clock_wander {
    double peak_bits, period_bits;
};

// After a step, the frequency goes too far by this share of it, and settles exponentially.
struct overshoot {
    double share, time_constant_bits;
};

// The carrier's phase steps at the end of each period: by `step_cycles`, or at random if that is 0.
struct phase_hits {
    double period_bits, step_cycles;
};

// The carrier is off by deviation_hz cos(2 pi rate_hz t).
struct vibration {
    double deviation_hz, rate_hz;
};

// What the path to one antenna does to the signal's complex gain.
struct fading {
    // The vehicle turns at this rate, and the gain is cos(2 pi (spin_hz t - polarisation_cycles)).
    double spin_hz, polarisation_cycles;
    // Rayleigh fading, by Clarke's model: rays come from all sides, with up to this shift.
    double doppler_hz;
};

struct impairments {
    // Of the modulation, which generator.c applies.
    struct clock_wander wander;
    double asymmetry_bits; // a run of ones begins half of this late, and ends as much early
    struct overshoot overshoot;

    // Of the carrier.
    struct phase_hits hits;
    struct vibration vibration;
    struct gate bursts;

    struct fading fading;
    size_t tone_count, radar_count, impulses_count;
    struct carrier_wave tones[MAX_INTERFERERS], radars[MAX_INTERFERERS];
    struct impulses impulses[MAX_INTERFERERS];
};

// The place of GENERATOR_BATCH_SAMPLES samples in the signal, and what making them takes.
struct signal_batch {
    const struct base_kernels *kernels;
    double sample_rate_hz, samples_per_bit;
    uint64_t seed, antenna_seed; // of the transmitter, and of the path to this antenna
    uint64_t first_sample;
};

// exp(j radians). A sine is stepped along in double precision, since it may swing by many cycles.
static inline double complex unit_at(double radians)
{
    return cexp(radians * (double complex)I);
}

// Adds the phase hits and the vibration to the phases of a ray with that delay.
void impair_carrier(const struct impairments *impairments, const struct signal_batch *batch,
                    double delay_bits, float *cycles);

// Silences such a ray between its bursts.
void key_bursts(const struct impairments *impairments, const struct signal_batch *batch,
                double delay_bits, float complex *samples);

// The delay is the antenna's, which sees the vehicle turn that much later.
void apply_fading(const struct fading *fading, const struct signal_batch *batch, double delay_bits,
                  float complex *samples);

// The power of the interference while all of it is on.
double interference_power(const struct impairments *impairments);

// How many samples are left of the latest impulse of each kind.
struct impulse_state {
    uint64_t left_samples[MAX_INTERFERERS];
};

// `amplitude` is the direct ray's.
void add_interference(const struct impairments *impairments, const struct signal_batch *batch,
                      double amplitude, struct impulse_state *state, float complex *samples);
