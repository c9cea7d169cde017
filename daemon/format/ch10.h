// A Chapter 10 stream: the decoded bits in throughput mode, and at each second of UTC the setup
// record and the time.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/ch10_packet.h"
#include "daemon/format/message.h"
#include "daemon/format/tmats.h"

struct ch10_state {
    uint8_t sequences[CH10_CHANNEL_COUNT];
    int64_t next_second_ns; // when the next time packet is due; 0 if at once
    bool has_counter;
    uint64_t counter_zero_ns; // modulo 2^64, as the next is
    uint64_t settings_ns;     // of the timeline, which that allows for

    uint64_t held; // its lowest held_bits bits are the start of a word
    size_t held_bits;
    struct time_tag held_time_tag;

    struct time_tag time_tag; // of the packet
    double end_sample;        // where time may step, so that the packet must end
    bool lacks_samples;
    size_t data_bytes, most_data_bytes;
    uint8_t packet[USUAL_MESSAGE_BYTES];

    size_t tmats_bytes;
    uint8_t tmats_packet[CH10_HEAD_BYTES + MAX_TMATS_BYTES];
};
