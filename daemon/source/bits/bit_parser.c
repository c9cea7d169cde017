#include "daemon/source/bits/bit_parser.h"

#include "daemon/source/bits/headers.h"
#include "dsp/base/numbers.h"

enum {
    SOFT_STEPS = 8, // in an LLR of 1, in the format `soft`
    // GNU Radio's correlators mark a bit in the next one up.
    GREATEST_UNPACKED = 3,
};

static bool has_headers(const struct bit_parser *parser)
{
    return parser->format == BITS_DQE || parser->format == BITS_CH10;
}

static void forget_bytes(struct bit_parser *parser)
{
    parser->first = parser->end = parser->shift = 0;
    parser->is_in_step = false;
    parser->payload = (struct payload){
        .bytes = has_headers(parser) ? 0 : UINT64_MAX, .word_bytes = 1, .size = UNRATED_BIT};
}

void bit_parser_start(struct bit_parser *parser, enum bit_format format, double bit_rate_hz,
                      struct stream_report *report)
{
    memset(parser, 0, sizeof *parser);
    parser->format = format;
    parser->bit_rate_hz = bit_rate_hz;
    parser->report = report;
    forget_bytes(parser);
}

void bit_parser_feed(struct bit_parser *parser, struct bytes *bytes)
{
    memmove(parser->bytes, parser->bytes + parser->first, held_bytes(parser).count);
    parser->end -= parser->first;
    parser->first = 0;
    struct bytes taken;
    if (bytes->count == 0 ||
        !bytes_take(bytes, fewer(bytes->count, PARSER_BYTES - parser->end), &taken))
        return;
    memcpy(parser->bytes + parser->end, taken.first, taken.count);
    parser->end += taken.count;
}

static size_t bits_per_byte(const struct bit_parser *parser)
{
    return parser->format == BITS_SOFT || parser->format == BITS_UNPACKED ? 1 : 8;
}

// The next header settles how many bits were lost, in the formats that have them.
void bit_parser_lose(struct bit_parser *parser, uint64_t bytes)
{
    if (bytes == 0) {
        parser->next.is_restart = true;
        parser->stray_bits = 0;
        parser->ch10 = (struct ch10_clock){0};
        parser->dqe.has_packet = false;
    } else if (parser->format == BITS_DQE) {
        parser->dqe.given_bits -= 8 * parser->payload.bytes;
        parser->stray_bits += held_bits(parser) + 8 * bytes;
    } else {
        parser->next.lost_samples +=
            (has_headers(parser) ? parser->payload.bytes : held_bytes(parser).count + bytes) *
            bits_per_byte(parser);
    }
    forget_bytes(parser);
}

// Moves on until there is one. False if it needs more.
static bool read_header(struct bit_parser *parser, enum input_extent extent)
{
    const bool is_dqe = parser->format == BITS_DQE;
    const size_t step_bits = is_dqe ? 1 : 8;
    for (enum header_result result; (result = is_dqe ? dqe_read_header(parser, extent)
                                                     : ch10_read_header(parser)) != HEADER_READ;) {
        if (result == HEADER_NEEDS_MORE)
            return false;
        if (parser->stray_bits == 0)
            note_damage(parser,
                        is_dqe ? "a DQE header is missing" : "a Chapter 10 header is missing");
        parser->is_in_step = false;
        parser->stray_bits += step_bits;
        parser->first += (parser->shift + step_bits) / 8;
        parser->shift = (parser->shift + step_bits) % 8;
    }
    parser->is_in_step = true;
    parser->stray_bits = 0;
    return true;
}

static void unpack(struct bit_parser *parser, const uint8_t *bytes, size_t count)
{
    const struct payload *payload = &parser->payload;
    bit_sample *samples = parser->samples;
    for (size_t at = 0; at < count; at++) {
        const uint8_t *pair = bytes + (at ^ (payload->word_bytes - 1));
        const int byte = (pair[0] << 8 | pair[1]) >> (8 - parser->shift) & 0xFF;
        const int size = payload->has_fill && byte == 0 ? 0 : payload->size;
        for (int bit = 0; bit < 8; bit++)
            *samples++ = (bit_sample)(byte << bit & 0x80 ? size : -size);
    }
}

static void convert(struct bit_parser *parser, const uint8_t *bytes, size_t count)
{
    const bit_sample size = parser->payload.size;
    bit_sample *samples = parser->samples;
    if (parser->format == BITS_SOFT) {
        for (size_t at = 0; at < count; at++)
            samples[at] = (bit_sample)((int8_t)bytes[at] * (LLR_STEPS / SOFT_STEPS));
    } else if (parser->format == BITS_UNPACKED) {
        unsigned all = 0;
        for (size_t at = 0; at < count; at++) {
            samples[at] = (bit_sample)(bytes[at] & 1 ? size : -size);
            all |= bytes[at];
        }
        if (all > GREATEST_UNPACKED)
            note_damage(parser, "a byte is neither 0 nor 1");
    } else {
        unpack(parser, bytes, count);
    }
}

bool bit_parser_next(struct bit_parser *parser, enum input_extent extent,
                     struct source_block *block)
{
    struct payload *payload = &parser->payload;
    while (payload->bytes == 0) {
        const size_t skipped = fewer(payload->skipped_bytes, held_bytes(parser).count);
        parser->first += skipped;
        payload->skipped_bytes -= skipped;
        if (payload->skipped_bytes > 0 || !read_header(parser, extent))
            return false;
    }
    const size_t most =
        fewer(fewer(payload->bytes, held_bits(parser) / 8), PARSED_BITS / bits_per_byte(parser));
    const size_t count = most - most % payload->word_bytes;
    if (count == 0)
        return false;
    convert(parser, held_bytes(parser).first, count);
    parser->first += count;
    payload->bytes -= count;
    parser->bits += count * bits_per_byte(parser);
    if (parser->next.is_restart) // of a length that nobody knows
        parser->next.lost_samples = 0;
    parser->report->counts.lost_in_transit_samples += parser->next.lost_samples;
    *block = parser->next;
    block->run = (struct sample_run){parser->samples, count * bits_per_byte(parser)};
    parser->next = (struct source_block){0};
    return true;
}

uint64_t bit_parser_bits_in(const struct bit_parser *parser, size_t more_bytes)
{
    return (held_bytes(parser).count + more_bytes) * bits_per_byte(parser);
}

bool bit_parser_is_within_packet(const struct bit_parser *parser)
{
    return has_headers(parser) && (parser->payload.bytes > 0 || held_bits(parser) >= 8);
}

bool bit_format_identify(struct bytes start, enum bit_format *format)
{
    if (start.count < FORMAT_SIGNATURE_BYTES)
        return false;
    const bool is_dqe = dqe_is_header(start.first);
    *format = is_dqe ? BITS_DQE : BITS_CH10;
    return is_dqe || ch10_is_header(start.first);
}
