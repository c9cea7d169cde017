// Writes the packets of IRIG 106-07 Chapter 10. The caller puts a packet's data after
// CH10_HEAD_BYTES of room, and sealing it then writes the head.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    CH10_HEAD_BYTES = 28, // the header, and the channel-specific word
    CH10_TIME_BYTES = 8,
    CH10_NS_PER_COUNT = 100,      // the relative time counter runs at 10 MHz
    CH10_TIME_STEP_NS = 10000000, // a time packet has no finer digit
};

// The channel IDs. Each channel has one kind of packet.
enum ch10_channel {
    CH10_TMATS_CHANNEL,
    CH10_TIME_CHANNEL,
    CH10_PCM_CHANNEL,
    CH10_CHANNEL_COUNT,
};

struct ch10_head {
    enum ch10_channel channel;
    uint8_t sequence;
    uint64_t time_count; // the relative time counter
};

// These return the packet's length, which is a multiple of 4.
size_t ch10_seal_pcm(uint8_t *packet, struct ch10_head head, size_t data_bytes, bool lacks_samples);
size_t ch10_write_time(uint8_t *packet, struct ch10_head head, int64_t utc_ns);

// Stores 32 bits of a stream, the earliest on top, as two of throughput mode's words.
static inline void ch10_put_pcm(uint8_t data[4], uint32_t bits)
{
    const uint32_t words = htole32(bits << 16 | bits >> 16);
    memcpy(data, &words, sizeof words);
}
