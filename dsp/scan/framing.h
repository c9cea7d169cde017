// Finds frames in decoded bits: their length, and their sync pattern.
#pragma once

#include "dsp/error.h"
#include "dsp/scan/bit_list.h"

struct framing {
    struct frame_format format; // with no sync bits if there are no frames
    // A pattern that IRIG 106 or CCSDS names. Any other is a guess at which steady bits are meant.
    bool is_standard;
    bool is_inverted; // the bits hold a standard pattern's inverse
    double coverage;  // the share of frames that were seen whole
};

bool framing_find(const struct bit_list *data, struct framing *framing, struct error *error);
