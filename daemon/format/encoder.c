// The list of output formats, and what they all share: gathering units into messages.
#include "daemon/format/encoder.h"

extern const struct format_kind PACKED_FORMAT, UNPACKED_FORMAT, SOFT_FORMAT, FRAMES_FORMAT,
    FRAMES_JSON_FORMAT, DQE_FORMAT, CH10_FORMAT;

static const struct format_kind *const FORMATS[] = {
    [OUTPUT_PACKED] = &PACKED_FORMAT,           // bit_formats.c
    [OUTPUT_UNPACKED] = &UNPACKED_FORMAT,       // bit_formats.c
    [OUTPUT_SOFT] = &SOFT_FORMAT,               // bit_formats.c
    [OUTPUT_FRAMES] = &FRAMES_FORMAT,           // frame_formats.c
    [OUTPUT_FRAMES_JSON] = &FRAMES_JSON_FORMAT, // frame_formats.c
    [OUTPUT_DQE] = &DQE_FORMAT,                 // dqe.c
    [OUTPUT_CH10] = &CH10_FORMAT,               // ch10.c
};

// A unit gets a message of its own up to this rate, and shares one above it. The rate is chosen to
// spare a reader's CPU, and delays a unit by 0.1 ms at most.
static const double MOST_MESSAGES_PER_S = 10000;

const struct format_kind *format_kind_of(enum output_format format)
{
    return FORMATS[format];
}

void encoder_init(struct encoder *encoder, const struct encoder_settings *settings,
                  struct timeline *timeline, const struct gap_list *gaps,
                  const struct pcm_kernels *kernels, struct message_sink sink)
{
    *encoder = (struct encoder){
        .format = format_kind_of(settings->format),
        .settings = *settings,
        .timeline = timeline,
        .gaps = gaps,
        .kernels = kernels,
        .sink = sink,
    };
    if (encoder->format->init)
        encoder->format->init(encoder);
}

void encoder_send(struct encoder *encoder)
{
    struct batch *batch = &encoder->batch;
    if (batch->count > 0)
        encoder_write(encoder, batch->bytes, batch->count, batch->time_tag, MESSAGE_STANDALONE);
    batch->count = batch->units = 0;
}

void encoder_interrupt(struct encoder *encoder)
{
    if (encoder->format->interrupt)
        encoder->format->interrupt(encoder);
    encoder_send(encoder);
}

void encoder_take_long_loss(struct encoder *encoder)
{
    if (!encoder->format->is_timed_by_count)
        return;
    encoder_finish(encoder);
    encoder->follows_long_loss = true;
}

void encoder_finish(struct encoder *encoder)
{
    if (encoder->format->finish)
        encoder->format->finish(encoder);
    encoder_send(encoder);
}

void encoder_write(struct encoder *encoder, const uint8_t *bytes, size_t count,
                   struct time_tag time_tag, enum message_role role)
{
    const struct message message = {
        bytes, count, time_tag, encoder->timeline, role, encoder->follows_long_loss};
    encoder->sink.write(encoder->sink.context, &message);
    encoder->follows_long_loss = false;
}

void encoder_add_unit(struct encoder *encoder, const void *bytes, size_t count,
                      struct time_tag time_tag, size_t bits)
{
    struct batch *batch = &encoder->batch;
    if (time_tag.first_bit != batch->time_tag.first_bit + batch->units * bits)
        encoder_send(encoder);
    memcpy(encoder_reserve(encoder, time_tag, count), bytes, count);
    batch->count += count;
    batch->units++;
    if (!encoder->sink.is_byte_stream &&
        (double)(batch->units * bits) * MOST_MESSAGES_PER_S >= encoder->settings.bit_rate_hz)
        encoder_send(encoder);
}
