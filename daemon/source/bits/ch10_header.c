// The headers of IRIG 106 Chapter 10. The bits are those of the first PCM channel in throughput
// mode, and the time packets date them.
#include "daemon/source/bits/headers.h"
#include "dsp/base/numbers.h"

static const double COUNTS_PER_S = 10e6; // of the relative time counter
// A packet whose duration is further from the usual than this holds a pause or a step.
static const double RATE_TOLERANCE = 0.05;

enum {
    CH10_HEADER_BYTES = FORMAT_SIGNATURE_BYTES,
    CH10_SECONDARY_BYTES = 12,
    CH10_CSDW_BYTES = 4,
    CH10_DATE_BYTES = 8,
    CH10_DAY_BYTES = 6,
    CH10_WORD_BITS = 16,
    CH10_SYNC = 0xEB25,
    CH10_SETUP = 0x01,
    CH10_PCM = 0x09,
    CH10_TIME = 0x11,
    CH10_OVERFLOW = 1 << 4,
    CH10_HAS_SECONDARY = 1 << 7,
    CH10_HAS_DATE = 1 << 9,
    CH10_THROUGHPUT = 1 << 20,
    CH10_WIDE_WORDS = 1 << 21,
    CH10_COUNTER_BYTES = 6,
    CH10_MOST_DATA_BYTES = 1 << 19,
    CH10_MOST_SETUP_BYTES = 1 << 27,
};

struct ch10_header {
    bool is_valid, has_overflow;
    uint64_t channel, packet_bytes, data_bytes, sequence, type, counter;
    size_t head_bytes; // up to the channel-specific word
};

static struct ch10_header ch10_header_at(const uint8_t *bytes)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < CH10_HEADER_BYTES - 2; at += 2)
        sum += unsigned_from_bytes(bytes + at, 2, false);
    struct ch10_header header = {
        .has_overflow = bytes[14] & CH10_OVERFLOW,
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

// The digits are hundredths, seconds, minutes and hours, two to a byte. Then come the day, month
// and year, or only the day of the year, which is taken to be 1970.
static void take_time(struct ch10_clock *clock, struct ch10_header header, uint64_t csdw,
                      const uint8_t *digits)
{
    struct phrase text = csdw & CH10_HAS_DATE ? phrase_format("%02x%02x-%02x-%02x", digits[7],
                                                              digits[6], digits[5], digits[4])
                                              : phrase_format("1970-01-01");
    phrase_append(&text, "T%02x:%02x:%02x.%02x", digits[3], digits[2], digits[1], digits[0]);
    const int day =
        csdw & CH10_HAS_DATE ? 1 : 100 * (digits[5] & 3) + 10 * (digits[4] >> 4) + digits[4] % 16;
    int64_t utc_ns;
    if (!utc_parse(text.text, &utc_ns))
        return;
    clock->has_time = true;
    clock->utc_ns = utc_ns + (day > 0 ? day - 1 : 0) * NS_PER_S * 24 * 3600;
    clock->time_counter = header.counter;
}

// The sequence number shows a loss, and the counter its length. That takes the true rate, which may
// be a percent from the nominal one. Packets hold whole words, which rounds the counter's error
// away.
static void follow_sequence(struct bit_parser *parser, struct ch10_header header)
{
    struct ch10_channel_state *pcm = &parser->ch10.pcm;
    const double step_s = seconds_between(pcm->counter, header.counter);
    const double rate_hz = pcm->run_s > 0 ? pcm->run_bits / pcm->run_s : parser->bit_rate_hz;
    const double excess_bits = step_s * rate_hz - (double)pcm->bits;
    if ((uint8_t)(header.sequence - pcm->sequence) > 1) {
        const double lost_bits = CH10_WORD_BITS * rint(excess_bits / CH10_WORD_BITS);
        if (lost_bits >= 0 && lost_bits < 0x1p53)
            parser->next.lost_samples += (uint64_t)lost_bits;
        else
            parser->next.is_restart = true;
    } else if (step_s <= 0 ||
               (pcm->run_s > 0 && fabs(excess_bits) > RATE_TOLERANCE * (double)pcm->bits + 1)) {
        pcm->run_bits = pcm->run_s = 0;
    } else {
        pcm->run_bits += (double)pcm->bits;
        pcm->run_s += step_s;
    }
}

static void take_pcm(struct bit_parser *parser, struct ch10_header header, uint64_t csdw)
{
    struct ch10_clock *clock = &parser->ch10;
    struct ch10_channel_state *pcm = &clock->pcm;
    if (pcm->is_known && header.channel != pcm->channel) {
        clock->has_other_pcm = true;
        return;
    }
    if (!(csdw & CH10_THROUGHPUT)) {
        note_damage(parser, "its PCM is not in throughput mode");
        return;
    }
    if (pcm->is_known && header.sequence == pcm->sequence && header.counter == pcm->counter) {
        note_damage(parser, "a Chapter 10 packet came twice");
        return;
    }
    if (pcm->is_known)
        follow_sequence(parser, header);
    const size_t word_bytes = csdw & CH10_WIDE_WORDS ? 4 : 2;
    const uint64_t bytes = (header.data_bytes - CH10_CSDW_BYTES) / word_bytes * word_bytes;
    parser->payload = (struct payload){bytes, parser->payload.skipped_bytes - bytes, word_bytes,
                                       UNRATED_BIT, header.has_overflow};
    *pcm = (struct ch10_channel_state){true,      header.channel, header.sequence, header.counter,
                                       8 * bytes, pcm->run_bits,  pcm->run_s};
    const int64_t utc_ns =
        clock->utc_ns + llround(seconds_between(clock->time_counter, header.counter) * NS_PER_S);
    parser->next.radio_time = (struct optional_time){
        clock->has_time && utc_ns >= 0 && utc_ns / NS_PER_S < UTC_END_S, utc_ns};
}

enum header_result ch10_read_header(struct bit_parser *parser)
{
    const struct bytes bytes = held_bytes(parser);
    if (bytes.count < CH10_HEADER_BYTES)
        return HEADER_NEEDS_MORE;
    const struct ch10_header header = ch10_header_at(bytes.first);
    if (!header.is_valid)
        return NO_HEADER;
    const size_t body = header.head_bytes + CH10_CSDW_BYTES;
    const size_t time_bytes =
        header.type == CH10_TIME ? fewer(header.data_bytes - CH10_CSDW_BYTES, CH10_DATE_BYTES) : 0;
    if (bytes.count < body + time_bytes)
        return HEADER_NEEDS_MORE;
    const uint64_t csdw =
        unsigned_from_bytes(bytes.first + header.head_bytes, CH10_CSDW_BYTES, false);
    parser->payload = (struct payload){.skipped_bytes = header.packet_bytes - body};
    if (time_bytes >= (csdw & CH10_HAS_DATE ? CH10_DATE_BYTES : CH10_DAY_BYTES))
        take_time(&parser->ch10, header, csdw, bytes.first + body);
    if (header.type == CH10_PCM)
        take_pcm(parser, header, csdw);
    parser->first += body;
    return HEADER_READ;
}

bool ch10_is_header(const uint8_t *bytes)
{
    return ch10_header_at(bytes).is_valid;
}

uint64_t ch10_setup_bytes(struct bytes start)
{
    const struct ch10_header header =
        start.count < CH10_HEADER_BYTES ? (struct ch10_header){0} : ch10_header_at(start.first);
    return header.is_valid && header.type == CH10_SETUP ? header.packet_bytes : 0;
}
