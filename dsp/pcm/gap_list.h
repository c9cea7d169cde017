// The latest places where the input is known to be broken: samples were lost, the sender began
// anew, or the radio was retuned. A frame or a packet across one is not what was sent.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum {
    MAX_LISTED_GAPS = 64
};

// In input samples. It has no length where nothing is known to be missing.
struct input_gap {
    double first_sample, end_sample;
};

// Starts zeroed.
struct gap_list {
    size_t count;
    struct input_gap gaps[MAX_LISTED_GAPS]; // the oldest first
};

// It may not end before the latest does, and takes in those that it reaches back to. A full list
// joins its oldest two, so that no gap is ever forgotten.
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

// For the bits that lie between those two samples. The last two before a gap count as within it,
// since they are decided without the neighbours that follow.
static inline bool gap_list_touches(const struct gap_list *list, double first_sample,
                                    double end_sample, double samples_per_bit)
{
    const double first_middle = first_sample + 0.5 * samples_per_bit;
    for (size_t index = list->count; index-- > 0 && list->gaps[index].end_sample > first_middle;)
        if (list->gaps[index].first_sample < end_sample + 1.5 * samples_per_bit)
            return true;
    return false;
}
