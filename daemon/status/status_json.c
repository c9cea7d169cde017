#include "daemon/status/status_json.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

const char *const INPUT_STATE_NAMES[] = {
    [INPUT_WAITING] = "waiting",
    [INPUT_STREAMING] = "streaming",
    [INPUT_STALLED] = "stalled",
    NULL,
};

const char *const FRAME_STATE_NAMES[] = {
    [FRAME_SEARCH] = "search",
    [FRAME_CHECK] = "check",
    [FRAME_LOCK] = "lock",
    [FRAME_FLYWHEEL] = "flywheel",
    NULL,
};

static void withdraw_estimates(struct status *status)
{
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status last = status->channels[index];
        status->channels[index] = (struct channel_status){
            .name = last.name,
            .backend = last.backend,
            .fallback = last.fallback,
            .bits = last.bits,
            .locked_bits = last.locked_bits,
            .lock_losses = last.lock_losses,
            .has_equalizer = last.has_equalizer,
            .has_frames = last.has_frames,
            .has_bert = last.has_bert,
            .frames = last.frames,
            .bert = last.bert,
            .output_count = last.output_count,
            .outputs = last.outputs,
        };
        status->channels[index].frames.state = FRAME_SEARCH;
        status->channels[index].bert.locked = false;
        status->channels[index].bert.recent = (struct error_count){0};
    }
    status->input.level_dbfs.is_set = false;
}

static struct optional_number longest_latency_ms(const struct status *status)
{
    struct optional_number longest_ms = {0};
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct optional_number latency_ms = status->channels[index].latency_ms;
        if (latency_ms.is_set && latency_ms.value >= longest_ms.value)
            longest_ms = latency_ms;
    }
    return longest_ms;
}

static const char *common_backend(const struct status *status)
{
    for (size_t index = 1; index < status->channel_count; index++)
        if (strcmp(status->channels[index].backend, status->channels[0].backend) != 0)
            return "mixed";
    return status->channels[0].backend;
}

static json_t *rounded(double number, int decimals)
{
    return json_real(text_round(number, decimals));
}

static json_t *figure(struct optional_number number, int decimals)
{
    return number.is_set && isfinite(number.value) ? rounded(number.value, decimals) : json_null();
}

static json_t *count(uint64_t number)
{
    return json_integer((json_int_t)number);
}

static json_t *error_rate(struct error_count counted)
{
    return counted.bits > 0 ? json_real((double)counted.errors / (double)counted.bits)
                            : json_null();
}

static const char *polarity(bool is_known, bool is_inverted)
{
    return is_known ? (is_inverted ? "inverted" : "normal") : NULL;
}

// A path, and so an error, may hold any bytes, but JSON only UTF-8.
static json_t *any_text(const char *bytes)
{
    json_t *text = bytes[0] ? json_string(bytes) : json_null();
    if (text)
        return text;
    char plain[MAX_FILE_NAME_BYTES];
    snprintf(plain, sizeof plain, "%s", bytes);
    for (char *letter = plain; *letter; letter++)
        if (!isascii(*letter))
            *letter = '?';
    return json_string(plain);
}

// An equalizer that stands aside has no response to show.
static json_t *equalizer_object(const struct channel_status *channel)
{
    if (!channel->has_equalizer)
        return NULL;
    const struct equalizer_view *equalizer = &channel->equalizer;
    const double least_power_gain = 1e-10;
    json_t *response = json_array();
    for (int bin = 0; equalizer->is_active && bin < RESPONSE_BINS; bin++) {
        const double gain_db =
            10 * log10(fmax((double)equalizer->power_gains[bin], least_power_gain));
        json_array_append_new(response,
                              json_pack("{so so}", "frequency_hz",
                                        rounded(equalizer->first_hz + bin * equalizer->step_hz, 1),
                                        "gain_db", rounded(gain_db, 2)));
    }
    return json_pack("{sb so}", "active", equalizer->is_active, "response", response);
}

// clang-format off
static json_t *frames_object(const struct frame_status *frames)
{
    const bool has_locked = frames->frames > 0 || frames->state == FRAME_LOCK;
    return json_pack("{ss ss? so so so so so so so}",
                     "state", FRAME_STATE_NAMES[frames->state],
                     "polarity", polarity(has_locked, frames->is_inverted),
                     "frames", count(frames->frames),
                     "sync_errors", count(frames->sync_errors),
                     "flywheel_frames", count(frames->flywheel_frames),
                     "incomplete_frames", count(frames->incomplete_frames),
                     "noise_frames", count(frames->noise_frames),
                     "slips", count(frames->slips),
                     "lock_losses", count(frames->lock_losses));
}

static json_t *bert_object(const struct bert_status *bert)
{
    const bool has_locked = bert->locked || bert->lock_losses > 0 || bert->total.bits > 0;
    const char *source = bert->is_on_line ? "line" : "data";
    return json_pack("{sb ss? ss? so so so so so so so}",
                     "locked", bert->locked,
                     "polarity", polarity(has_locked, bert->is_inverted),
                     "found_in", has_locked ? source : NULL,
                     "bits", count(bert->total.bits),
                     "errors", count(bert->total.errors),
                     "ber", error_rate(bert->total),
                     "recent_ber", error_rate(bert->recent),
                     "uncompared_bits", count(bert->uncompared_bits),
                     "slips", count(bert->slips),
                     "lock_losses", count(bert->lock_losses));
}

