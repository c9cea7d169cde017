// DQE is IRIG 106 appendix 2-G, and Chapter 10's PCM is read in throughput mode. docs/outputs.md
// has the layouts.
#include "daemon/source/bits/bit_parser.h"

#include "dsp/base/numbers.h"

// DQM = log10((1 - p) / p) * 65536 / 12, so an LLR is this times the DQM.
static const double LLR_PER_DQM = 12 * M_LN10 / 65536;
static const double COUNTS_PER_S = 10e6; // of Chapter 10's relative time counter

enum {
    SOFT_STEPS = 8, // in an LLR of 1, in the format `soft`
    // GNU Radio's correlators mark a bit in the next one up.
    GREATEST_UNPACKED = 3,

    DQE_HEADER_BYTES = 6,
    DQE_MARK_BYTES = 4, // the sync word, 12 reserved zeros and a version
    LEAST_DQE_BYTES = 1024 / 8,
    MOST_DQE_BYTES = 16384 / 8,
    DQE_MARK_ERRORS = 3, // of its 28 bits, where a header is expected

    CH10_HEADER_BYTES = FORMAT_SIGNATURE_BYTES,
    CH10_SECONDARY_BYTES = 12,
    CH10_CSDW_BYTES = 4,
    CH10_DATE_BYTES = 8,
    CH10_SYNC = 0xEB25,
    CH10_SETUP = 0x01,
    CH10_PCM = 0x09,
    CH10_TIME = 0x11,
    CH10_HAS_SECONDARY = 1 << 7,
    CH10_HAS_DATE = 1 << 9,
    CH10_THROUGHPUT = 1 << 20,
    CH10_WIDE_WORDS = 1 << 21,
    CH10_COUNTER_BYTES = 6,
    CH10_MOST_DATA_BYTES = 1 << 19,
    CH10_MOST_SETUP_BYTES = 1 << 27,
};

static bool has_headers(const struct bit_parser *parser)
{
    return parser->format == BITS_DQE || parser->format == BITS_CH10;
}

static void forget_bytes(struct bit_parser *parser)
{
    parser->first = parser->end = 0;
    parser->is_in_step = false;
    parser->payload = (struct payload){has_headers(parser) ? 0 : UINT64_MAX, 0, 1, UNRATED_BIT};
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

static struct bytes held(const struct bit_parser *parser)
{
    return (struct bytes){parser->bytes + parser->first, parser->end - parser->first};
}

void bit_parser_feed(struct bit_parser *parser, struct bytes *bytes)
{
    memmove(parser->bytes, parser->bytes + parser->first, held(parser).count);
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

// A packet's own count tells what Chapter 10 has lost. DQE has none, and its bytes are counted.
void bit_parser_lose(struct bit_parser *parser, uint64_t bytes)
{
    if (bytes == 0) {
        parser->next.is_restart = true;
        parser->ch10.has_channel = false;
        parser->stray_bytes = 0;
    } else if (has_headers(parser)) {
        parser->next.lost_samples += 8 * parser->payload.bytes * (parser->format == BITS_DQE);
        parser->ch10.bits -= fewer(parser->ch10.bits, 8 * parser->payload.bytes);
        parser->stray_bytes +=
            held(parser).count + bytes - fewer(held(parser).count + bytes, parser->payload.bytes);
    } else {
        parser->next.lost_samples += bytes * bits_per_byte(parser);
    }
    forget_bytes(parser);
}

static void reject(struct bit_parser *parser, const char *why)
{
    parser->report->counts.rejected_messages++;
    parser->report->clues.rejection = why;
}

// ---- Headers. Each function is at a possible one, and says what it has made of it.

enum header_result {
    HEADER_READ,
    HEADER_NEEDS_MORE,
    NO_HEADER,
};

static int dqe_mark_errors(const uint8_t *bytes)
{
    return count_ones((unsigned_from_bytes(bytes, DQE_MARK_BYTES, true) ^ 0xFAC40000) >> 4);
}

// No field gives a payload's length, so the next header has to.
static enum header_result measure_dqe(struct bit_parser *parser, bool is_at_end)
{
    const struct bytes bytes = held(parser);
    for (size_t length = LEAST_DQE_BYTES; length <= MOST_DQE_BYTES; length++) {
        const size_t next = DQE_HEADER_BYTES + length;
        if (next + DQE_MARK_BYTES > bytes.count && !is_at_end)
            return HEADER_NEEDS_MORE;
        if (next + DQE_MARK_BYTES <= bytes.count ? dqe_mark_errors(bytes.first + next) == 0
                                                 : next == bytes.count) {
            parser->dqe_bytes = length;
            return HEADER_READ;
        }
    }
    return NO_HEADER;
}

static enum header_result read_dqe_header(struct bit_parser *parser, bool is_at_end)
{
    const struct bytes bytes = held(parser);
    if (bytes.count < DQE_HEADER_BYTES)
        return HEADER_NEEDS_MORE;
    if (dqe_mark_errors(bytes.first) > (parser->is_in_step ? DQE_MARK_ERRORS : 0))
        return NO_HEADER;
    const enum header_result result =
        parser->is_in_step ? HEADER_READ : measure_dqe(parser, is_at_end);
    if (result != HEADER_READ)
        return result;
    const double packets =
        (double)parser->stray_bytes / (double)(DQE_HEADER_BYTES + parser->dqe_bytes);
    if (parser->stray_bytes > 0 && parser->bits > 0) {
        parser->next.lost_samples += (uint64_t)packets * 8 * parser->dqe_bytes;
        parser->next.is_restart |= packets != floor(packets);
    }
    // A bit of no worth keeps its sign, as from a receiver without lock.
    const double llr =
        LLR_PER_DQM * (double)unsigned_from_bytes(bytes.first + DQE_MARK_BYTES, 2, true);
    parser->payload =
        (struct payload){parser->dqe_bytes, 0, 1, (bit_sample)fmax(rint(llr * LLR_STEPS), 1)};
    parser->first += DQE_HEADER_BYTES;
    return HEADER_READ;
}

struct ch10_header {
    bool is_valid;
    uint64_t channel, packet_bytes, data_bytes, sequence, type, counter;
    size_t head_bytes; // up to the channel-specific word
};

static struct ch10_header ch10_header_at(const uint8_t *bytes)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < CH10_HEADER_BYTES - 2; at += 2)
        sum += unsigned_from_bytes(bytes + at, 2, false);
    struct ch10_header header = {
        .channel = unsigned_from_bytes(bytes + 2, 2, false),
        .packet_bytes = unsigned_from_bytes(bytes + 4, 4, false),
        .data_bytes = unsigned_from_bytes(bytes + 8, 4, false),
        .sequence = bytes[13],
        .type = bytes[15],
        .counter = unsigned_from_bytes(bytes + 16, CH10_COUNTER_BYTES, false),
        .head_bytes =
            CH10_HEADER_BYTES + (bytes[14] & CH10_HAS_SECONDARY ? CH10_SECONDARY_BYTES : 0)};
    header.is_valid =
        unsigned_from_bytes(bytes, 2, false) == CH10_SYNC &&
        unsigned_from_bytes(bytes + CH10_HEADER_BYTES - 2, 2, false) == (uint16_t)sum &&
        header.data_bytes >= CH10_CSDW_BYTES &&
        header.head_bytes + header.data_bytes <= header.packet_bytes &&
        header.packet_bytes <=
            (header.type == CH10_SETUP ? CH10_MOST_SETUP_BYTES : CH10_MOST_DATA_BYTES);
    return header;
}

