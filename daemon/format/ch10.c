#include "daemon/format/encoder.h"
#include "dsp/base/numbers.h"

// Packets hold whole multiples of this and so need no filler, which some readers take for data.
enum {
    WORD_BYTES = WORD_BITS / 8
};
static const double LONGEST_PACKET_S = 0.09; // the standard's 0.1, with room for a slow clock
// The time packets of a longer gap would overflow a subscriber's queue.
static const int64_t LONGEST_TIMED_GAP_NS = 3600 * NS_PER_S;

static void init(struct encoder *encoder)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const size_t bytes = fewer(encoder->batch.sink.most_bytes - CH10_HEAD_BYTES,
                               (size_t)(LONGEST_PACKET_S * encoder->settings.bit_rate_hz / 8));
    *ch10 = (struct ch10_state){.most_data_bytes = bytes - bytes % WORD_BYTES};
    ch10->tmats_bytes =
        tmats_write((char *)ch10->tmats_packet + CH10_HEAD_BYTES, &encoder->settings);
}

static struct ch10_head next_head(struct encoder *encoder, enum ch10_channel channel,
                                  int64_t utc_ns)
{
    const uint64_t since_ns = (uint64_t)utc_ns - encoder->ch10.counter_zero_ns;
    return (struct ch10_head){channel, encoder->ch10.sequences[channel]++,
                              (since_ns + CH10_NS_PER_COUNT / 2) / CH10_NS_PER_COUNT};
}

static void send(struct encoder *encoder, const uint8_t *packet, size_t length,
                 enum message_role role)
{
    struct batch *batch = &encoder->batch;
    batch->sink.write(batch->sink.context, &(struct message){packet, length, encoder->ch10.time_tag,
                                                             role, batch->follows_long_loss});
    batch->follows_long_loss = false;
}

static void send_time(struct encoder *encoder, int64_t utc_ns)
{
    uint8_t packet[CH10_HEAD_BYTES + CH10_TIME_BYTES];
    const struct ch10_head head = next_head(encoder, CH10_TIME_CHANNEL, utc_ns);
    send(encoder, packet, ch10_write_time(packet, head, utc_ns), MESSAGE_DEPENDENT);
    encoder->ch10.next_second_ns = utc_ns - utc_ns % NS_PER_S + NS_PER_S;
}

static void send_setup_and_time(struct encoder *encoder, int64_t now_ns)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const int64_t utc_ns = now_ns - now_ns % (ch10->next_second_ns ? NS_PER_S : CH10_TIME_STEP_NS);
    const struct ch10_head setup = next_head(encoder, CH10_TMATS_CHANNEL, utc_ns);
    send(encoder, ch10->tmats_packet, ch10_seal_tmats(ch10->tmats_packet, setup, ch10->tmats_bytes),
         MESSAGE_PREAMBLE);
    send_time(encoder, utc_ns);
}

// The time packets of the seconds that have passed without data.
static void send_times_until(struct encoder *encoder, int64_t end_ns)
{
    struct ch10_state *ch10 = &encoder->ch10;
    if (end_ns > ch10->next_second_ns + LONGEST_TIMED_GAP_NS) {
        encoder->batch.follows_long_loss = true;
        ch10->next_second_ns = 0;
    }
    while (ch10->next_second_ns > 0 && ch10->next_second_ns <= end_ns)
        send_time(encoder, ch10->next_second_ns);
}

// The counter starts at the whole second before the first sample, and runs through losses and
// pauses. Where the time of day is set anew it runs on evenly, and a time packet ties the two
// together again.
static void follow_time(struct encoder *encoder, struct anchor now)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const uint64_t settings_ns =
        timeline_settings_ns(encoder->timeline, ch10->time_tag.first_sample);
    if (!ch10->has_counter) {
        const int64_t origin_ns = anchor_moved(now, 0).utc_ns;
        ch10->counter_zero_ns = (uint64_t)(origin_ns - origin_ns % NS_PER_S);
        ch10->settings_ns = settings_ns;
        ch10->has_counter = true;
        return;
    }
    const uint64_t step_ns = settings_ns - ch10->settings_ns;
    if (fabs((double)(int64_t)step_ns) < CH10_NS_PER_COUNT) {
        send_times_until(encoder, now.utc_ns - NS_PER_S);
        return;
    }
    send_times_until(encoder, (int64_t)((uint64_t)now.utc_ns - step_ns));
    ch10->settings_ns = settings_ns;
    ch10->counter_zero_ns += step_ns;
    ch10->next_second_ns = 0;
}

