// Turns a sender's frames into whole samples, and finds what was lost between them and what time
// it is.
#pragma once

#include "daemon/base/joiner.h"
#include "daemon/source/rx_time.h"
#include "daemon/source/stream_report.h"
#include "daemon/source/tuning.h"
#include "daemon/source/zmq/tag_header.h"

enum {
    MOST_FOLLOWING = 4 // tags that jitter jump back within these, but for once in 720 streams
};

// When a message came, by the host's two clocks.
struct arrival {
    int64_t utc_ns;
    double steady_s; // by clock_now_s
};

struct input_frame {
    struct bytes bytes;
    bool is_tagged;
    bool is_from_new_connection;
    struct arrival arrival;
    struct bytes following[MOST_FOLLOWING]; // those at hand; a stream's first show little alone
};

// What comes next in the stream: first a gap, if there is one, and then samples, if there are any.
struct stream_piece {
    uint64_t lost_samples;
    bool begins_anew;                // so that nothing tells how much is missing before it
    struct optional_time radio_time; // of the run's first sample, if that is tagged
    struct sample_run run;
    struct arrival arrival;
    uint64_t samples_to_message_end; // from the run's first
};

// The sender's count of items, and the bytes that have been received or found lost against it.
struct item_count {
    bool is_begun, has_measured_size;
    uint64_t item_bytes;
    uint64_t first_item, accounted_bytes;
    uint64_t latest_item, latest_bytes; // of the frame before
    double latest_arrival_s;
};

struct unpacker {
    double sample_rate_hz;
    struct stream_report *report;
    struct joiner joiner;
    uint64_t samples; // so far, the lost ones too
    bool has_had_frames;
    struct item_count items;
    struct rx_time rx_time;
    struct radio_tuning tuning;

    // The frame in hand.
    struct arrival arrival;
    struct tag_header header;
    struct bytes following[MOST_FOLLOWING];
    size_t fed_bytes; // to the joiner
    bool has_tag;     // which is due when the joiner has run dry
    struct tag tag;
    struct stream_piece next;
};

// It adds to the report's counts, and keeps its clues.
struct unpacker unpacker_start(enum iq_format format, double sample_rate_hz,
                               struct stream_report *report);

// For samples of the same format, from here on.
void unpacker_take_settings(struct unpacker *unpacker, double sample_rate_hz,
                            struct optional_number center_frequency_hz);

// Whether the next frame would help to read this one, and is worth a short wait.
bool unpacker_wants_following(const struct unpacker *unpacker, struct bytes frame);

// The frame and the following ones are borrowed until unpacker_next has used it up.
void unpacker_feed(struct unpacker *unpacker, struct input_frame frame);

// The piece is valid until the next call. False once the frame is used up.
bool unpacker_next(struct unpacker *unpacker, struct stream_piece *piece);
