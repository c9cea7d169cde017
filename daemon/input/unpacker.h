// Turns a sender's frames into whole samples, and finds what was lost between them and what time
// it is.
#pragma once

#include "daemon/input/stream_report.h"
#include "daemon/input/tag_header.h"
#include "daemon/output/timeline.h"
#include "daemon/pipeline/joiner.h"

struct input_frame {
    struct bytes bytes;
    bool is_tagged;
    bool is_from_new_connection;
    int64_t arrival_ns;     // UTC, by the host's clock
    struct bytes following; // the next frame, if it is at hand; a stream's first shows little alone
};

// What comes next in the stream: first a gap, if there is one, and then samples, if there are any.
struct stream_piece {
    uint64_t lost_samples;
    enum time_source time_source; // the radio's tag; the host's clock, after a restart; or none
    int64_t utc_ns;               // by that, of the first sample after the gap
    struct sample_run run;
};

// The sender's count of items, and the bytes that have been received or found lost against it.
struct item_count {
    bool is_begun, has_measured_size;
    uint64_t item_bytes;
    uint64_t first_item, accounted_bytes;
    uint64_t latest_item, latest_bytes; // of the frame before
    int64_t latest_arrival_ns;
};

struct unpacker {
    double sample_rate_hz;
    struct stream_report *report;
    struct joiner joiner;
    uint64_t samples; // so far, the lost ones too
    bool has_had_frames;
    struct item_count items;
    struct anchor radio_time; // its source is none until there has been a tag

    // The frame in hand.
    struct tag_header header;
    size_t fed_bytes; // to the joiner
    bool has_tag;     // which is due when the joiner has run dry
    struct tag tag;
    struct stream_piece next;
};

// It adds to the report's counts, and keeps its clues.
struct unpacker unpacker_start(enum iq_format format, double sample_rate_hz,
                               struct stream_report *report);

// The frame is borrowed until unpacker_next has used it up.
void unpacker_feed(struct unpacker *unpacker, struct input_frame frame);

// The piece is valid until the next call. False once the frame is used up.
bool unpacker_next(struct unpacker *unpacker, struct stream_piece *piece);