static json_t *output_object(const struct output_status *output)
{
    return json_pack("{so ss so so so sb so ss?}",
                     "destination", any_text(output->destination),
                     "format", output->format,
                     "file", any_text(output->file),
                     "bytes", count(output->bytes),
                     "dropped_bytes", count(output->dropped_bytes),
                     "failing", output->is_failing,
                     "faults", count(output->faults),
                     "last_error", output->last_error);
}

static json_t *input_object(const struct input_status *input)
{
    const struct stream_counts *counts = &input->stream.counts;
    return json_pack("{ss so so so so so so so so so so so?}",
                     "state", INPUT_STATE_NAMES[input->state],
                     "samples", count(input->samples),
                     "dropped_samples", count(input->dropped_samples),
                     "lost_in_transit_samples", count(counts->lost_in_transit_samples),
                     "lost_in_radio_samples", count(counts->lost_in_radio_samples),
                     "non_finite_samples", count(counts->non_finite_samples),
                     "rejected_messages", count(counts->rejected_messages),
                     "disconnects", count(counts->disconnects),
                     "restarts", count(counts->restarts),
                     "center_frequency_hz", figure(input->stream.center_frequency_hz, 3),
                     "level_dbfs", figure(input->level_dbfs, 2),
                     "recording", input->is_recorded ? output_object(&input->recording) : NULL);
}

static json_t *fallback_object(struct fallback_status fallback)
{
    if (!fallback.cause)
        return NULL;
    return json_pack("{so so}",
                     "cause", any_text(fallback.cause),
                     "lost_samples", count(fallback.lost_samples));
}

static json_t *reloads_object(const struct reload_status *reloads)
{
    return json_pack("{so so so}",
                     "applied", count(reloads->applied),
                     "refused", count(reloads->refused),
                     "last_error", any_text(reloads->last_error.text));
}

static void add_hint(json_t *hints, const char *cause, const char *channel,
                     const struct phrase *hint)
{
    if (hint->text[0] != '\0')
        json_array_append_new(hints, json_pack("{ss ss? so}",
                                               "cause", cause,
                                               "channel", channel,
                                               "text", any_text(hint->text)));
}

static json_t *hints_array(const struct status *status)
{
    const struct hints *hints = status->hints;
    json_t *array = json_array();
    for (enum hint_cause cause = 0; hints && cause < HINT_CAUSE_COUNT; cause++)
        add_hint(array, hint_cause_name(cause), NULL, &hints->of_input[cause]);
    for (size_t index = 0; hints && index < status->channel_count; index++)
        add_hint(array, SIGNAL_HINT_NAME, status->channels[index].name, &hints->of_channel[index]);
    return array;
}

static json_t *channel_object(const struct channel_status *channel)
{
    json_t *outputs = json_array();
    for (size_t index = 0; index < channel->output_count; index++)
        json_array_append_new(outputs, output_object(&channel->outputs[index]));
    return json_pack("{ss ss so? so so sb so so so so so so so so so so? so? so? so}",
                     "name", channel->name,
                     "backend", channel->backend,
                     "fallback", fallback_object(channel->fallback),
                     "load", rounded(channel->load, 4),
                     "latency_ms", figure(channel->latency_ms, 2),
                     "locked", channel->locked,
                     "bits", count(channel->bits),
                     "locked_bits", count(channel->locked_bits),
                     "ebn0_db", figure(channel->ebn0_db, 2),
                     "frequency_offset_hz", figure(channel->frequency_offset_hz, 1),
                     "bit_rate_hz", figure(channel->bit_rate_hz, 3),
                     "mod_index", figure(channel->mod_index, 4),
                     "level_dbfs", figure(channel->level_dbfs, 2),
                     "window", figure(channel->window_bits, 1),
                     "lock_losses", count(channel->lock_losses),
                     "equalizer", equalizer_object(channel),
                     "frame_sync", channel->has_frames ? frames_object(&channel->frames) : NULL,
                     "bert", channel->has_bert ? bert_object(&channel->bert) : NULL,
                     "outputs", outputs);
}

static json_t *status_object(const struct status *status)
{
    json_t *channels = json_array();
    for (size_t index = 0; index < status->channel_count; index++)
        json_array_append_new(channels, channel_object(&status->channels[index]));
    return json_pack("{ss ss so so so so so? so so}",
                     "version", PCMFM_VERSION,
                     "backend", common_backend(status),
                     "uptime_s", rounded(status->uptime_s, 3),
                     "load", rounded(status_load(status), 4),
                     "latency_ms", figure(longest_latency_ms(status), 2),
                     "hints", hints_array(status),
                     "reloads", status->reloads ? reloads_object(status->reloads) : NULL,
                     "input", input_object(&status->input),
                     "channels", channels);
}
// clang-format on

json_t *status_to_object(const struct status *status)
{
    struct status shown = *status;
    if (shown.input.state == INPUT_STALLED)
        withdraw_estimates(&shown);
    return status_object(&shown);
}

char *status_to_json(const struct status *status)
{
    json_t *object = status_to_object(status);
    char *text = json_dumps(object, JSON_REAL_PRECISION(15));
    json_decref(object);
    return text;
}

const char *status_text_at(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

double status_number_at(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}
