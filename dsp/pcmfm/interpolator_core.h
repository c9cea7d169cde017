// Follows the fitted clock through the history, and cuts segments on the bits' true boundaries,
// half a segment at a time. This is where bits are counted: each one is cut once, locked or not.
#pragma once

#include "dsp/pcmfm/timed_segments.h"
#include "dsp/pcmfm/timing_recovery_core.h"

// At most; noise has 1, give or take 0.17.
#define RIPPLE_OF_A_SIGNAL 0.55f
// Bits in hand are those sent by a tick's end, less those already cut. The first tick that brings
// them to this is the nearest to the next half segment, and cuts it.
#define BITS_IN_HAND_TO_CUT (TICK_BITS / 2.0)

enum {
    // A line's rate adds up to half a bit to a tick, and the step from the line before as much
    // again.
    MOST_TICK_BITS = TICK_BITS + 1
};

// A line is known only to within whole bits. These, added to its lead, bring it nearest to where
// its rate leads from the tick before.
PORTABLE int retiming_whole_bits(struct clock_line before, struct clock_line line)
{
    return (int)rintf(before.lead_bits + line.lead_bits_per_tick - line.lead_bits);
}

// Positions are reckoned from the tick's middle, where its lead holds.
PORTABLE struct ring_position retiming_position(int64_t tick, struct clock_line line,
                                                double bits_in_hand)
{
    const float middle_bits = (TICK_BITS - 1) / 2.0f;
    const float drift = -(float)SAMPLES_PER_BIT * line.lead_bits_per_tick /
                        ((float)TICK_BITS + line.lead_bits_per_tick);
    const float bits_from_start = (float)((double)TICK_BITS - bits_in_hand);
    return (struct ring_position){
        tick * TICK_BITS * SAMPLES_PER_BIT,
        bits_from_start * (float)SAMPLES_PER_BIT + (bits_from_start - middle_bits) * drift, drift};
}

// A bit begins half a sample before its first sample.
PORTABLE double retiming_first_sample(struct ring_position first_half)
{
    return (double)first_half.whole + (double)first_half.fraction - 0.5;
}

// Counts a tick towards the segment being cut.
PORTABLE void retiming_add_tick(struct timed_segment *segment, const struct tick *tick,
                                struct clock_line line)
{
    if (tick->worth == 0)
        return;
    segment->clock_line_sum += crealf(tick->line * phasor(-line.lead_bits));
    segment->clock_line_variance += TICK_NOISE_VARIANCE * tick->worth;
}

// The nominal segment in which a timed segment's middle lies.
PORTABLE int64_t retiming_nominal_index(struct ring_position second_half)
{
    return (second_half.whole + (int64_t)second_half.fraction) / SEGMENT_SAMPLES;
}

// A segment at the edge of a burst is tuned for that, unless it is filled by a signal of its own.
PORTABLE const struct nominal_segment *retiming_source(const struct nominal_segment *own,
                                                       const struct nominal_segment *dominant,
                                                       float ripple)
{
    return ripple < RIPPLE_OF_A_SIGNAL ? own : dominant;
}

PORTABLE void retiming_describe(struct timed_segment *segment, const struct nominal_segment *source,
                                struct clock_line line)
{
    segment->clock_error = line.lead_bits_per_tick / (float)TICK_BITS;
    segment->activity = source->activity;
    segment->afc_offset_bit_rates = source->afc_offset_bit_rates;
    segment->signal = source->signal;
    segment->signal.carrier_cycles_per_bit /= 1 + segment->clock_error;
    segment->coarse_tuning = segment->signal;
}
