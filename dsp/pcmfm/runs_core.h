// Runs of equal bits, of which unrandomized PCM is full. A run is one tone. It says nothing of the
// clock, and of the tuning only that one of the two tones lies there, so every estimate has to rest
// on the data between the runs.
#pragma once

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/params.h"

// In bit rates: how far off a tone can be when carrier and index both lie between the grid's.
#define NEAR_A_TONE 0.1f

enum {
    RUN_WINDOW_BITS = 3,         // of the MSD whose decisions show a run
    MOST_MISMATCHES_IN_FILL = 2, // which one error makes
};

// The frequency of a bit's tone: the upper one for a `sign` of 1, and the lower for -1.
PORTABLE float tone_cycles_per_bit(struct signal_params signal, float sign)
{
    return signal.carrier_cycles_per_bit + sign * signal.mod_index / 2;
}

PORTABLE bool has_tone_near(struct signal_params signal, float cycles_per_bit)
{
    return fabsf(fabsf(cycles_per_bit - signal.carrier_cycles_per_bit) - signal.mod_index / 2) <
           NEAR_A_TONE;
}

// Of `bits` decisions, how many differ from the majority.
PORTABLE int minority_bits(int ones, int bits)
{
    return ones < bits - ones ? ones : bits - ones;
}

// Whether the lowest `count` bits are fill: a run, or a word of up to half as many bits, repeated.
// Only the longer lengths are tried, since a shorter word has a multiple among them.
PORTABLE bool repeats_a_word(uint64_t bits, int count)
{
    const int longest = count / 2;
    const uint64_t compared = (UINT64_C(1) << longest) - 1;
    for (int length = longest / 2 + 1; length <= longest; length++)
        if (count_ones((bits ^ bits >> length) & compared) <= MOST_MISMATCHES_IN_FILL)
            return true;
    return false;
}
