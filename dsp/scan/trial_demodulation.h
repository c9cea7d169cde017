// Runs the real receiver over an excerpt, and keeps its bits and its estimates from while it is
// locked.
#pragma once

#include "dsp/receiver/receiver_settings.h"
#include "dsp/scan/bit_list.h"
#include "dsp/scan/keying.h"

// The figures are means over the bits in lock, and 0 if there are none.
struct hearing {
    size_t bits, locked_bits;
    size_t first_locked_sample;
    double frequency_offset_hz, bit_rate_hz, mod_index;
    double ebn0;  // as a ratio
    double power; // in the channel; full scale is 1
};

struct audition {
    struct receiver_settings settings;
    bool pairs_halves; // for biphase; every figure but the index is then of whole bits
    struct hearing hearing;
};

// In cycles a sample, as the survey counts.
static inline double audition_carrier_cycles(const struct audition *audition)
{
    return audition->hearing.frequency_offset_hz / audition->settings.sample_rate_hz;
}

static inline double audition_symbol_cycles(const struct audition *audition)
{
    return audition->hearing.bit_rate_hz * (audition->pairs_halves ? 2 : 1) /
           audition->settings.sample_rate_hz;
}

static inline struct keying audition_keying(const struct audition *audition)
{
    const double symbol_cycles = audition_symbol_cycles(audition);
    return (struct keying){
        {audition_carrier_cycles(audition), audition->hearing.mod_index * symbol_cycles},
        symbol_cycles};
}

// Whether that frequency is in the main lobe of the signal found.
static inline bool audition_covers(const struct audition *audition, double cycles)
{
    return cycles_apart(audition_carrier_cycles(audition), cycles) <
           (audition->hearing.mod_index + 1) / 2 * audition_symbol_cycles(audition);
}

// Fills in the result. It stops early once `line` is full of bits.
bool audition_run(struct audition *audition, struct excerpt excerpt, struct bit_list *line,
                  struct error *error);
