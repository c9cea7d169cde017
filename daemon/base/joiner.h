// Turns pieces of a byte stream, cut anywhere, into runs of whole samples. Only a sample that was
// split between two pieces is copied.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "dsp/base/iq_format.h"

// Consecutive complex samples, in the input's format.
struct sample_run {
    const void *samples;
    size_t count;
};

// Starts zeroed but for sample_bytes.
struct joiner {
    size_t sample_bytes;
    const uint8_t *piece;
    size_t piece_bytes;
    uint8_t split[IQ_MAX_SAMPLE_BYTES];
    size_t split_bytes; // how much of an unfinished sample is held
};

// The piece is borrowed until joiner_next has used it up.
void joiner_feed(struct joiner *joiner, const void *piece, size_t bytes);

// The run is valid until the next call, and empty once the piece is used up.
struct sample_run joiner_next(struct joiner *joiner);
