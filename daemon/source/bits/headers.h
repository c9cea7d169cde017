// What the parser shares with the readers of the two formats that have headers.
#pragma once

#include "daemon/source/bits/bit_parser.h"

enum header_result {
    HEADER_READ,
    HEADER_NEEDS_MORE,
    NO_HEADER,
};

// The parser is at a possible header. If it is one, these move past it and describe the payload.
enum header_result dqe_read_header(struct bit_parser *parser, enum input_extent extent);
enum header_result ch10_read_header(struct bit_parser *parser);

// Both look at FORMAT_SIGNATURE_BYTES.
bool dqe_is_header(const uint8_t *bytes);
bool ch10_is_header(const uint8_t *bytes);

static inline struct bytes held_bytes(const struct bit_parser *parser)
{
    return (struct bytes){parser->bytes + parser->first, parser->end - parser->first};
}

static inline size_t held_bits(const struct bit_parser *parser)
{
    return 8 * (parser->end - parser->first) - parser->shift;
}

static inline void note_damage(struct bit_parser *parser, const char *what)
{
    parser->report->counts.rejected_messages++;
    parser->report->clues.rejection = what;
}
