#include "daemon/pipeline/encoder.h"

#include <endian.h>
#include <string.h>

#include "dsp/numbers.h"

enum {
    WORD_BITS = 32
};

void encoder_emit(struct encoder *encoder)
{
    if (encoder->batch_bytes > 0)
        encoder->sink.write(encoder->sink.context, encoder->batch, encoder->batch_bytes);
    encoder->batch_bytes = 0;
}

// The first bit is the highest. Choosing among constants vectorises; shifting by the index does
// not.
static uint32_t signs_of_word(const float margins[WORD_BITS])
{
#define FOUR_FROM(bit) 1u << (bit), 1u << ((bit)-1), 1u << ((bit)-2), 1u << ((bit)-3)
    static const uint32_t weights[WORD_BITS] = {FOUR_FROM(31), FOUR_FROM(27), FOUR_FROM(23),
                                                FOUR_FROM(19), FOUR_FROM(15), FOUR_FROM(11),
                                                FOUR_FROM(7),  FOUR_FROM(3)};
    uint32_t word = 0;
    for (size_t index = 0; index < WORD_BITS; index++)
        word |= weights[index] & -(uint32_t)(margins[index] > 0);
    return word;
}

static void pack(struct encoder *encoder, const float *margins, size_t count)
{
    uint64_t bits = encoder->spare;
    if (count == WORD_BITS)
        bits = bits << WORD_BITS | signs_of_word(margins);
    else
        for (size_t index = 0; index < count; index++)
            bits = bits << 1 | (margins[index] > 0);

    // Four bytes are stored at once, and those that are whole are counted.
    const size_t held = encoder->spare_bits + count;
    const uint32_t earliest = htobe32((uint32_t)(bits << (64 - held) >> WORD_BITS));
    memcpy(encoder->batch + encoder->batch_bytes, &earliest, sizeof earliest);
    encoder->batch_bytes += held / 8;
    encoder->spare = bits;
    encoder->spare_bits = held % 8;
}

static void spread(struct encoder *encoder, const float *margins, size_t count)
{
    uint8_t *bytes = encoder->batch + encoder->batch_bytes;
    for (size_t index = 0; index < count; index++)
        bytes[index] = margins[index] > 0;
    encoder->batch_bytes += count;
}

// Steps of an eighth. A bit that is all but unknown still keeps its sign.
static void soften(struct encoder *encoder, const float *margins, size_t count,
                   float log_odds_per_margin)
{
    int8_t *bytes = (int8_t *)encoder->batch + encoder->batch_bytes;
    for (size_t index = 0; index < count; index++) {
        const float margin = margins[index];
        const int steps = (int)clamp(8 * log_odds_per_margin * fabsf(margin) + 0.5f, 1, INT8_MAX);
        bytes[index] = (int8_t)(((margin > 0) - (margin < 0)) * steps);
    }
    encoder->batch_bytes += count;
}

void encoder_take(struct encoder *encoder, const struct decisions *decisions)
{
    for (size_t done = 0; done < decisions->count; done += WORD_BITS) {
        const size_t left = decisions->count - done;
        const size_t count = fewer(left, WORD_BITS);
        if (encoder->batch_bytes + WORD_BITS > ENCODER_BATCH_BYTES)
            encoder_emit(encoder);
        switch (encoder->format) {
        case OUTPUT_PACKED:
            pack(encoder, decisions->margins + done, count);
            break;
        case OUTPUT_UNPACKED:
            spread(encoder, decisions->margins + done, count);
            break;
        case OUTPUT_SOFT:
            soften(encoder, decisions->margins + done, count, decisions->link.log_odds_per_margin);
            break;
        }
    }
}

void encoder_finish(struct encoder *encoder)
{
    static const float zeros[8] = {0};
    const struct decisions filler = {.margins = zeros, .count = (8 - encoder->spare_bits) % 8};
    encoder_take(encoder, &filler);
    encoder_emit(encoder);
}
