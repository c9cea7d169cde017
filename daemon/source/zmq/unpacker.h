// Turns a sender's frames into blocks of whole samples. With GNU Radio's tag header, it also finds
// the samples that were lost in transit (by the item index) or in the radio (by rx_time), and
// follows the radio's time and centre frequency. It knows nothing of sockets.
#pragma once

#include "daemon/source/rx_freq.h"
#include "daemon/source/rx_time.h"
#include "daemon/source/source.h"
#include "daemon/source/zmq/tag_header.h"

enum {
    // The frames that are read ahead to judge a stream's first time tags. With the first two, that
    // is six tags, and six that jitter at random are in rising order in one stream of 6! = 720.
    MAX_FOLLOWING_FRAMES = 4
};

struct input_frame {
    struct bytes bytes;
    bool is_tagged;
    bool is_from_new_connection;
    struct arrival arrival;
    struct bytes
        following[MAX_FOLLOWING_FRAMES]; // the next frames, as far as they have been received
};

// The sender's count of items, and the bytes that have been received or found lost since its first.
struct item_count {
    bool is_begun, has_measured_size;
    uint64_t item_bytes;
    uint64_t first_item, accounted_bytes;
    uint64_t latest_item, latest_bytes; // of the frame before
    double latest_arrival_s;
};

struct unpacker {
    enum iq_format format;
    double sample_rate_hz;
    struct stream_report *report;
    struct joiner joiner;
    uint64_t samples; // so far, the lost ones too
    bool has_had_frames;
    struct item_count items;
    struct rx_time rx_time;
    struct radio_tuning tuning;

    // The frame in hand.
    struct input_frame frame;
    struct tag_header header;
    size_t fed_bytes; // to the joiner
    bool has_tag;     // `tag` applies once the joiner has given out its samples
    struct tag tag;
    struct source_block next; // gathers the gap and the time that precede the next run
};

// It adds to the report's counts, and keeps the rest of the report up to date.
struct unpacker unpacker_start(enum iq_format format, double sample_rate_hz,
                               struct stream_report *report);

// A new format begins a new stream, and so may come only between frames.
void unpacker_take_settings(struct unpacker *unpacker, const struct input_config *settings);

// Whether the next frame would help to read this one, and is worth a short wait.
bool unpacker_wants_following(const struct unpacker *unpacker, struct bytes frame);

// The frame and the following ones are borrowed until unpacker_next has used it up.
void unpacker_feed(struct unpacker *unpacker, struct input_frame frame);

// The block is valid until the next call. False once the frame is used up.
bool unpacker_next(struct unpacker *unpacker, struct source_block *block);
