// Turns the bytes of another receiver's output into bits with their LLRs. It reads the formats that
// daemon/format writes, cut anywhere, and knows nothing of files or sockets.
#pragma once

#include "daemon/source/bytes.h"
#include "daemon/source/source.h"

enum {
    PARSER_BYTES = 8192, // more than two of the longest DQE packets
    PARSED_BITS = 32768, // in one block
    FORMAT_SIGNATURE_BYTES = 24,
};

// What the bytes are, up to the next header.
struct payload {
    uint64_t bytes, skipped_bytes; // the latter follow, and hold no bits
    size_t word_bytes;             // little-endian, with the earliest bit on top
    bit_sample size;               // of each bit's LLR
    bool has_fill;                 // zeros stand in for lost bits
};

struct dqe_framing {
    bool has_packet;
    size_t usual_length; // of a packet with its header, in bits; 0 until that has shown
    size_t given_bits;   // of the last payload
};

struct ch10_channel_state {
    bool is_known;
    uint64_t channel, sequence, counter, bits; // of its last packet
    double run_bits, run_s;                    // of the packets before, which give its true rate
};

struct ch10_clock {
    struct ch10_channel_state pcm;
    bool has_other_pcm, has_time;
    uint64_t time_counter;
    int64_t utc_ns; // at that count
};

struct bit_parser {
    enum bit_format format;
    double bit_rate_hz;
    struct stream_report *report; // what is skipped counts as a rejected message

    uint8_t bytes[PARSER_BYTES + 1]; // a read at any bit touches a byte more
    size_t first, end;               // of those that are not yet parsed
    size_t shift;                    // the bits of the first that are
    struct payload payload;
    bool is_in_step; // the next header is expected straight after the payload
    uint64_t stray_bits, bits;
    struct dqe_framing dqe;
    struct ch10_clock ch10;
    struct source_block next; // gathers the gap and the time that precede the next bits
    bit_sample samples[PARSED_BITS];
};

void bit_parser_start(struct bit_parser *parser, enum bit_format format, double bit_rate_hz,
                      struct stream_report *report);

// Takes as many of the bytes as it has room for, and moves past those.
void bit_parser_feed(struct bit_parser *parser, struct bytes *bytes);
// Says that bytes are missing here; 0 is a break of unknown length. What is held is dropped.
void bit_parser_lose(struct bit_parser *parser, uint64_t bytes);

// What follows the bytes that have been fed.
enum input_extent {
    MORE_FOLLOWS,
    MESSAGE_ENDS, // a DQE packet that ends here goes out without waiting for the next header
    STREAM_ENDS,
};

// False if it needs more bytes. The block is valid until the next call.
bool bit_parser_next(struct bit_parser *parser, enum input_extent extent,
                     struct source_block *block);

// About how many bits are held, and are in so many bytes more.
uint64_t bit_parser_bits_in(const struct bit_parser *parser, size_t more_bytes);
bool bit_parser_is_within_packet(const struct bit_parser *parser);

// Whether a stream that begins with these bytes is DQE or Chapter 10, the two that show it.
bool bit_format_identify(struct bytes start, enum bit_format *format);

// The length of the Chapter 10 setup record that begins with these bytes, or 0.
uint64_t ch10_setup_bytes(struct bytes start);
