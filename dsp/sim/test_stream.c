#include "dsp/sim/test_stream.h"

struct test_stream test_stream_start(const struct test_stream_settings *settings)
{
    struct test_stream stream = {
        .pattern = pattern_start(settings->data, settings->seed),
        .frames = settings->frames,
        .coder = line_coder_start(settings->code, settings->inverts_data),
    };
    // The two share a polynomial. From zeros, the line would be PN15 with each bit sent twice,
    // which no receiver can tell from PN15 at half the rate.
    if (settings->data == PATTERN_PN15 && settings->code == CODE_RNRZ_L &&
        settings->frames.sync_bits == 0)
        stream.coder.line = 1;
    return stream;
}

bool test_stream_next_bit(struct test_stream *stream)
{
    const struct frame_format *frames = &stream->frames;
    const size_t place = stream->bit_in_frame;
    stream->bit_in_frame = place + 1 < frames->frame_bits ? place + 1 : 0;
    return place < frames->sync_bits ? frames->sync_pattern >> (frames->sync_bits - 1 - place) & 1
                                     : pattern_next(&stream->pattern);
}

bool test_stream_next_symbol(struct test_stream *stream)
{
    const bool is_second_half = stream->is_within_bit;
    stream->is_within_bit = stream->coder.rule.is_biphase && !is_second_half;
    return is_second_half ? !(stream->coder.line & 1)
                          : line_encode(&stream->coder, test_stream_next_bit(stream));
}
