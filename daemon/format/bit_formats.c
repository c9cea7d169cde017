// The formats whose unit is a byte. `packed` has eight data bits in each, the earliest on top, and
// `unpacked` one. `soft` has the LLR of each bit on the line, before the line code is undone.
#include "daemon/format/encoder.h"

// Part of the format. A signed byte then reaches an LLR of 16, an error probability of 1e-7.
static const float SOFT_STEPS_PER_LLR = 8;

struct packed_state {
    struct bit_packer packer;
    struct time_tag spare_time_tag; // of the unfinished byte
};
_Static_assert(sizeof(struct packed_state) <= MAX_FORMAT_STATE_BYTES, "it must fit an encoder");

static void take_packed(struct encoder *encoder, const struct soft_bits *bits)
{
    struct packed_state *packed = (void *)encoder->state;
    struct bit_packer *packer = &packed->packer;
    uint8_t *bytes =
        encoder_reserve(encoder, time_tag_of(bits, -(int64_t)packer->spare_bits), WORD_BYTES);
    encoder->batch.count += bit_packer_put(packer, bits->hard, bits->count, bytes);
    if (packer->spare_bits > 0)
        packed->spare_time_tag = time_tag_of(bits, (int64_t)(bits->count - packer->spare_bits));
}

static void finish_packed(struct encoder *encoder)
{
    struct packed_state *packed = (void *)encoder->state;
    if (packed->packer.spare_bits == 0)
        return;
    uint8_t *bytes = encoder_reserve(encoder, packed->spare_time_tag, WORD_BYTES);
    encoder->batch.count += bit_packer_finish(&packed->packer, bytes);
}

// Eight bits at a time. The multiplication makes eight copies of them, 9 bits apart, so that each
// byte of the product has a different one of them on top.
static void take_unpacked(struct encoder *encoder, const struct soft_bits *bits)
{
    uint8_t *bytes = encoder_reserve(encoder, time_tag_of(bits, 0), WORD_BITS);
    uint32_t data = bits->hard << (WORD_BITS - bits->count);
    for (size_t done = 0; done < WORD_BITS; done += 8, data <<= 8) {
        const uint64_t eight = htole64((data >> 24) * 0x8040201008040201 >> 7 & 0x0101010101010101);
        memcpy(bytes + done, &eight, sizeof eight);
    }
    encoder->batch.count += bits->count;
}

// A bit whose LLR would round to 0 still keeps its sign, unless there is only noise.
static void take_soft(struct encoder *encoder, const struct soft_bits *bits)
{
    float padded[WORD_BITS];
    int8_t *steps = (int8_t *)encoder_reserve(encoder, time_tag_of(bits, 0), WORD_BITS);
    encoder->kernels->quantise(pad_to_word(bits->line_soft, bits->count, padded),
                               SOFT_STEPS_PER_LLR * bits->link.llr_scale,
                               bits->link.signal_present ? 1 : 0, steps);
    encoder->batch.count += bits->count;
}

const struct format_kind PACKED_FORMAT = {.is_timed_by_count = true,
                                          .bytes_per_bit = 1.0 / 8,
                                          .take_bits = take_packed,
                                          .finish = finish_packed};

const struct format_kind UNPACKED_FORMAT = {
    .is_timed_by_count = true, .bytes_per_bit = 1, .take_bits = take_unpacked};

const struct format_kind SOFT_FORMAT = {
    .reports_quality = true, .is_timed_by_count = true, .bytes_per_bit = 1, .take_bits = take_soft};
