// What is known of the segments that are cut at the nominal bit rate, with no heed to where bits
// begin.
#pragma once

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/params.h"

// Below the weakest float signal that can be received, and keeps silence from dividing by zero.
#define POWER_FLOOR   1e-30f
#define MUCH_STRONGER 2.0f

enum {
    HISTORY_SEGMENTS = 128
};

// What the coarse search has seen lately, which tells the later stages how much work they may skip.
// A GPU skips none, and so takes every link to be changing.
enum link_activity {
    LINK_CHANGING, // in level or in fit
    LINK_QUIET,    // noise, or a signal so weak that only a long span can show it
    LINK_STEADY,   // a clear signal
};

struct nominal_segment {
    float power;
    float afc_offset_bit_rates;
    // Over one bit, as a share of the power. A run's is the signal's share, at its tone's angle.
    complex_float autocorrelation;
    struct signal_params signal; // coarse
    enum link_activity activity;
};

struct nominal_segments {
    RING(struct nominal_segment, ring, HISTORY_SEGMENTS);
};

// The segment, or a much stronger one beside it, whose first or last bits it may hold.
PORTABLE const struct nominal_segment *nominal_dominant(const struct nominal_segments *segments,
                                                        int64_t segment)
{
    const struct nominal_segment *own = &RING_AT(segments->ring, segment);
    const struct nominal_segment *before = &RING_AT(segments->ring, segment - 1);
    const struct nominal_segment *after = &RING_AT(segments->ring, segment + 1);
    const struct nominal_segment *beside = after->power > before->power ? after : before;
    return beside->power > MUCH_STRONGER * own->power ? beside : own;
}

// Scales the segment to unit power, or less beside a much stronger one.
PORTABLE float nominal_gain(const struct nominal_segments *segments, int64_t segment)
{
    return 1 / sqrtf(larger(RING_AT(segments->ring, segment).power,
                            nominal_dominant(segments, segment)->power / MUCH_STRONGER));
}
