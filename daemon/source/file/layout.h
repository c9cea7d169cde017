// Where a capture's samples lie in their file, and where some were lost. A sample's number counts
// the samples stored before it. Its place counts the lost ones too, and so gives its time. A frame
// holds one sample of each channel.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "dsp/base/numbers.h"

// No count of samples or of header bytes goes beyond this. A double then holds it exactly, and no
// offset overflows.
#define LAYOUT_MAX_COUNT (UINT64_C(1) << 53)
#define TO_THE_END       UINT64_MAX

enum {
    MAX_IQ_CHANNELS = 32 // a frame of doubles then just fits STREAM_HISTORY_BYTES
};

// Samples that follow each other both in time and in the file.
struct capture_segment {
    uint64_t first_sample;
    uint64_t lost_samples, header_bytes; // the totals before its first sample
    struct optional_time time;
    struct optional_number center_frequency_hz;
};

struct capture_layout {
    uint64_t data_offset;
    uint64_t data_bytes;     // with the segments' headers; or TO_THE_END, of a file that may grow
    uint64_t trailing_bytes; // that follow the data, and are not samples
    size_t channel_count;
    size_t segment_count;             // may be 0
    struct capture_segment *segments; // in order; from malloc
    // A File Meta Sink's segments are known before the sample type and rate are. Until
    // layout_resolve, `first_sample` then counts bytes, and the times are the radio's raw rx_time
    // tags.
    bool is_unresolved;
};

// Turns such bytes into samples, and jumps of the tags into losses. False if a segment begins
// within a frame.
bool layout_resolve(struct capture_layout *layout, size_t frame_bytes, double sample_rate_hz);

// The segment that holds the sample, or a zeroed one if the sample comes before the first.
struct capture_segment layout_segment_at(const struct capture_layout *layout, uint64_t sample);

// The first sample of the segment after that one, or UINT64_MAX.
uint64_t layout_segment_end(const struct capture_layout *layout, uint64_t sample);

// The time of the first segment that has one.
struct optional_time layout_first_time(const struct capture_layout *layout);

// The first stored sample at or after a place.
uint64_t layout_sample_at_place(const struct capture_layout *layout, uint64_t place);

struct sample_count {
    uint64_t whole;
    size_t spare_bytes; // of a last, partial sample
};

// Counts the samples in the first `data_bytes` of the data.
struct sample_count layout_count_samples(const struct capture_layout *layout, size_t frame_bytes,
                                         uint64_t data_bytes);
