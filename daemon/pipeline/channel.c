#include "daemon/pipeline/channel.h"

#include <math.h>
#include <stdlib.h>

static const double LATENCY_SMOOTHING = 1.0 / 16;

static void take_bits(void *context, const struct soft_bits *decisions)
{
    struct channel *channel = context;
    channel->decided_samples =
        decisions->first_sample + (double)decisions->count * decisions->samples_per_bit;
    meter_take_decisions(&channel->meter, decisions);
    decoder_take(&channel->decoder, decisions);
}

bool channel_open(struct channel *channel, const struct settings *settings, size_t position,
                  const struct output_plan *plan, struct error *error)
{
    const struct channel_config *config = &settings->channels[position];
    channel->config = config;
    channel->position = position;
    channel->offset_hz = channel->receiver_offset_hz = config->signal.frequency_offset_hz;
    channel->reached.samples_per_bit = settings->input.sample_rate_hz / symbol_rate_hz(config);
    channel->biphase.sink = (struct bit_sink){.take = take_bits, .context = channel};
    meter_init(&channel->meter, settings->input.sample_rate_hz, config->signal.bit_rate_hz);
    return (channel->eye = eye_create(error)) &&
           decoder_open(&channel->decoder, config, position, plan, error);
}

void channel_close(struct channel *channel)
{
    decoder_close(&channel->decoder);
    free(channel->eye);
}

void channel_take_settings(struct channel *channel, const struct settings *settings,
                           size_t position, const struct output_plan *plan)
{
    channel->config = &settings->channels[position];
    channel->position = position;
    decoder_take_outputs(&channel->decoder, channel->config, position, plan);
}

void channel_take_decisions(struct channel *channel, const struct soft_bits *decisions)
{
    if (channel->decoder.coder.rule.is_biphase)
        biphase_take(&channel->biphase, decisions);
    else
        take_bits(channel, decisions);
}

static void take_decisions(void *context, const struct soft_bits *decisions)
{
    struct channel *channel = context;
    struct clock_mark *reached = &channel->reached;
    reached->bit = (double)(decisions->first_bit + decisions->count);
    reached->sample =
        decisions->first_sample + (double)decisions->count * decisions->samples_per_bit;
    if (decisions->link.locked)
        reached->samples_per_bit = decisions->samples_per_bit;

    struct soft_bits in_input = *decisions;
    in_input.first_sample += (double)channel->first_sample;
    channel_take_decisions(channel, &in_input);
}

struct bit_sink channel_sink(struct channel *channel)
{
    return (struct bit_sink){take_decisions, channel, channel->eye};
}

void channel_begin_gap(struct channel *channel, struct input_gap gap)
{
    gap_list_add(&channel->decoder.gaps, gap);
}

void channel_end_gap(struct channel *channel, struct input_gap gap)
{
    if (gap.end_sample - gap.first_sample <= LONGEST_FILLED_LOSS_S * channel->meter.sample_rate_hz)
        return;
    biphase_flush(&channel->biphase);
    decoder_take_long_loss(&channel->decoder);
}

void channel_pause(struct channel *channel)
{
    biphase_flush(&channel->biphase);
    decoder_interrupt(&channel->decoder);
}

void channel_finish(struct channel *channel)
{
    biphase_flush(&channel->biphase);
    decoder_finish(&channel->decoder);
}

void channel_view_equalizer(struct channel *channel, const struct receiver *receiver, size_t place)
{
    if (channel->config->equalizes)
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
