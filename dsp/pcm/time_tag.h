// Where bits lie in the input, and where that input has gaps. Places are counted in input samples;
// only the outputs turn them into times of day.
#pragma once

#include <math.h>
#include <string.h>

#include "dsp/base/soft_bits.h"

// Where some bits begin, and how the link was there.
struct time_tag {
    uint64_t first_bit;
    double first_sample;
    float ebn0; // as a ratio; 0 unless a receiver was locked
};

static inline bool time_tag_is_locked(struct time_tag time_tag)
{
    return time_tag.ebn0 > 0;
}

// The time tag of the bit that lies `offset_bits` after the run's first, or before it if negative.
static inline struct time_tag time_tag_of(const struct soft_bits *bits, int64_t offset_bits)
{
    return (struct time_tag){
        .first_bit = bits->first_bit + (uint64_t)offset_bits,
        .first_sample = bits->first_sample + (double)offset_bits * bits->samples_per_bit,
        .ebn0 = bits->ebn0,
    };
}

// A place where the input is known to be broken: samples were lost, the sender restarted, or the
// radio was retuned. It has no length if no samples are known to be missing.
struct input_gap {
    double first_sample, end_sample;
};

enum {
    MAX_LISTED_GAPS = 64 // an arbitrary bound: a longer list would only merge fewer old gaps
};

// The latest gaps. A frame or a packet across one is not what was sent. It starts zeroed.
struct gap_list {
    size_t count;
    struct input_gap gaps[MAX_LISTED_GAPS]; // the oldest first
};

// The gap must not end before the latest one does, and is merged with those that it overlaps. A
// full list merges its oldest two, so that no gap is ever forgotten.
static inline void gap_list_add(struct gap_list *list, struct input_gap gap)
{
    for (; list->count > 0 && list->gaps[list->count - 1].end_sample >= gap.first_sample;
         list->count--)
        gap.first_sample = fmin(gap.first_sample, list->gaps[list->count - 1].first_sample);
    if (list->count == MAX_LISTED_GAPS) {
        list->gaps[1].first_sample = list->gaps[0].first_sample;
        memmove(list->gaps, list->gaps + 1, --list->count * sizeof *list->gaps);
    }
    list->gaps[list->count++] = gap;
}

// The last bits before a gap count as within it, since the detector lacked the bits after them.
#define BITS_SPOILT_BEFORE_GAP 2

// Whether a gap touches any of the bits between those two samples. A bit is placed by its middle.
static inline bool gap_list_touches(const struct gap_list *list, double first_sample,
                                    double end_sample, double samples_per_bit)
{
    const double first_middle = first_sample + 0.5 * samples_per_bit;
    const double reach = end_sample + (BITS_SPOILT_BEFORE_GAP - 0.5) * samples_per_bit;
    for (size_t index = list->count; index-- > 0 && list->gaps[index].end_sample > first_middle;)
        if (list->gaps[index].first_sample < reach)
            return true;
    return false;
}
