// The headers of DQE, as in IRIG 106 appendix 2-G. None gives its payload's length or its own
// number, so a packet reaches to the next header, and a loss is judged by the distance between two.
// DQE is a serial format, so a header may begin at any bit. All lengths here are in bits.
#include "daemon/source/bits/headers.h"
#include "dsp/base/numbers.h"

// DQM = log10((1 - p) / p) * 65536 / 12, so an LLR is this times the DQM.
static const double LLR_PER_DQM = 12 * M_LN10 / 65536;
static const uint32_t MARK = 0xFAC40000; // the sync word, 12 reserved zeros and a version

enum {
    MARK_BITS = 32,
    VERSION_BITS = 4,
    HEADER_BITS = 48,
    MARK_ERRORS = 3, // where a header is expected
    SHORTEST_PACKET = HEADER_BITS + 128,
    LONGEST_PACKET = HEADER_BITS + 16384,
    PAYLOAD_STEP = 32, // the standard's lengths are multiples of it
    MOST_RUN_TOGETHER = 4,
};

static int mark_errors(uint32_t word)
{
    return count_ones((word ^ MARK) >> VERSION_BITS);
}

bool dqe_is_header(const uint8_t *bytes)
{
    return mark_errors((uint32_t)unsigned_from_bytes(bytes, MARK_BITS / 8, true)) == 0;
}

static uint32_t word_at(const struct bit_parser *parser, size_t bit)
{
    bit += parser->shift;
    const uint8_t *bytes = parser->bytes + parser->first + bit / 8;
    return (uint32_t)(unsigned_from_bytes(bytes, MARK_BITS / 8 + 1, true) >> (8 - bit % 8));
}

static bool reaches_mark(const struct bit_parser *parser, size_t bit)
{
    return bit + MARK_BITS <= held_bits(parser);
}

static bool has_mark(const struct bit_parser *parser, size_t bit, int errors)
{
    return reaches_mark(parser, bit) && mark_errors(word_at(parser, bit)) <= errors;
}

// A damaged header makes several packets look like one.
static size_t first_part(const struct bit_parser *parser, size_t length, int errors)
{
    for (size_t parts = MOST_RUN_TOGETHER; parts > 1; parts--)
        if (length % (8 * parts) == 0 && length / parts >= SHORTEST_PACKET &&
            has_mark(parser, length / parts, errors))
            return length / parts;
    return length;
}

struct packet {
    enum header_result result;
    size_t usual_length, length;
    bool has_slipped; // it has lost or gained bits, and nothing shows where
};

static struct packet whole_packet(size_t length)
{
    return (struct packet){HEADER_READ, length, length, false};
}

// The next header is at this distance, and no length is known yet.
static struct packet measure_first(const struct bit_parser *parser, size_t distance, bool is_at_end)
{
    if (distance % 8 != 0)
        return (struct packet){.result = NO_HEADER};
    const size_t length = first_part(parser, distance, MARK_ERRORS), half = length / 2;
    if (half % PAYLOAD_STEP != HEADER_BITS % PAYLOAD_STEP || half < SHORTEST_PACKET)
        return whole_packet(length);
    // Two of the standard's packets are this long, so a header may have been wiped out.
    if (!reaches_mark(parser, length + half) && !is_at_end)
        return (struct packet){.result = HEADER_NEEDS_MORE};
    return whole_packet(has_mark(parser, length + half, MARK_ERRORS) ? half : length);
}

// The next header is not at the usual distance. The one after it tells a new length from damage.
static struct packet measure_odd(const struct bit_parser *parser, size_t distance, bool is_at_end)
{
    const size_t usual = parser->dqe.usual_length;
    if (!reaches_mark(parser, 2 * distance) && !is_at_end)
        return (struct packet){.result = HEADER_NEEDS_MORE};
    if (distance % 8 == 0 && (distance < usual || !has_mark(parser, distance + usual, 0)) &&
        has_mark(parser, 2 * distance, MARK_ERRORS))
        return whole_packet(distance);
    return (struct packet){HEADER_READ, usual, fewer(usual, distance / 8 * 8),
                           distance % usual != 0};
}

static struct packet measure(const struct bit_parser *parser, enum input_extent extent)
{
    const size_t usual = parser->dqe.usual_length, held = held_bits(parser);
    const bool is_at_end = extent == STREAM_ENDS;
    if (usual > 0 && has_mark(parser, usual, MARK_ERRORS))
        return whole_packet(first_part(parser, usual, 0));
    if (usual > 0 && !reaches_mark(parser, usual)) {
        if (held >= usual && (is_at_end || (extent == MESSAGE_ENDS && parser->is_in_step)))
            return whole_packet(first_part(parser, usual, 0));
        if (!is_at_end)
            return (struct packet){.result = HEADER_NEEDS_MORE};
    }
    size_t distance = SHORTEST_PACKET;
    for (; distance <= LONGEST_PACKET && reaches_mark(parser, distance); distance++)
        if (has_mark(parser, distance, 0))
            return usual > 0 ? measure_odd(parser, distance, is_at_end)
                             : measure_first(parser, distance, is_at_end);
    if (distance <= LONGEST_PACKET && !is_at_end)
        return (struct packet){.result = HEADER_NEEDS_MORE};
    if (usual > 0 && (parser->is_in_step || held < usual))
        return whole_packet(usual);
    return usual == 0 && distance <= LONGEST_PACKET && held >= SHORTEST_PACKET
               ? whole_packet(held / 8 * 8)
               : (struct packet){.result = NO_HEADER};
}

// What lies between two headers stands for a whole number of packets.
static uint64_t lost_since_last(const struct bit_parser *parser)
{
    const struct dqe_framing *dqe = &parser->dqe;
    const uint64_t distance = HEADER_BITS + dqe->given_bits + parser->stray_bits;
    const uint64_t packets = (distance + dqe->usual_length / 2) / dqe->usual_length;
    return (packets > 0 ? packets : 1) * (dqe->usual_length - HEADER_BITS) - dqe->given_bits;
}

enum header_result dqe_read_header(struct bit_parser *parser, enum input_extent extent)
{
    if (held_bits(parser) < HEADER_BITS)
        return HEADER_NEEDS_MORE;
    if (!has_mark(parser, 0, parser->is_in_step ? MARK_ERRORS : 0))
        return NO_HEADER;
    const struct packet packet = measure(parser, extent);
    if (packet.result != HEADER_READ)
        return packet.result;
    if (parser->dqe.has_packet)
        parser->next.lost_samples += lost_since_last(parser);
    if (packet.has_slipped && packet.length < packet.usual_length)
        note_damage(parser, "a DQE packet is cut short");
    // A bit of no worth keeps its sign, as from a receiver without lock.
    const uint16_t dqm = (uint16_t)word_at(parser, HEADER_BITS - MARK_BITS);
    const double steps = packet.has_slipped ? 0 : rint(LLR_PER_DQM * dqm * LLR_STEPS);
    parser->dqe = (struct dqe_framing){true, packet.usual_length, packet.length - HEADER_BITS};
    parser->payload = (struct payload){
        .bytes = parser->dqe.given_bits / 8, .word_bytes = 1, .size = (bit_sample)fmax(steps, 1)};
    parser->first += HEADER_BITS / 8;
    return HEADER_READ;
}
