// Soft bits: the one form in which bits travel, from the detector to the frame synchroniser and the
// output formats. dsp/receiver/bit_chain.h shows the stages on that way.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/segment.h"

// What is known about the link at one moment. The bit chain needs only the first three members, so
// a source of bits that is not a receiver leaves the others at zero.
struct link_estimate {
    bool locked;
    bool signal_present; // true also for a signal that is too weak or too distorted for lock
    float llr_scale;     // the LLR, ln(P(1) / P(0)), is llr_scale * soft; 0 without lock

    bool awaits_lone_bits; // all else allows lock, but so far the bits are an idle pattern
    bool inherits_lock;    // a run, which has its lock from the data that came after it
    bool is_ambiguous;     // only in a preview: the bits' polarity or rate is still in question
    double channel_power;  // signal and noise within the channel filter; full scale is 1
    double window_bits;    // MSD's N, or the memory of the trellis's phase references

    // These are valid only while locked. Eb and N0 share an arbitrary unit that follows the input's
    // level; to average Eb/N0, average each and then divide.
    double signal_energy, noise_density;
    double frequency_offset_hz; // from the centre of the capture
    double bit_rate_hz;
    double mod_index;
};

// The usual |LLR| is a multiple of this Eb/N0. A window of one bit reaches only a quarter of what
// the longer ones do. MSD's tapered window and the trellis's shortest memory both count as two
// bits, and reach about half.
static inline float link_ebn0_for_llrs(const struct link_estimate *link, float ebn0)
{
    return link->window_bits <= 2 ? ebn0 * (float)link->window_bits / 4 : ebn0;
}

// A run of consecutive bits that share one estimate of the link. It and what it points to are valid
// only during the call that delivers it.
struct soft_bits {
    uint64_t first_bit;  // counts from 0 and leaves no hole
    double first_sample; // the input sample where that bit begins
    double samples_per_bit;
    size_t count;      // 1 to SEGMENT_BITS
    const float *soft; // positive for a 1; exactly 0 for a bit that stands in for lost samples
    struct link_estimate link;

    // The line decoder fills in the rest, and the stages before it need not. It packs the signs
    // once, so that the stages after it stay fast. A word has its bits in the lowest `count`, with
    // the earliest on top. After that stage `soft` is NULL, unless the chain was asked for soft
    // data.
    float ebn0;             // as a ratio; 0 without lock or without an estimate
    uint32_t hard;          // the hard decisions, which hold even where a soft value is 0
    uint32_t line_hard;     // these two are the same bits as received,
    const float *line_soft; // before the line code was undone
};

// A stage that takes soft bits. It is called on the thread that feeds the receiver.
struct bit_sink {
    void (*take)(void *context, const struct soft_bits *bits);
    void *context;
    struct eye *eye; // where a demodulator leaves samples for the eye diagram, or NULL
};

static inline void bit_sink_take(const struct bit_sink *sink, const struct soft_bits *bits)
{
    sink->take(sink->context, bits);
}
