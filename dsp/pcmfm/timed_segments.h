// Segments cut on the recovered clock, at exactly 7 samples a bit, on their way through the last
// stages.
#pragma once

#include "dsp/pcmfm/nominal_segments.h"

// 4 dB: noise alone changes a segment's power by about 12 %.
#define STRETCH_LEVEL_STEP 2.5f
// In bit rates: more than the coarse search moves to follow one transmitter.
#define TONE_JUMP 0.2f

enum {
    LOOK_AHEAD_SEGMENTS = 10,      // for each stage that works on these segments
    LEVEL_LOOK_AHEAD_SEGMENTS = 2, // what trust and the stretches need to see beyond a segment
};

struct timed_segment {
    alignas(64) struct segment_samples samples;
    double first_sample; // where its first bit begins, in the synchroniser's input
    float clock_error;   // the bit rate over the nominal one, less 1
    float power;
    enum link_activity activity;
    float afc_offset_bit_rates; // the tunings' carriers are counted from this
    struct signal_params coarse_tuning;
    struct signal_params signal;

    // Of the segment's ticks: their sum along the clock's line, and that sum's variance on noise.
    float clock_line_sum, clock_line_variance;

    // A stretch runs to a step in level or a jump of the carrier; no estimate reaches across its
    // ends.
    int64_t stretch_start;
};

struct timed_segments {
    RING(struct timed_segment, ring, 64);
};

// Segments from `first` up to, but without, `end`.
struct segment_range {
    int64_t first, end;
};

// With the steering added back, so that its changes do not show.
PORTABLE float timed_segment_carrier(const struct timed_segment *segment)
{
    return segment->afc_offset_bit_rates + segment->signal.carrier_cycles_per_bit;
}

PORTABLE float timed_segments_peak_power(const struct timed_segments *segments, int64_t segment,
                                         int reach)
{
    float peak = 0;
    for (int away = -reach; away <= reach; away++)
        peak = larger(peak, RING_AT(segments->ring, segment + away).power);
    return peak;
}

// From 0 to 1: the noise just outside a burst is in the burst's stretch, but should have no say.
PORTABLE float timed_segments_trust(const struct timed_segments *segments, int64_t segment)
{
    return smaller(1, 2 * RING_AT(segments->ring, segment).power /
                          timed_segments_peak_power(segments, segment, LEVEL_LOOK_AHEAD_SEGMENTS));
}

// Of the two tones, how far the one that moved further has moved.
PORTABLE float tone_move(const struct timed_segment *from, const struct timed_segment *to)
{
    const float carrier_move =
        (to->afc_offset_bit_rates + to->coarse_tuning.carrier_cycles_per_bit) -
        (from->afc_offset_bit_rates + from->coarse_tuning.carrier_cycles_per_bit);
    return fabsf(carrier_move) +
           fabsf(to->coarse_tuning.mod_index - from->coarse_tuning.mod_index) / 2;
}

// Levels are peaks over three segments, so that a segment on a step goes with the stronger side.
PORTABLE bool timed_segments_begins_stretch(const struct timed_segments *segments, int64_t segment)
{
    const float level = timed_segments_peak_power(segments, segment, 1);
    const float earlier = timed_segments_peak_power(segments, segment - 1, 1);
    return level > STRETCH_LEVEL_STEP * earlier || earlier > STRETCH_LEVEL_STEP * level ||
           tone_move(&RING_AT(segments->ring, segment - 1), &RING_AT(segments->ring, segment)) >
               TONE_JUMP;
}

// The segments up to `back` before and `ahead` after one, as far as they are in its stretch.
PORTABLE struct segment_range timed_segments_around(const struct timed_segments *segments,
                                                    int64_t segment, int back, int ahead)
{
    const int64_t start = RING_AT(segments->ring, segment).stretch_start;
    int64_t last = segment + ahead;
    while (RING_AT(segments->ring, last).stretch_start != start)
        last--;
    return (struct segment_range){segment - back > start ? segment - back : start, last + 1};
}
