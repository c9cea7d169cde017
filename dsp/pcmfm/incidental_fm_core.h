// Finds a swing of the carrier that is too quick for a tuning that changes once a segment, as under
// vibration.
//
// With the modulation stripped, the phase's step from bit to bit is the carrier. Noise, phase noise
// and a wrong filter scatter the steps too, but only a swing makes steps that are some bits apart
// alike. Where they are, the tuning is held still, and they are smoothed into the carrier's course
// about it, which is turned back.
#pragma once

#include "dsp/pcmfm/timed_segments.h"

// In square radians: a swing of about 0.04 bit rates, which the detector still bears. The hold is
// let go at half of it.
#define LIKENESS_TO_HOLD 0.02f
// Steps this alike at the far lag mean a swing that takes over 40 bits.
#define SLOW_SHARE_OF_LIKENESS 0.3f
#define SWING_MEMORY_SEGMENTS  32.0f

enum {
    NEAR_LAG_BITS = 3, // closer steps share their noise
    FAR_LAG_BITS = 8,
    // Either way. More bits average out more noise, but flatten a quick swing.
    QUICK_REACH_BITS = 6,
    SLOW_REACH_BITS = 18,
};

struct segment_steps {
    // The residual's step into each bit, z[k] conj(z[k - 1]), times the segment's trust; 0 at its
    // ends.
    complex_float steps[SEGMENT_BITS];
    int8_t turns[SEGMENT_BITS];  // what has been taken off each for the bits, in pi h
    struct signal_params signal; // that h, and the carrier taken off with the steering added back
};

// Of the steps to those a few bits before.
struct likeness {
    float near, far;
};

// All zeros is a cold start.
struct swing_hold {
    struct likeness likeness; // lately
    bool is_holding;
    float held_bit_rates; // the carrier, with the steering added back
};

// What to multiply a segment's steps by, for each of their turns from -1 to 1, to have them as
// another tuning would have left them. The coarse index's error would pass for a swing in biased
// data.
struct step_corrections {
    complex_float by_turn[3];
};

PORTABLE struct step_corrections swing_corrections(const struct segment_steps *kept,
                                                   float carrier_bit_rates, float mod_index)
{
    const complex_float turn = phasor(kept->signal.carrier_cycles_per_bit - carrier_bit_rates);
    const complex_float excess = phasor((mod_index - kept->signal.mod_index) / 2);
    return (struct step_corrections){{turn * excess, turn, turn * conjf(excess)}};
}

PORTABLE complex_float swing_step(const struct segment_steps *kept,
                                  const struct step_corrections *corrections, int bit)
{
    return kept->steps[bit] * corrections->by_turn[kept->turns[bit] + 1];
}

PORTABLE float likeness_at_lag(const float strays[SEGMENT_BITS], int lag_bits)
{
    float sum = 0;
    for (int bit = lag_bits; bit < SEGMENT_BITS; bit++)
        sum += strays[bit] * strays[bit - lag_bits];
    return sum / (float)(SEGMENT_BITS - lag_bits);
}

// Against the segment's own tuning, so a swing that the tuning can follow is left to it.
PORTABLE struct likeness swing_likeness(const struct segment_steps *kept,
                                        const struct timed_segment *segment)
{
    const struct step_corrections corrections =
        swing_corrections(kept, timed_segment_carrier(segment), segment->signal.mod_index);
    float strays[SEGMENT_BITS];
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        strays[bit] = cimagf(swing_step(kept, &corrections, bit));
    return (struct likeness){likeness_at_lag(strays, NEAR_LAG_BITS),
                             likeness_at_lag(strays, FAR_LAG_BITS)};
}

// Takes the next segment. `measured` is NULL for one that was passed over.
PORTABLE void swing_follow(struct swing_hold *hold, const struct likeness *measured,
                           float carrier_bit_rates, bool begins_stretch)
{
    struct likeness *likeness = &hold->likeness;
    if (begins_stretch)
        likeness->near = likeness->far = 0;
    if (measured) {
        likeness->near += (measured->near - likeness->near) / SWING_MEMORY_SEGMENTS;
        likeness->far += (measured->far - likeness->far) / SWING_MEMORY_SEGMENTS;
    }
    const float held = hold->is_holding ? hold->held_bit_rates : carrier_bit_rates;
    hold->held_bit_rates = held + (carrier_bit_rates - held) / SWING_MEMORY_SEGMENTS;
    hold->is_holding =
        likeness->near > (hold->is_holding ? LIKENESS_TO_HOLD / 2 : LIKENESS_TO_HOLD);
}

PORTABLE void swing_hold_tuning(const struct swing_hold *hold, struct timed_segment *segment)
{
    segment->signal.carrier_cycles_per_bit = hold->held_bit_rates - segment->afc_offset_bit_rates;
    segment->coarse_tuning.carrier_cycles_per_bit = segment->signal.carrier_cycles_per_bit;
}

// How far the carrier is from the held one in the middle of a bit, in bit rates. `step` points at
// the bit's own, among steps that are corrected to the held carrier. They are weighted by a
// parabola, which is the least-squares fit of a slope to the phase.
PORTABLE float swing_at(const struct swing_hold *hold, const complex_float *step)
{
    const bool is_slow = hold->likeness.far > SLOW_SHARE_OF_LIKENESS * hold->likeness.near;
    const int reach = is_slow ? SLOW_REACH_BITS : QUICK_REACH_BITS;
    const float per_reach = 1 / (float)reach;
    complex_float sum = complex_of(0, 0);
    for (int away = 0; away < reach; away++)
        sum += (1 - squared(((float)away + 0.5f) * per_reach)) * (step[-away] + step[1 + away]);
    return power_of(sum) == 0 ? 0 : cargf(sum) / (2 * PI_F);
}
