// A PCM/FM transmitter with its faults, a multipath channel, interference and white noise, for test
// signals.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"
#include "dsp/base/iq_format.h"
#include "dsp/base/simd.h"
#include "dsp/cpm/premod.h"
#include "dsp/sim/impairments.h"

enum {
    MAX_ECHOES = 8,
    MAX_ECHO_DELAY_BITS = 256,
};

// A delayed ray of the multipath channel, relative to the direct one. `pcmfm gen` calls it an echo.
struct echo {
    double gain; // in amplitude
    double delay_bits;
    double phase_cycles; // at the carrier, and at the first sample
    double doppler_hz;
};

struct generator_settings {
    enum iq_format format;
    double sample_rate_hz;
    double bit_rate_hz; // the true rate, any clock error included; at most half the sample rate
    double frequency_offset_hz;
    double mod_index;
    enum premod premod;
    bool has_noise;
    double ebn0_db; // of the direct ray
    size_t echo_count;
    struct echo echoes[MAX_ECHOES];
    struct impairments impairments;
    double rms_level;  // of all rays, interference and noise, while all are on; full scale is 1
    uint64_t seed;     // of the noise, the impulses and the phase hits
    uint64_t antenna;  // each number gives other noise and fading from the same seed
    double delay_bits; // of all rays, with the transmitter's faults; random bits fill that time
    enum simd_level simd;
};

// Gives the next bit to send. The generator asks up to some thousands of bits ahead.
struct bit_source {
    bool (*next)(void *context);
    void *context;
};

struct generator;

struct generator *generator_create(const struct generator_settings *settings,
                                   struct bit_source source, struct error *error);
void generator_destroy(struct generator *generator);

// Writes the next `count` samples; the first bit begins at the first sample of all. The signal does
// not depend on how it is cut into calls.
void generator_fill(struct generator *generator, void *samples, size_t count);
