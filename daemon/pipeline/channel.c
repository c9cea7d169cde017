#include "daemon/pipeline/channel.h"

#include <math.h>

static const double LATENCY_SMOOTHING = 1.0 / 16;

void channel_init(struct channel *channel, const struct settings *settings, size_t position,
                  struct byte_sink output)
{
    const struct channel_config *config = &settings->channels[position];
    *channel = (struct channel){
        .config = config,
        .position = position,
        .samples_per_bit = settings->input.sample_rate_hz / config->signal.bit_rate_hz,
        .encoder = {.format = config->output.format, .sink = output},
    };
    meter_init(&channel->meter, settings->input.sample_rate_hz, config->signal.bit_rate_hz);
}

void channel_take_decisions(struct channel *channel, const struct decisions *decisions)
{
    channel->decided_samples =
        decisions->first_sample + (double)decisions->count * channel->samples_per_bit;
    meter_take_decisions(&channel->meter, decisions);
    encoder_take(&channel->encoder, decisions);
}

static void take_decisions(void *channel, const struct decisions *decisions)
{
    channel_take_decisions(channel, decisions);
}

struct decision_sink channel_sink(struct channel *channel)
{
    return (struct decision_sink){.take = take_decisions, .context = channel};
}

void channel_measure_latency(struct channel *channel, uint64_t arrived_samples)
{
    const double behind_samples = fmax((double)arrived_samples - channel->decided_samples, 0);
    const double now_ms = 1e3 * behind_samples / channel->meter.sample_rate_hz;
    struct optional_number *mean_ms = &channel->latency_ms;
    mean_ms->value += (mean_ms->is_set ? LATENCY_SMOOTHING : 1) * (now_ms - mean_ms->value);
    mean_ms->is_set = true;
}
