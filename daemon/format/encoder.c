#include "daemon/format/encoder.h"

#include <math.h>

// The clock moves less than this between two runs, even in noise.
static const double TIME_JUMP_BITS = 16;

void encoder_init(struct encoder *encoder, const struct encoder_settings *settings,
                  struct timeline *timeline, const struct gap_list *gaps,
                  const struct pcm_kernels *kernels, struct message_sink sink)
{
    static const struct encoding *const encodings[] = {
        [OUTPUT_PACKED] = &PACKED_ENCODING,
        [OUTPUT_UNPACKED] = &UNPACKED_ENCODING,
        [OUTPUT_SOFT] = &SOFT_ENCODING,
        [OUTPUT_FRAMES] = &FRAMES_ENCODING,
        [OUTPUT_FRAMES_JSON] = &FRAMES_JSON_ENCODING,
        [OUTPUT_DQE] = &DQE_ENCODING,
        [OUTPUT_CH10] = &CH10_ENCODING,
    };
    *encoder = (struct encoder){
        .encoding = encodings[settings->format],
        .settings = *settings,
        .timeline = timeline,
        .gaps = gaps,
        .kernels = kernels,
        .batch.sink = sink,
    };
    if (encoder->encoding->init)
        encoder->encoding->init(encoder);
}

void encoder_take_run(struct encoder *encoder, const struct data_run *run)
{
    if (!encoder->encoding->take_run)
        return;
    if (fabs(run->time_tag.first_sample - encoder->next_sample) >
        TIME_JUMP_BITS * run->samples_per_bit)
        encoder_interrupt(encoder);
    encoder->next_sample = data_run_time_tag_at(run, (int64_t)run->count).first_sample;
    encoder->encoding->take_run(encoder, run);
}

void encoder_take_frame(struct encoder *encoder, const struct frame *frame)
{
    if (encoder->encoding->take_frame)
        encoder->encoding->take_frame(encoder, frame);
}

void encoder_send(struct encoder *encoder)
{
    batch_send(&encoder->batch);
}

void encoder_interrupt(struct encoder *encoder)
{
    if (encoder->encoding->interrupt)
        encoder->encoding->interrupt(encoder);
    encoder_send(encoder);
}

void encoder_finish(struct encoder *encoder)
{
    if (encoder->encoding->finish)
        encoder->encoding->finish(encoder);
    encoder_send(encoder);
}

void encoder_take_long_loss(struct encoder *encoder)
{
    if (!encoder->encoding->is_timed_by_count)
        return;
    encoder_finish(encoder);
    encoder->batch.follows_long_loss = true;
}
