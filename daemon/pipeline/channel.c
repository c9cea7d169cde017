// Sets up a channel's bit chain and encoders from its keys, and feeds them bits and events.
#include "daemon/pipeline/channel.h"

#include "daemon/config/compare.h"
#include "daemon/pipeline/placement.h"
#include "dsp/base/memory.h"
#include "dsp/pcmfm/eye.h"

// The latency shown is a moving average over about 16 blocks of input, which steadies the display.
static const double LATENCY_SMOOTHING = 1.0 / 16;

static void take_data(void *context, const struct soft_bits *data)
{
    struct channel *channel = context;
    channel->decided_samples = time_tag_of(data, (int64_t)data->count).first_sample;
    meter_take_bits(&channel->meter, data);
    for (size_t index = 0; index < channel->config->output_count; index++)
        encoder_take_bits(&channel->encoders[index], data);
}

static void take_frame(void *context, const struct frame *frame)
{
    struct channel *channel = context;
    for (size_t index = 0; index < channel->config->output_count; index++)
        encoder_take_frame(&channel->encoders[index], frame);
}

static void for_each_encoder(struct channel *channel, void (*action)(struct encoder *encoder))
{
    for (size_t index = 0; index < channel->config->output_count; index++)
        action(&channel->encoders[index]);
}

static struct bit_chain_settings chain_settings(const struct settings *settings,
                                                const struct channel_config *config)
{
    const struct pcm_config *pcm = &config->pcm;
    return (struct bit_chain_settings){
        .code = pcm->code,
        .halves_are_paired = bit_format_of(channel_input(settings, config, 0)) == BITS_SOFT,
        .inverts_data = pcm->invert,
        .frames = frame_config_format(&pcm->frames),
        .tolerances = {.search_errors = (int)pcm->search_errors.value,
                       .lock_errors = (int)pcm->lock_errors.value,
                       .check_frames = (int)pcm->check_frames,
                       .flywheel_frames = (int)pcm->flywheel_frames,
                       .slip_bits = (int)pcm->slip_bits},
        .has_bert = pcm->bert != CHOICE_NONE,
        .bert_pattern = (enum pattern_kind)pcm->bert,
        .bit_rate_hz = config->signal.bit_rate_hz,
        .simd = simd_level_of(config),
    };
}

struct channel *channel_create(const struct settings *settings, size_t position,
                               const struct output_routing *routing, struct error *error)
{
    struct channel *channel = allocate_aligned(sizeof *channel, error);
    if (!channel)
        return NULL;
    const struct channel_config *config = &settings->channels[position];
    const struct bit_chain_settings chain = chain_settings(settings, config);
    if ((channel_has_diversity(config) && !(channel->diversity = diversity_stage_create(
                                                settings, config, routing->timelines, error))) ||
        !(channel->eye = eye_create(error)) ||
        !bit_chain_open(&channel->chain, &chain,
                        (struct bit_sink){.take = take_data, .context = channel},
                        (struct frame_sink){take_frame, channel}, error)) {
        channel_destroy(channel);
        return NULL;
    }
    const struct receiver_settings receiver = receiver_settings_of(settings, config);
    channel->tuning = tuning_at(receiver.frequency_offset_hz);
    channel->reached.samples_per_bit = receiver.sample_rate_hz / symbol_rate_hz(config);
    meter_init(&channel->meter, receiver.sample_rate_hz, config->signal.bit_rate_hz);
    channel_take_settings(channel, settings, position, routing);
    return channel;
}

void channel_destroy(struct channel *channel)
{
    diversity_stage_destroy(channel->diversity);
    bit_chain_close(&channel->chain);
    free(channel->eye);
    free(channel);
}

// The position of the matching output, or -1 if there is none. The config may be NULL.
static int find_output(const struct channel_config *config, const struct output_config *output)
{
    for (size_t index = 0; config && index < config->output_count; index++)
        if (outputs_match(&config->outputs[index], output))
            return (int)index;
    return -1;
}

