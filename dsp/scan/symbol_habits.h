// What decided symbols show of how they were sent.
#pragma once

#include <stdbool.h>

#include "dsp/scan/bit_list.h"

// False for a short cycle, which is what a tone on an FM carrier gives.
bool symbols_carry_data(const struct bit_list *symbols);

// Whether they vary as random data does, which only the true rate and index can fit. A word of
// fill, or a long run with a few edges, fits others as well; and at a multiple of the true rate,
// few symbols stand alone. `ebn0` is a symbol's, as a ratio.
bool symbols_are_varied(const struct bit_list *symbols, double ebn0);

double symbols_share_of_edges(const struct bit_list *symbols);

// Whether they are brief pulses on a slower clock, which is what PSK's steps of phase give.
bool symbols_are_pulses(const struct bit_list *symbols);

double symbols_share_of_ones(const struct bit_list *symbols);

// The share of the pairs that are 00 or 11, at the pairing that has fewer. In biphase, only errors
// are; but NRZ that is mostly fill such as A5 has few too.
double symbols_share_of_equal_pairs(const struct bit_list *symbols);

// Whether there are few at one pairing, and clearly more at the other.
bool symbols_are_biphase(const struct bit_list *symbols);
