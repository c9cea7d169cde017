// What decided symbols show of how they were sent.
#pragma once

#include <stdbool.h>

#include "dsp/scan/bit_list.h"

// How many times in a row each is sent: over 1 if the receiver runs at a multiple of the true rate.
int symbols_repetition(const struct bit_list *symbols);

// False for a short cycle, which is what a tone on an FM carrier gives.
bool symbols_carry_data(const struct bit_list *symbols);

// Whether they are brief pulses on a slower clock, which is what PSK's steps of phase give.
bool symbols_are_pulses(const struct bit_list *symbols);

double symbols_share_of_ones(const struct bit_list *symbols);

bool symbols_are_biphase(const struct bit_list *symbols);
