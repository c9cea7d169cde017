#include <stdlib.h>

#include "daemon/output/encoder.h"
#include "dsp/numbers.h"

// Packets hold whole multiples of this and so need no filler, which some readers take for data.
enum {
    WORD_BYTES = WORD_BITS / 8
};
static const double LONGEST_PACKET_S = 0.09; // the standard's 0.1, with room for a slow clock

static void init(struct encoder *encoder)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const size_t bytes =
        fewer(encoder->batch.sink.most_bytes - CH10_HEAD_BYTES,
              (size_t)(LONGEST_PACKET_S * encoder->channel->signal.bit_rate_hz / 8));
    *ch10 = (struct ch10_state){.most_data_bytes = bytes - bytes % WORD_BYTES};
    ch10->tmats_bytes = tmats_write((char *)ch10->tmats_packet + CH10_HEAD_BYTES, encoder->channel);
}

// The counter starts at the whole second before the first sample. It runs on evenly where the time
// of day is set anew, and a time packet then ties the two together again.
static void follow_time(struct ch10_state *ch10, struct anchor now)
{
    if (ch10->dating.sample_rate_hz == 0) {
        const int64_t origin_ns = anchor_moved(now, 0).utc_ns;
        ch10->counter_zero_ns = origin_ns - origin_ns % NS_PER_S;
        ch10->dating = now;
    }
    const int64_t step_ns = now.utc_ns - anchor_moved(ch10->dating, now.sample).utc_ns;
    if (llabs(step_ns) < CH10_NS_PER_COUNT)
        return;
    ch10->dating = now;
    ch10->counter_zero_ns += step_ns;
    ch10->next_second_ns = 0;
}

static struct ch10_head next_head(struct encoder *encoder, enum ch10_channel channel,
                                  int64_t utc_ns)
{
    const int64_t since_ns = utc_ns - encoder->ch10.counter_zero_ns;
    return (struct ch10_head){channel, encoder->ch10.sequences[channel]++,
                              (uint64_t)((since_ns + CH10_NS_PER_COUNT / 2) / CH10_NS_PER_COUNT)};
}

static void send(struct encoder *encoder, const uint8_t *packet, size_t length,
                 enum message_role role)
{
    const struct message_sink *sink = &encoder->batch.sink;
    sink->write(sink->context, &(struct message){packet, length, encoder->ch10.stamp, role, false});
}

static void send_setup_and_time(struct encoder *encoder, int64_t now_ns)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const int64_t utc_ns = now_ns - now_ns % (ch10->next_second_ns ? NS_PER_S : CH10_TIME_STEP_NS);
    ch10->next_second_ns = now_ns - now_ns % NS_PER_S + NS_PER_S;

    const struct ch10_head setup = next_head(encoder, CH10_TMATS_CHANNEL, utc_ns);
    send(encoder, ch10->tmats_packet, ch10_seal_tmats(ch10->tmats_packet, setup, ch10->tmats_bytes),
         MESSAGE_PREAMBLE);
    uint8_t packet[CH10_HEAD_BYTES + CH10_TIME_BYTES];
    const struct ch10_head time = next_head(encoder, CH10_TIME_CHANNEL, utc_ns);
    send(encoder, packet, ch10_write_time(packet, time, utc_ns), MESSAGE_DEPENDENT);
}

static void send_data(struct encoder *encoder)
{
    struct ch10_state *ch10 = &encoder->ch10;
    if (ch10->data_bytes == 0)
        return;
    const struct anchor now = timeline_at(encoder->timeline, ch10->stamp.first_sample);
    follow_time(ch10, now);
    if (now.utc_ns >= ch10->next_second_ns)
        send_setup_and_time(encoder, now.utc_ns);
    const struct ch10_head head = next_head(encoder, CH10_PCM_CHANNEL, now.utc_ns);
    send(encoder, ch10->packet, ch10_seal_pcm(ch10->packet, head, ch10->data_bytes),
         MESSAGE_DEPENDENT);
    ch10->data_bytes = 0;
    ch10->stamp = ch10->held_stamp;
}

static void take_run(struct encoder *encoder, const struct data_run *run)
{
    struct ch10_state *ch10 = &encoder->ch10;
    if (ch10->data_bytes == 0)
        ch10->stamp = data_run_stamp_at(run, -(int64_t)ch10->held_bits);
    ch10->held = ch10->held << run->count | run->data;
    ch10->held_bits += run->count;
    if (ch10->held_bits < WORD_BITS)
        return;

    ch10->held_bits -= WORD_BITS;
    ch10->held_stamp = data_run_stamp_at(run, (int64_t)(run->count - ch10->held_bits));
    ch10_put_pcm(ch10->packet + CH10_HEAD_BYTES + ch10->data_bytes,
                 (uint32_t)(ch10->held >> ch10->held_bits));
    ch10->data_bytes += WORD_BYTES;
    if (ch10->data_bytes == ch10->most_data_bytes)
        send_data(encoder);
}

// The last bits are filled up to one of the standard's 16-bit words.
static void finish(struct encoder *encoder)
{
    struct ch10_state *ch10 = &encoder->ch10;
    ch10_put_pcm(ch10->packet + CH10_HEAD_BYTES + ch10->data_bytes,
                 (uint32_t)(ch10->held << (WORD_BITS - ch10->held_bits)));
    ch10->data_bytes += (ch10->held_bits + 15) / 16 * 2;
    ch10->held_bits = 0;
    send_data(encoder);
}

const struct encoding CH10_ENCODING = {
    .init = init, .take_run = take_run, .interrupt = send_data, .finish = finish};
