// The formats whose unit is a byte: packed, unpacked and soft.
#include <endian.h>
#include <string.h>

#include "daemon/format/encoder.h"

static const float SOFT_STEPS_PER_LLR = 8;

static void pack(struct encoder *encoder, const struct data_run *run)
{
    struct batch *batch = &encoder->batch;
    struct bit_packer *packer = &encoder->packed.packer;
    const struct time_tag time_tag = data_run_time_tag_at(run, -(int64_t)packer->spare_bits);
    uint8_t *bytes = batch_make_room(batch, time_tag, WORD_BITS / 8);
    batch->count += bit_packer_put(packer, run->data, run->count, bytes);
    if (packer->spare_bits > 0)
        encoder->packed.spare_time_tag =
            data_run_time_tag_at(run, (int64_t)(run->count - packer->spare_bits));
}

static void finish_packing(struct encoder *encoder)
{
    if (encoder->packed.packer.spare_bits == 0)
        return;
    uint8_t *bytes =
        batch_make_room(&encoder->batch, encoder->packed.spare_time_tag, WORD_BITS / 8);
    encoder->batch.count += bit_packer_finish(&encoder->packed.packer, bytes);
}

// Eight at a time: each of a word's bytes gets a copy of them, shifted by one bit more than the
// last.
static void spread(struct encoder *encoder, const struct data_run *run)
{
    uint8_t *bytes = batch_make_room(&encoder->batch, run->time_tag, WORD_BITS);
    uint32_t data = run->data << (WORD_BITS - run->count);
    for (size_t done = 0; done < WORD_BITS; done += 8, data <<= 8) {
        const uint64_t eight = htole64((data >> 24) * 0x8040201008040201 >> 7 & 0x0101010101010101);
        memcpy(bytes + done, &eight, sizeof eight);
    }
    encoder->batch.count += run->count;
}

// A bit that is all but unknown still keeps its sign, unless there is only noise.
static void soften(struct encoder *encoder, const struct data_run *run)
{
    float room[WORD_BITS];
    encoder->kernels->soften(whole_word_of_margins(run->soft, run->count, room),
                             SOFT_STEPS_PER_LLR * run->llr_scale, run->signal_present ? 1 : 0,
                             (int8_t *)batch_make_room(&encoder->batch, run->time_tag, WORD_BITS));
    encoder->batch.count += run->count;
}

const struct encoding PACKED_ENCODING = {
    .is_timed_by_count = true, .take_run = pack, .finish = finish_packing};
const struct encoding UNPACKED_ENCODING = {.is_timed_by_count = true, .take_run = spread};
const struct encoding SOFT_ENCODING = {
    .tells_quality = true, .is_timed_by_count = true, .take_run = soften};
