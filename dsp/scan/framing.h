// Finds frames in decoded bits: their length, and their sync pattern.
#pragma once

#include "dsp/base/error.h"
#include "dsp/scan/bit_list.h"

struct framing {
    struct frame_format format; // with no sync bits if there are no frames
    // A pattern that IRIG 106 or CCSDS names. Any other is a guess at which steady bits are meant.
    bool is_standard;
    bool is_sure;     // it is standard, and too few other bits are steady for it to be chance
    bool is_inverted; // the bits hold a standard pattern's inverse
    double coverage;  // the share of frames that were seen whole
    size_t frames;    // and their number
    // The line differs under the pattern from frame to frame, so it takes the code to steady it.
    bool needs_code;
    bool could_be_biphase; // by its steady bits, taken as halves
};

// A workspace of some megabytes. Release it with free.
struct frame_stack;
struct frame_stack *frame_stack_create(struct error *error);

// `data` is the line, decoded; or the line itself.
struct framing framing_find(struct frame_stack *stack, const struct bit_list *data,
                            const struct bit_list *line);
