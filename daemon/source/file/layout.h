// Where a capture's samples lie in their file, and where some were lost. A sample's number counts
// those stored before it, and its place counts the lost ones too. A frame holds one sample of
// each channel.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"

// No count of samples or of header bytes goes beyond this. A double then holds it exactly, and no
// offset overflows.
#define LAYOUT_MAX_COUNT (UINT64_C(1) << 53)
#define TO_THE_END       UINT64_MAX

enum {
    MAX_IQ_CHANNELS = 32 // a frame of doubles is then as long as a source remembers
};

// Samples that follow each other both in time and in the file.
struct segment {
    uint64_t first_sample;
    uint64_t lost_samples, header_bytes; // all that come before it
    struct optional_time time;
    struct optional_number center_frequency_hz;
};

struct layout {
    uint64_t data_offset;
    uint64_t data_bytes;     // with the segments' headers; or TO_THE_END, of a file that may grow
    uint64_t trailing_bytes; // that follow the data, and are not samples
    size_t channel_count;
    size_t segment_count;     // may be 0
    struct segment *segments; // in order; from malloc
    // Until layout_settle, the segments begin at bytes of samples, and only their times, which are
    // a radio's tags, tell of losses.
    bool is_in_bytes_and_tags;
};

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

// For once the type and the rate are known. False if a segment begins within a frame.
bool layout_settle(struct layout *layout, size_t frame_bytes, double sample_rate_hz);

// A zeroed one if the sample comes before the first.
struct segment layout_segment_at(const struct layout *layout, uint64_t sample);

// The first sample of the segment after that one, or UINT64_MAX.
uint64_t layout_segment_end(const struct layout *layout, uint64_t sample);

// That of the first segment which has one.
struct optional_time layout_first_time(const struct layout *layout);

// The first stored sample at or after a place.
uint64_t layout_sample_from(const struct layout *layout, uint64_t place);

struct sample_count {
    uint64_t whole;
    size_t spare_bytes; // of one more
};

// How many the first `data_bytes` of the data hold.
struct sample_count layout_count_samples(const struct layout *layout, size_t frame_bytes,
                                         uint64_t data_bytes);
