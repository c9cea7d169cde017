#include "daemon/pipeline/decoder.h"

#include "daemon/config/compare.h"

// Long enough to show 1e-6 on a usual link, and short enough to follow a hand on an attenuator.
static const double RECENT_ERRORS_S = 2;

static void take_frame(void *context, const struct frame *frame)
{
    struct decoder *decoder = context;
    for (size_t index = 0; index < decoder->encoder_count; index++)
        encoder_take_frame(&decoder->encoders[index], frame);
}

static const struct encoder *find_encoder(const struct encoder *encoders,
                                          const struct output_config *outputs, size_t count,
                                          const struct output_config *output)
{
    for (size_t index = 0; index < count; index++)
        if (outputs_match(&outputs[index], output))
            return &encoders[index];
    return NULL;
}

static bool has_output(const struct channel_config *config, const struct output_config *output)
{
    for (size_t index = 0; index < config->output_count; index++)
        if (outputs_match(&config->outputs[index], output))
            return true;
    return false;
}

void decoder_take_outputs(struct decoder *decoder, const struct channel_config *config,
                          size_t position, const struct output_plan *plan)
{
    struct encoder earlier[MAX_OUTPUTS];
    const size_t earlier_count = decoder->encoder_count;
    for (size_t index = 0; index < earlier_count; index++) {
        if (!has_output(config, &decoder->outputs[index]))
            encoder_finish(&decoder->encoders[index]);
        earlier[index] = decoder->encoders[index];
    }
    decoder->encoder_count = config->output_count;
    decoder->tells_quality = false;
    for (size_t index = 0; index < config->output_count; index++) {
        struct encoder *encoder = &decoder->encoders[index];
        const struct message_sink sink = plan->sink_of(plan->context, position, index);
        const struct encoder *same =
            find_encoder(earlier, decoder->outputs, earlier_count, &config->outputs[index]);
        const struct encoder_settings settings = settings_for_encoder(config, index);
        if (same) {
            *encoder = *same;
            encoder->batch.sink = sink;
        } else {
            encoder_init(encoder, &settings, plan->timeline, &decoder->gaps, decoder->kernels,
                         sink);
        }
        decoder->tells_quality |= encoder->encoding->tells_quality;
    }
    decoder->outputs = config->outputs;
}

bool decoder_open(struct decoder *decoder, const struct channel_config *config, size_t position,
                  const struct output_plan *plan, struct error *error)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(simd_level_of(config));
    const struct pcm_config *pcm = &config->pcm;
    decoder->kernels = kernels;
    decoder->coder = line_coder_start(pcm->code, pcm->invert);
    decoder->has_frames = frame_config_has_pattern(&pcm->frames);
    decoder->has_bert = pcm->bert != CHOICE_NONE;
    decoder_take_outputs(decoder, config, position, plan);
    if (decoder->has_bert)
        bert_init(&decoder->bert, (enum pattern_kind)pcm->bert, pcm->code,
                  RECENT_ERRORS_S * config->signal.bit_rate_hz);

    const struct frame_tolerances tolerances = {
        .search_errors = (int)pcm->search_errors.value,
        .lock_errors = (int)pcm->lock_errors.value,
        .check_frames = (int)pcm->check_frames,
        .flywheel_frames = (int)pcm->flywheel_frames,
        .slip_bits = (int)pcm->slip_bits,
    };
    return !decoder->has_frames ||
           frame_sync_open(&decoder->frame_sync, frame_config_format(&pcm->frames), tolerances,
                           &decoder->gaps, kernels, (struct frame_sink){take_frame, decoder},
                           error);
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->has_frames)
        frame_sync_close(&decoder->frame_sync);
}

void decoder_take(struct decoder *decoder, const struct soft_bits *decisions)
{
    struct data_run run = line_decode(&decoder->coder, decoder->kernels, decisions);
    if (decoder->tells_quality)
        dropout_guard_take(&decoder->guard, &run);
    if (decoder->has_bert)
        bert_take(&decoder->bert, &run);
    if (decoder->has_frames)
        frame_sync_take(&decoder->frame_sync, &run);
    for (size_t index = 0; index < decoder->encoder_count; index++)
        encoder_take_run(&decoder->encoders[index], &run);
}

static void for_each_encoder(struct decoder *decoder, void (*action)(struct encoder *encoder))
{
    for (size_t index = 0; index < decoder->encoder_count; index++)
        action(&decoder->encoders[index]);
}

void decoder_send(struct decoder *decoder)
{
    for_each_encoder(decoder, encoder_send);
}

void decoder_interrupt(struct decoder *decoder)
{
    for_each_encoder(decoder, encoder_interrupt);
}

void decoder_take_long_loss(struct decoder *decoder)
{
    for_each_encoder(decoder, encoder_take_long_loss);
}

void decoder_finish(struct decoder *decoder)
{
    if (decoder->has_bert)
        bert_finish(&decoder->bert);
    if (decoder->has_frames)
        frame_sync_finish(&decoder->frame_sync);
    for_each_encoder(decoder, encoder_finish);
}

void decoder_read_status(const struct decoder *decoder, struct channel_status *status)
{
    status->has_frames = decoder->has_frames;
    status->has_bert = decoder->has_bert;
    if (decoder->has_frames)
        status->frames = decoder->frame_sync.status;
    if (decoder->has_bert)
        status->bert = bert_read(&decoder->bert);
}
