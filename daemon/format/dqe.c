#include <string.h>

#include "daemon/format/encoder.h"
#include "dsp/base/numbers.h"

// The sync word, 12 reserved bits and version 0.
static const uint8_t HEADER_START[] = {0xFA, 0xC4, 0x00, 0x00};
static const double METRIC_PER_DECADE = 65536.0 / 12; // of the odds against an error

uint16_t dqe_metric(double error_rate)
{
    const double decades = log10((1 - error_rate) / error_rate);
    return (uint16_t)fmin(fmax(round(decades * METRIC_PER_DECADE), 0), UINT16_MAX);
}

static void init(struct encoder *encoder)
{
    encoder->dqe = (struct dqe_state){0};
    error_probability_init(&encoder->dqe.forecast, encoder->settings.code, encoder->kernels);
    memcpy(encoder->dqe.bytes, HEADER_START, sizeof HEADER_START);
}

static size_t bits_missing(const struct encoder *encoder)
{
    return encoder->settings.dqe_bits - encoder->dqe.payload_bits;
}

static void put(struct encoder *encoder, uint32_t bits, size_t count)
{
    struct dqe_state *dqe = &encoder->dqe;
    bit_packer_put(&dqe->packer, bits, count,
                   dqe->bytes + DQE_HEADER_BYTES + dqe->payload_bits / 8);
    dqe->payload_bits += count;
    if (bits_missing(encoder) > 0)
        return;

    const uint16_t metric = dqe_metric(error_probability_collect(&dqe->forecast));
    dqe->bytes[sizeof HEADER_START] = (uint8_t)(metric >> 8);
    dqe->bytes[sizeof HEADER_START + 1] = (uint8_t)metric;
    const struct unit unit = {dqe->bytes, DQE_HEADER_BYTES + dqe->payload_bits / 8, dqe->time_tag,
                              dqe->payload_bits};
    batch_add_unit(&encoder->batch, unit, encoder->settings.bit_rate_hz);
    dqe->payload_bits = 0;
}

static void take_part(struct encoder *encoder, const struct data_run *part)
{
    if (encoder->dqe.payload_bits == 0)
        encoder->dqe.time_tag = part->time_tag;
    error_probability_take(&encoder->dqe.forecast, part);
    put(encoder, part->data, part->count);
}

static void take_run(struct encoder *encoder, const struct data_run *run)
{
    if (run->count <= bits_missing(encoder)) {
        take_part(encoder, run);
        return;
    }
    struct data_run rest = *run;
    const struct data_run head = data_run_split(&rest, bits_missing(encoder));
    take_part(encoder, &head);
    take_part(encoder, &rest);
}

static void finish(struct encoder *encoder)
{
    while (encoder->dqe.payload_bits > 0) {
        const size_t count = fewer(bits_missing(encoder), WORD_BITS);
        error_probability_take_unknown(&encoder->dqe.forecast, count);
        put(encoder, 0, count);
    }
}

const struct encoding DQE_ENCODING = {.tells_quality = true,
                                      .is_timed_by_count = true,
                                      .init = init,
                                      .take_run = take_run,
                                      .finish = finish};