// The counter wraps at 48 bits, and may step back a little.
static double seconds_between(uint64_t from_count, uint64_t to_count)
{
    const int spare_bits = 64 - 8 * CH10_COUNTER_BYTES;
    return ldexp((double)(int64_t)((to_count - from_count) << spare_bits), -spare_bits) /
           COUNTS_PER_S;
}

// The digits are hundredths, seconds, minutes, hours, day, month and year, two to a byte.
static void take_ch10_time(struct ch10_clock *clock, struct ch10_header header, const uint8_t *date)
{
    const struct phrase text =
        phrase_format("%02x%02x-%02x-%02xT%02x:%02x:%02x.%02x", date[7], date[6], date[5], date[4],
                      date[3], date[2], date[1], date[0]);
    clock->has_time = utc_parse(text.text, &clock->utc_ns);
    clock->time_counter = header.counter;
}

static void take_ch10_pcm(struct bit_parser *parser, struct ch10_header header, uint64_t csdw)
{
    struct ch10_clock *clock = &parser->ch10;
    if (clock->has_channel && header.channel != clock->channel)
        return;
    if (!(csdw & CH10_THROUGHPUT)) {
        reject(parser, "its PCM is not in throughput mode");
        return;
    }
    if (clock->has_channel &&
        (header.sequence != (uint8_t)(clock->sequence + 1) || !parser->is_in_step)) {
        const double lost_bits =
            rint(seconds_between(clock->counter, header.counter) * parser->bit_rate_hz) -
            (double)clock->bits;
        parser->next.lost_samples += (uint64_t)fmax(lost_bits, 0);
        parser->next.is_restart |= lost_bits < 0;
    }
    const size_t word_bytes = csdw & CH10_WIDE_WORDS ? 4 : 2;
    const uint64_t bytes = (header.data_bytes - CH10_CSDW_BYTES) / word_bytes * word_bytes;
    parser->payload =
        (struct payload){bytes, parser->payload.skipped_bytes - bytes, word_bytes, UNRATED_BIT};
    *clock =
        (struct ch10_clock){true,           clock->has_time, header.channel,      header.sequence,
                            header.counter, 8 * bytes,       clock->time_counter, clock->utc_ns};
    const int64_t utc_ns =
        clock->utc_ns + llround(seconds_between(clock->time_counter, header.counter) * NS_PER_S);
    parser->next.radio_time = (struct optional_time){clock->has_time && utc_ns >= 0, utc_ns};
}