void channel_take_settings(struct channel *channel, const struct settings *settings,
                           size_t position, const struct output_routing *routing)
{
    const struct channel_config *earlier = channel->config, *config = &settings->channels[position];
    struct encoder earlier_encoders[MAX_OUTPUTS];
    for (size_t index = 0; earlier && index < earlier->output_count; index++) {
        if (find_output(config, &earlier->outputs[index]) < 0)
            encoder_finish(&channel->encoders[index]);
        earlier_encoders[index] = channel->encoders[index];
    }
    channel->settings = settings;
    channel->config = config;
    channel->position = position;
    struct timeline *timeline = channel->diversity ? diversity_stage_timeline(channel->diversity)
                                                   : routing->timelines[config->inputs[0]];
    struct line_decoder *decoder = &channel->chain.line_decoder;
    decoder->weights_dropouts = false;
    for (size_t index = 0; index < config->output_count; index++) {
        struct encoder *encoder = &channel->encoders[index];
        const struct message_sink sink = routing->sink_of(routing->context, position, index);
        const int same = find_output(earlier, &config->outputs[index]);
        if (same >= 0) {
            *encoder = earlier_encoders[same];
            encoder->sink = sink;
        } else {
            const struct encoder_settings wanted = settings_for_encoder(config, index);
            encoder_init(encoder, &wanted, timeline, &channel->chain.gaps, decoder->kernels, sink);
        }
        decoder->weights_dropouts |= encoder->format->reports_quality && !config->takes_bits;
    }
}

void channel_take_bits(struct channel *channel, const struct soft_bits *bits)
{
    bit_sink_take(&channel->chain.input, bits);
}

// It notes where the bits have reached, so that another receiver can go on if this one's GPU fails.
static void take_from_receiver(void *context, const struct soft_bits *bits)
{
    struct channel *channel = context;
    const struct time_tag end = time_tag_of(bits, (int64_t)bits->count);
    channel->reached.bit = (double)end.first_bit;
    channel->reached.sample = end.first_sample;
    if (bits->link.locked)
        channel->reached.samples_per_bit = bits->samples_per_bit;

    if (channel->first_sample == 0) { // the copy is slow, and this runs for every 32 bits
        channel_take_bits(channel, bits);
        return;
    }
    struct soft_bits in_input = *bits;
    in_input.first_sample += (double)channel->first_sample;
    channel_take_bits(channel, &in_input);
}

struct bit_sink channel_sink(struct channel *channel)
{
    return (struct bit_sink){take_from_receiver, channel, channel->eye};
}

void channel_begin_gap(struct channel *channel, struct input_gap gap)
{
    gap_list_add(&channel->chain.gaps, gap);
}

void channel_end_gap(struct channel *channel, struct input_gap gap)
{
    if (gap.end_sample - gap.first_sample <= LONGEST_FILLED_LOSS_S * channel->meter.sample_rate_hz)
        return;
    bit_chain_flush(&channel->chain);
    for_each_encoder(channel, encoder_take_long_loss);
}

void channel_send(struct channel *channel)
{
    for_each_encoder(channel, encoder_send);
}

void channel_pause(struct channel *channel)
{
    bit_chain_flush(&channel->chain);
    for_each_encoder(channel, encoder_interrupt);
}

void channel_finish(struct channel *channel)
{
    bit_chain_finish(&channel->chain);
    for_each_encoder(channel, encoder_finish);
}

void channel_view_equalizer(struct channel *channel, const struct receiver *receiver, size_t place)
{
    if (channel->config->equalizes && !channel->diversity)
        channel->equalizer = receiver->view_equalizer(receiver, place);
}

void channel_measure_latency(struct channel *channel, uint64_t next_sample)
{
    const double behind_samples = fmax((double)next_sample - channel->decided_samples, 0);
    const double now_ms = 1e3 * behind_samples / channel->meter.sample_rate_hz;
    struct optional_number *mean_ms = &channel->latency_ms;
    mean_ms->value += (mean_ms->is_set ? LATENCY_SMOOTHING : 1) * (now_ms - mean_ms->value);
    mean_ms->is_set = true;
}

struct channel_status channel_read_status(const struct channel *channel, enum meter_span span)
{
    struct channel_status status = meter_read(&channel->meter, span);
    status.name = channel->config->name;
    status.fallback = channel->fallback;
    status.resampler = resampler_of(channel->config);
    status.latency_ms = channel->latency_ms;
    status.has_notch = channel->config->notches;
    status.has_blanker = channel->config->blanks;
    status.interference = channel->interference;
    status.has_equalizer = channel->config->equalizes;
    status.equalizer = channel->equalizer;
    status.has_frames = channel->chain.has_frames;
    status.frames = channel->chain.frame_sync.status;
    status.has_bert = channel->chain.has_bert;
    status.bert = bert_read(&channel->chain.bert);
    if (channel->diversity)
        diversity_stage_read_status(channel->diversity, span, &status);
    status.diversity.count = channel->config->input_count;
    for (size_t slot = 0; slot < status.diversity.count; slot++) {
        struct branch_status *branch = &status.diversity.branches[slot];
        branch->input = channel->config->inputs[slot];
        branch->name = channel->settings->inputs[branch->input].name;
    }
    return status;
}
