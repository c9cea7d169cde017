#include "daemon/pipeline/encoder.h"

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

static void pack(struct encoder *encoder, const float *margins, size_t count)
{
    uint64_t bits = encoder->spare;
    for (size_t index = 0; index < count; index++)
        bits = bits << 1 | (margins[index] > 0);

    size_t held = encoder->spare_bits + count;
    for (; held >= 8; held -= 8)
        encoder->batch[encoder->batch_bytes++] = (uint8_t)(bits >> (held - 8));
    encoder->spare = bits;
    encoder->spare_bits = held;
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
        if (encoder->batch_bytes + count > ENCODER_BATCH_BYTES)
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