static enum header_result read_ch10_header(struct bit_parser *parser)
{
    const struct bytes bytes = held(parser);
    if (bytes.count < CH10_HEADER_BYTES)
        return HEADER_NEEDS_MORE;
    const struct ch10_header header = ch10_header_at(bytes.first);
    if (!header.is_valid)
        return NO_HEADER;
    const bool may_have_date =
        header.type == CH10_TIME && header.data_bytes >= CH10_CSDW_BYTES + CH10_DATE_BYTES;
    const size_t body = header.head_bytes + CH10_CSDW_BYTES;
    if (bytes.count < body + (may_have_date ? CH10_DATE_BYTES : 0))
        return HEADER_NEEDS_MORE;
    const uint64_t csdw =
        unsigned_from_bytes(bytes.first + header.head_bytes, CH10_CSDW_BYTES, false);
    parser->payload = (struct payload){.skipped_bytes = header.packet_bytes - body};
    if (may_have_date && csdw & CH10_HAS_DATE)
        take_ch10_time(&parser->ch10, header, bytes.first + body);
    if (header.type == CH10_PCM)
        take_ch10_pcm(parser, header, csdw);
    parser->first += body;
    return HEADER_READ;
}

// Moves on by a byte at a time until there is one. False if it needs more.
static bool read_header(struct bit_parser *parser, bool is_at_end)
{
    for (;; parser->first++, parser->stray_bytes++) {
        const enum header_result result = parser->format == BITS_DQE
                                              ? read_dqe_header(parser, is_at_end)
                                              : read_ch10_header(parser);
        if (result == HEADER_NEEDS_MORE)
            return false;
        if (result == HEADER_READ)
            break;
        if (parser->stray_bytes == 0)
            reject(parser, parser->format == BITS_DQE ? "a DQE header is missing"
                                                      : "a Chapter 10 header is missing");
        parser->is_in_step = false;
    }
    parser->is_in_step = true;
    parser->stray_bytes = 0;
    return true;
}

// ---- Bits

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
            reject(parser, "a byte is neither 0 nor 1");
    } else {
        for (size_t at = 0; at < count; at++)
            for (int bit = 0, byte = bytes[at ^ (parser->payload.word_bytes - 1)]; bit < 8; bit++)
                *samples++ = (bit_sample)(byte << bit & 0x80 ? size : -size);
    }
}

bool bit_parser_next(struct bit_parser *parser, bool is_at_end, struct source_block *block)
{
    struct payload *payload = &parser->payload;
    while (payload->bytes == 0) {
        const size_t skipped = fewer(payload->skipped_bytes, held(parser).count);
        parser->first += skipped;
        payload->skipped_bytes -= skipped;
        if (payload->skipped_bytes > 0 || !read_header(parser, is_at_end))
            return false;
    }
    const size_t most =
        fewer(fewer(payload->bytes, held(parser).count), PARSED_BITS / bits_per_byte(parser));
    const size_t count = most - most % payload->word_bytes;
    if (count == 0)
        return false;
    convert(parser, held(parser).first, count);
    parser->first += count;
    payload->bytes -= count;
    parser->bits += count * bits_per_byte(parser);
    parser->report->counts.lost_in_transit_samples += parser->next.lost_samples;
    *block = parser->next;
    block->run = (struct sample_run){parser->samples, count * bits_per_byte(parser)};
    parser->next = (struct source_block){0};
    return true;
}

uint64_t bit_parser_bits_in(const struct bit_parser *parser, size_t more_bytes)
{
    return (held(parser).count + more_bytes) * bits_per_byte(parser);
}

bool bit_parser_is_within_packet(const struct bit_parser *parser)
{
    return has_headers(parser) && (parser->payload.bytes > 0 || held(parser).count > 0);
}

bool bit_format_identify(struct bytes start, enum bit_format *format)
{
    if (start.count < FORMAT_SIGNATURE_BYTES)
        return false;
    const bool is_dqe = dqe_mark_errors(start.first) == 0;
    *format = is_dqe ? BITS_DQE : BITS_CH10;
    return is_dqe || ch10_header_at(start.first).is_valid;
}

uint64_t ch10_setup_bytes(struct bytes start)
{
    const struct ch10_header header =
        start.count < CH10_HEADER_BYTES ? (struct ch10_header){0} : ch10_header_at(start.first);
    return header.is_valid && header.type == CH10_SETUP ? header.packet_bytes : 0;
}