static void send_data(struct encoder *encoder)
{
    struct ch10_state *ch10 = &encoder->ch10;
    if (ch10->data_bytes == 0)
        return;
    const struct anchor now = timeline_at(encoder->timeline, ch10->time_tag.first_sample);
    follow_time(encoder, now);
    if (now.utc_ns >= ch10->next_second_ns)
        send_setup_and_time(encoder, now.utc_ns);
    const struct ch10_head head = next_head(encoder, CH10_PCM_CHANNEL, now.utc_ns);
    send(encoder, ch10->packet,
         ch10_seal_pcm(ch10->packet, head, ch10->data_bytes, ch10->lacks_samples),
         MESSAGE_DEPENDENT);
    ch10->data_bytes = 0;
}

static void begin_packet(struct encoder *encoder, struct time_tag time_tag, bool lacks_samples)
{
    struct ch10_state *ch10 = &encoder->ch10;
    send_data(encoder);
    ch10->time_tag = time_tag;
    ch10->end_sample =
        (double)timeline_next_anchor(encoder->timeline, timeline_sample(time_tag.first_sample));
    ch10->lacks_samples = lacks_samples;
}

// A restart is known only after the words before it have been put out. If it lies just where they
// end, the flag is left to the next.
static bool touches_gap(const struct encoder *encoder, double first_sample, double bits,
                        double samples_per_bit)
{
    const double earlier_samples = encoder->ch10.lacks_samples ? 0 : 2 * samples_per_bit;
    return gap_list_touches(encoder->gaps, first_sample - earlier_samples,
                            first_sample + bits * samples_per_bit, samples_per_bit);
}

// The words across a gap get packets of their own, so that the flag tells which they are.
static void take_run(struct encoder *encoder, const struct data_run *run)
{
    struct ch10_state *ch10 = &encoder->ch10;
    const int64_t earlier_bits = (int64_t)ch10->held_bits;
    ch10->held = ch10->held << run->count | run->data;
    ch10->held_bits += run->count;
    if (ch10->held_bits % WORD_BITS > 0)
        ch10->held_time_tag =
            data_run_time_tag_at(run, (int64_t)run->count - (int64_t)(ch10->held_bits % WORD_BITS));
    if (ch10->held_bits < WORD_BITS)
        return;

    const double first_sample = data_run_time_tag_at(run, -earlier_bits).first_sample;
    const bool lacks_samples = encoder->gaps->count > 0 &&
                               touches_gap(encoder, first_sample, WORD_BITS, run->samples_per_bit);
    if (ch10->data_bytes == 0 || lacks_samples != ch10->lacks_samples ||
        first_sample >= ch10->end_sample)
        begin_packet(encoder, data_run_time_tag_at(run, -earlier_bits), lacks_samples);
    ch10->held_bits -= WORD_BITS;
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
    if (ch10->held_bits > 0) {
        const bool lacks_samples =
            gap_list_touches(encoder->gaps, ch10->held_time_tag.first_sample, HUGE_VAL, 0);
        if (ch10->data_bytes == 0 || lacks_samples != ch10->lacks_samples)
            begin_packet(encoder, ch10->held_time_tag, lacks_samples);
        ch10_put_pcm(ch10->packet + CH10_HEAD_BYTES + ch10->data_bytes,
                     (uint32_t)(ch10->held << (WORD_BITS - ch10->held_bits)));
        ch10->data_bytes += (ch10->held_bits + 15) / 16 * 2;
        ch10->held_bits = 0;
    }
    send_data(encoder);
}

const struct encoding CH10_ENCODING = {
    .init = init, .take_run = take_run, .interrupt = send_data, .finish = finish};
