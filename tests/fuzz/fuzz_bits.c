// Another receiver's stream, in the format that the first byte chooses. It is read twice, cut in
// two ways, and must give the same bits and losses. A third reading has bytes lost on the way.
#include "tests/fuzz/fuzz.h"

#include "daemon/source/bits/bit_parser.h"
#include "dsp/base/numbers.h"

struct reading {
    uint64_t bits, lost_bits, hash;
};

static void take_blocks(struct bit_parser *parser, enum input_extent extent,
                        struct reading *reading)
{
    for (struct source_block block; bit_parser_next(parser, extent, &block);) {
        REQUIRE(block.run.count > 0 && block.run.count <= PARSED_BITS);
        REQUIRE(!block.radio_time.is_set || block.radio_time.utc_ns >= 0);
        reading->bits += block.run.count;
        reading->lost_bits += block.lost_samples;
        for (size_t at = 0; at < block.run.count; at++)
            reading->hash =
                31 * reading->hash + (uint16_t)((const bit_sample *)block.run.samples)[at];
    }
}

static struct reading read_stream(enum bit_format format, struct bytes rest, size_t step,
                                  bool is_live)
{
    static struct bit_parser parser;
    struct stream_report report = {0};
    struct reading reading = {0};
    bit_parser_start(&parser, format, 1e6, &report);
    for (struct bytes part; rest.count > 0 && bytes_take(&rest, fewer(step, rest.count), &part);) {
        if (is_live && part.first[0] % 8 == 0)
            bit_parser_lose(&parser, part.first[0] / 8);
        while (part.count > 0) {
            bit_parser_feed(&parser, &part);
            take_blocks(&parser, is_live ? MESSAGE_ENDS : MORE_FOLLOWS, &reading);
        }
    }
    take_blocks(&parser, STREAM_ENDS, &reading);
    REQUIRE(reading.lost_bits == report.counts.lost_in_transit_samples);
    return reading;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static const enum bit_format FORMATS[] = {BITS_DQE, BITS_CH10, BITS_SOFT, BITS_PACKED,
                                              BITS_UNPACKED};
    if (count < 2)
        return 0;
    const enum bit_format format = FORMATS[bytes[0] % COUNT_OF(FORMATS)];
    const struct bytes stream = {bytes + 2, count - 2};
    const size_t step = 7 + (size_t)bytes[1];
    const struct reading whole = read_stream(format, stream, count, false);
    const struct reading cut = read_stream(format, stream, step, false);
    REQUIRE(whole.bits == cut.bits && whole.lost_bits == cut.lost_bits && whole.hash == cut.hash);
    const struct reading live = read_stream(format, stream, step, true);
    REQUIRE(whole.bits <= 8 * count && live.bits <= 8 * count);
    REQUIRE(format != BITS_DQE || live.lost_bits <= 128 * count);
    return 0;
}
