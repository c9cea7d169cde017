// The format `dqe`: data quality encapsulation, as in IRIG 106 appendix 2-G. Each payload of data
// follows a header whose data quality metric (DQM) gives that payload's bit error probability, so
// that a best-source selector can choose among receivers.
#include "daemon/format/encoder.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/error_probability.h"

enum {
    HEADER_BYTES = 6
};

struct dqe_state {
    struct error_probability probability;
    struct bit_packer packer;
    struct time_tag time_tag;
    size_t payload_bits;
    uint8_t bytes[HEADER_BYTES + MAX_DQE_BITS / 8 + WORD_BYTES];
};
_Static_assert(sizeof(struct dqe_state) <= MAX_FORMAT_STATE_BYTES, "it must fit an encoder");

// The bits must fit the payload, which is sent if they fill it.
static void append(struct encoder *encoder, uint32_t bits, size_t count)
{
    struct dqe_state *dqe = (void *)encoder->state;
    bit_packer_put(&dqe->packer, bits, count, dqe->bytes + HEADER_BYTES + dqe->payload_bits / 8);
    dqe->payload_bits += count;
    if (dqe->payload_bits < encoder->settings.dqe_bits)
        return;

    // The sync word, 12 reserved bits, version 0, and the DQM.
    const uint16_t dqm =
        data_quality_metric(error_probability_collect(&dqe->probability, encoder->settings.code));
    const uint8_t header[HEADER_BYTES] = {0xFA, 0xC4, 0, 0, (uint8_t)(dqm >> 8), (uint8_t)dqm};
    memcpy(dqe->bytes, header, sizeof header);
    encoder_add_unit(encoder, dqe->bytes, HEADER_BYTES + dqe->payload_bits / 8, dqe->time_tag,
                     dqe->payload_bits);
    dqe->payload_bits = 0;
}

static void take_bits(struct encoder *encoder, const struct soft_bits *bits)
{
    struct dqe_state *dqe = (void *)encoder->state;
    for (size_t left = bits->count; left > 0;) {
        const size_t first = bits->count - left;
        const size_t count = fewer(left, encoder->settings.dqe_bits - dqe->payload_bits);
        if (dqe->payload_bits == 0)
            dqe->time_tag = time_tag_of(bits, (int64_t)first);
        error_probability_take(&dqe->probability, encoder->kernels, bits, first, count);
        left -= count;
        append(encoder, (uint32_t)(bits->hard >> left & lowest_bits(count)), count);
    }
}

static void finish(struct encoder *encoder)
{
    struct dqe_state *dqe = (void *)encoder->state;
    while (dqe->payload_bits > 0) {
        const size_t count = fewer(encoder->settings.dqe_bits - dqe->payload_bits, WORD_BITS);
        dqe->probability.unknown_bits += (double)count;
        append(encoder, 0, count);
    }
}

const struct format_kind DQE_FORMAT = {.reports_quality = true,
                                       .is_timed_by_count = true,
                                       .bytes_per_bit = 1.0 / 8,
                                       .take_bits = take_bits,
                                       .finish = finish};
