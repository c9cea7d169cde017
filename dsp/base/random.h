// Repeatable pseudo-random numbers.
#pragma once

#include "dsp/base/portable.h"

// The SplitMix64 generator's output at position `index`: any position can be had without the rest.
PORTABLE uint64_t random_at(uint64_t index)
{
    uint64_t mixed = (index + 1) * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
    return mixed ^ mixed >> 31;
}
