#include "daemon/pipeline/status.h"

#include <jansson.h>
#include <math.h>

static const char *const INPUT_STATE_NAMES[] = {
    [INPUT_WAITING] = "waiting",
    [INPUT_STREAMING] = "streaming",
    [INPUT_STALLED] = "stalled",
};

static void withdraw_estimates(struct status *status)
{
    const struct channel_status last = status->channel;
    status->channel = (struct channel_status){
        .name = last.name,
        .bits = last.bits,
        .locked_bits = last.locked_bits,
        .lock_losses = last.lock_losses,
    };
    status->input.level_dbfs.is_set = false;
    status->latency_ms.is_set = false;
    status->load = 0;
}

static json_t *rounded(double number, int decimals)
{
    const double scale = pow(10, decimals);
    return json_real(round(number * scale) / scale);
}

static json_t *figure(struct optional_number number, int decimals)
{
    return number.is_set && isfinite(number.value) ? rounded(number.value, decimals) : json_null();
}

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)number);
}

// clang-format off
static json_t *input_object(const struct input_status *input)
{
    return json_pack("{ss so so so so}",
                     "state", INPUT_STATE_NAMES[input->state],
                     "samples", count(input->samples),
                     "dropped_samples", count(input->dropped_samples),
                     "disconnects", count(input->disconnects),
                     "level_dbfs", figure(input->level_dbfs, 2));
}

static json_t *channel_object(const struct channel_status *channel)
{
    return json_pack("{ss sb so so so so so so so so so}",
                     "name", channel->name,
                     "locked", channel->locked,
                     "bits", count(channel->bits),
                     "locked_bits", count(channel->locked_bits),
                     "ebn0_db", figure(channel->ebn0_db, 2),
                     "frequency_offset_hz", figure(channel->frequency_offset_hz, 1),
                     "bit_rate_hz", figure(channel->bit_rate_hz, 3),
                     "mod_index", figure(channel->mod_index, 4),
                     "level_dbfs", figure(channel->level_dbfs, 2),
                     "window", figure(channel->window_bits, 1),
                     "lock_losses", count(channel->lock_losses));
}

static json_t *status_object(const struct status *status)
{
    return json_pack("{ss ss so so so so s[o]}",
                     "version", PCMFM_VERSION,
                     "backend", status->backend,
                     "uptime_s", rounded(status->uptime_s, 3),
                     "load", rounded(status->load, 4),
                     "latency_ms", figure(status->latency_ms, 2),
                     "input", input_object(&status->input),
                     "channels", channel_object(&status->channel));
}
// clang-format on

char *status_to_json(const struct status *status)
{
    struct status shown = *status;
    if (shown.input.state == INPUT_STALLED)
        withdraw_estimates(&shown);
    json_t *object = status_object(&shown);
    char *text = json_dumps(object, JSON_REAL_PRECISION(15));
    json_decref(object);
    return text;
}

struct phrase status_describe_link(const struct channel_status *channel)
{
    struct phrase phrase = {""};
    phrase_append(&phrase, "Eb/N0 %.1f dB, carrier %+.0f Hz, %.1f bit/s, h %.3f",
                  channel->ebn0_db.value, channel->frequency_offset_hz.value,
                  channel->bit_rate_hz.value, channel->mod_index.value);
    return phrase;
}
