// The demodulator's last step, on the CPU for every back end: it joins a segment's soft bits to
// what the synchroniser measured, and passes them through the bit counter and the lock check.
#pragma once

#include "dsp/cpm/bit_counter.h"
#include "dsp/pcmfm/eye.h"
#include "dsp/pcmfm/params.h"

void segment_deliver(struct bit_counter *counter, const struct segment_report *segment,
                     const float soft[SEGMENT_BITS]);

// True for a segment that lies wholly in the silence that a flush adds after the input.
bool segment_is_past_the_end(const struct bit_counter *counter,
                             const struct segment_report *segment);

// Gives the sink's eye diagram as many of these segments as it wants, but none of that silence.
void segments_show(const struct bit_counter *counter, const struct segment_report *segments,
                   const struct segment_samples *samples, size_t count);
