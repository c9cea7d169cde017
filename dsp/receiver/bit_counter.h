// Numbers a channel's decided segments and delivers them, keeping the count of bits true across
// pauses and losses.
#pragma once

#include "dsp/pcmfm/segment_report.h"
#include "dsp/receiver/receiver.h"

#define LONGEST_FILLED_LOSS_S 1.0

// The samples since the start or the last loss, which the stages see as their whole input.
struct counted_run {
    uint64_t first_sample;
    double bits_before; // the count at that sample; its fraction places the run's first bit
    int64_t next_bit;
    bool has_segments;
};

// The newest bit boundary known, from which the count is carried across a loss.
struct clock_mark {
    double bit, sample, samples_per_bit;
};

struct bit_counter {
    struct receiver_settings settings;
    struct bit_sink sink;
    double step_samples; // of the input, for each of the synchroniser's
    uint64_t samples;    // pushed or lost; the receiver adds those pushed

    struct counted_run run, saved_run;
    struct clock_mark mark;
    int64_t delivered_bits;
};

void bit_counter_init(struct bit_counter *counter, const struct receiver_settings *settings,
                      double step_samples, struct bit_sink sink);

// How many of a segment's bits have arrived: fewer than all only where the input ends.
int bit_counter_arrived_bits(const struct bit_counter *counter,
                             const struct segment_report *segment);

// Takes the run's next segment.
void bit_counter_deliver(struct bit_counter *counter, const struct segment_report *segment,
                         const float soft[SEGMENT_BITS]);

// Gives the sink's eye as many of these segments as it wants, but none of a flush's silence.
void bit_counter_show(const struct bit_counter *counter, const struct segment_report *segments,
                      const struct segment_samples *samples, size_t count);

// Around a flush. The segments delivered in between then come round again, and are left out.
void bit_counter_save(struct bit_counter *counter);
void bit_counter_restore(struct bit_counter *counter);

// After a flush: fills in for lost samples, and begins a new run after them.
void bit_counter_lose(struct bit_counter *counter, uint64_t samples);
// Likewise begins a new run, with the signal at another offset.
void bit_counter_retune(struct bit_counter *counter, double frequency_offset_hz);
