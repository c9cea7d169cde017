// Counts the changes of each topic, and writes a line when a topic's count has moved. The lines of
// each topic are limited by a leaky bucket, kept as one time (the generic cell rate algorithm).
#include "daemon/pcmfmd/state_log.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/config/compare.h"

// The limits were chosen by judgement. A topic may log a few fades in a row at once, and then six
// lines a minute.
static const double BURST_LINES = 6;
static const double LINE_PERIOD_S = 10;
static const double OVERLOAD_OVER_S = 2; // an overload has ended after this long without a drop

// A pipeline that is this busy for this long has no time left to catch up after a delay.
static const double HIGH_LOAD = 0.9;
static const double HIGH_LOAD_S = 1;
static const double NORMAL_LOAD = 0.8; // hysteresis, so that a load near the limit is logged once

static bool holds_frame_lock(const struct frame_status *frames)
{
    return frames->state == FRAME_LOCK || frames->state == FRAME_FLYWHEEL;
}

// For a topic with two states. Its count of changes is odd while it is on.
static void observe_switch(struct topic_history *history, bool is_on)
{
    history->changes += history->changes % 2 != is_on;
}

// Each fault is two changes, its start and its end. A new output's past faults are not logged.
static void observe_output(struct topic_history *history, const struct output_status *output,
                           bool is_new)
{
    history->changes = 2 * output->faults - output->is_failing;
    if (is_new)
        history->logged_changes = history->changes - output->is_failing;
}

static void observe_channel(struct state_log *log, const struct status *status, size_t position)
{
    struct channel_history *history = &log->channels[position];
    const struct channel_status *channel = &status->channels[position];
    struct topic_history *topics = history->topics;
    // Lock can come and go between two snapshots, so this counts a gain and a loss for each loss.
    topics[TOPIC_LOCK].changes = 2 * channel->lock_losses + channel->locked;
    observe_switch(&topics[TOPIC_FALLBACK], channel->fallback.cause != NULL);
    observe_switch(&topics[TOPIC_SIGNAL_HINT], hints_on_channel(status, position)[0] != '\0');
    observe_switch(&topics[TOPIC_NOTCH], channel->interference.tone_count > 0);
    observe_switch(&topics[TOPIC_EQUALIZER], channel->equalizer.is_active);
    topics[TOPIC_FRAMES].changes =
        2 * channel->frames.lock_losses + holds_frame_lock(&channel->frames);
    topics[TOPIC_BERT].changes = 2 * channel->bert.lock_losses + channel->bert.locked;
    for (size_t index = 0; index < channel->output_count; index++)
        observe_output(&topics[TOPIC_FIRST_OUTPUT + index], &channel->outputs[index],
                       log->has_new_outputs);
    bool is_streaming = false, is_dropping = false;
    for (size_t input = 0; input < status->input_count; input++) {
        is_streaming |=
            status_takes_input(channel, input) && status->inputs[input].state == INPUT_STREAMING;
        is_dropping |= status_takes_input(channel, input) && log->inputs[input].is_dropping;
    }
    for (size_t slot = 0; channel->diversity.count > 1 && slot < channel->diversity.count; slot++) {
        const enum input_role role = channel->diversity.branches[slot].role;
        topics[TOPIC_FIRST_BRANCH + slot].changes +=
            role != history->roles[slot] && !log->is_ending;
        history->roles[slot] = role;
    }

    const double limit = history->is_too_slow ? NORMAL_LOAD : HIGH_LOAD;
    if (channel->load < limit || !is_streaming)
        history->last_low_load_s = status->uptime_s;
    const bool causes_drops = is_dropping && channel->load >= fmin(limit, status_load(status));
    const bool is_too_slow =
        causes_drops || status->uptime_s - history->last_low_load_s >= HIGH_LOAD_S;
    topics[TOPIC_TOO_SLOW].changes +=
        is_too_slow && !history->is_too_slow && channel->resampler == RESAMPLER_LIQUID;
    history->is_too_slow = is_too_slow;
}

static void observe_input(struct state_log *log, const struct status *status, size_t position)
{
    struct input_history *history = &log->inputs[position];
    const struct input_status *input = &status->inputs[position], *seen = &history->seen;
    if (input->dropped_samples != seen->dropped_samples)
        history->drops_end_s = status->uptime_s + OVERLOAD_OVER_S;
    history->is_dropping = status->uptime_s < history->drops_end_s;

    struct topic_history *topics = history->topics;
    const struct stream_counts *counts = &input->stream.counts, *seen_counts = &seen->stream.counts;
    topics[TOPIC_INPUT].changes += input->state != seen->state;
    observe_switch(&topics[TOPIC_UNREACHABLE], input->stream.is_unreachable);
    topics[TOPIC_RETUNING].changes +=
        seen->stream.center_frequency_hz.is_set && input->stream.center_frequency_hz.is_set &&
        fabs(input->stream.center_frequency_hz.value - seen->stream.center_frequency_hz.value) >= 1;
    observe_switch(&topics[TOPIC_OVERLOAD], history->is_dropping);
    topics[TOPIC_DISCONNECT].changes = counts->disconnects;
    topics[TOPIC_TRANSIT_LOSS].changes +=
        counts->lost_in_transit_samples != seen_counts->lost_in_transit_samples;
    topics[TOPIC_RADIO_LOSS].changes +=
        counts->lost_in_radio_samples != seen_counts->lost_in_radio_samples;
    topics[TOPIC_RESTART].changes = counts->restarts;
    observe_output(&topics[TOPIC_RECORDING], &input->recording, log->has_new_outputs);
    for (enum hint_cause cause = 0; cause < HINT_CAUSE_COUNT; cause++)
        observe_switch(&topics[TOPIC_FIRST_HINT + cause],
                       status->hints_of_input[position]->of_input[cause].text[0] != '\0');
    history->seen = *input;
}

void state_log_observe(struct state_log *log, const struct status *status)
{
    for (size_t position = 0; position < status->input_count; position++)
        observe_input(log, status, position);
    for (size_t index = 0; index < status->channel_count; index++)
        observe_channel(log, status, index);
    log->has_new_outputs = false;
    log->seen = *status;
}

void state_log_rearrange(struct state_log *log, const struct settings *earlier,
                         const struct settings *settings)
{
    struct channel_history histories[MAX_CHANNELS];
    memcpy(histories, log->channels, sizeof histories);
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *same =
            settings_find_same_channel(earlier, settings, &settings->channels[index]);
        log->channels[index] =
            same ? histories[same - earlier->channels]
                 : (struct channel_history){.last_low_load_s = log->seen.uptime_s};
        for (size_t position = settings->channels[index].output_count; position < MAX_OUTPUTS;
             position++)
            log->channels[index].topics[TOPIC_FIRST_OUTPUT + position] = (struct topic_history){0};
    }
    struct input_history inputs[MAX_INPUTS + 1] = {0};
    memcpy(inputs, log->inputs, earlier->input_count * sizeof *inputs);
    for (size_t position = 0; position < settings->input_count; position++) {
        const size_t same = settings_find_same_input(earlier, &settings->inputs[position]);
        struct input_history *history = &log->inputs[position];
        *history = inputs[same];
        // Its hints are then unknown, not withdrawn.
        if (same < earlier->input_count &&
            !inputs_read_alike(&earlier->inputs[same].config, &settings->inputs[position].config))
            memset(&history->topics[TOPIC_FIRST_HINT], 0,
                   HINT_CAUSE_COUNT * sizeof *history->topics);
    }
    log->has_new_outputs = true;
}

static void describe_hint(const char *cause, const char *hint, struct phrase *line)
{
    if (hint[0] != '\0')
        phrase_append(line, "hint: %s", hint);
    else
        phrase_append(line, "the hint on %s no longer holds", cause);
}

static void describe_output(const struct output_status *output, struct phrase *line)
{
    if (output->is_failing)
        phrase_append(line, " is failing: %s: %s", output->last_error, output->destination);
    else
        phrase_append(line, " works again; %" PRIu64 " bytes dropped so far",
                      output->dropped_bytes);
}

static void describe_input(const struct state_log *log, size_t position, enum input_topic topic,
                           struct phrase *line)
{
    const struct input_status *input = &log->seen.inputs[position];
    const struct stream_counts *counts = &input->stream.counts;
    phrase_append(line, "%s: %s", status_name_input(input->name).text,
                  topic == TOPIC_RECORDING ? "recording" : "");
    if (topic == TOPIC_INPUT && input->state == INPUT_STREAMING)
        phrase_append(line, "streaming");
    else if (topic == TOPIC_INPUT)
        phrase_append(line, "stalled after %" PRIu64 " samples", input->samples);
    else if (topic == TOPIC_UNREACHABLE && input->stream.is_unreachable)
        phrase_append(
            line,
            "cannot connect to %s, and keeps trying; check that the sender runs and binds there",
            input->endpoint);
    else if (topic == TOPIC_UNREACHABLE)
        phrase_append(line, "connected to %s", input->endpoint);
    else if (topic == TOPIC_RETUNING)
        phrase_append(line, "the centre is now %.0f Hz", input->stream.center_frequency_hz.value);
    else if (topic == TOPIC_OVERLOAD && log->inputs[position].is_dropping)
        phrase_append(line, "the buffer is full, dropping samples (load %.2f)",
                      status_load(&log->seen));
    else if (topic == TOPIC_OVERLOAD)
        phrase_append(line, "no longer dropping; %" PRIu64 " samples lost in all",
                      input->dropped_samples);
    else if (topic == TOPIC_DISCONNECT)
        phrase_append(line, "a sender disconnected, or was cut off for the wrong socket type, the "
                            "wrong keys or a message over 64 MiB");
    else if (topic == TOPIC_TRANSIT_LOSS)
        phrase_append(line, "samples were lost on the way here; %" PRIu64 " in all",
                      counts->lost_in_transit_samples);
    else if (topic == TOPIC_RADIO_LOSS)
        phrase_append(line, "samples were lost in the radio; %" PRIu64 " in all",
                      counts->lost_in_radio_samples);
    else if (topic == TOPIC_RESTART)
        phrase_append(line, "the stream began anew, and what it missed cannot be counted");
    else if (topic == TOPIC_RECORDING)
        describe_output(&input->recording, line);
    else
        describe_hint(HINT_CAUSE_NAMES[topic - TOPIC_FIRST_HINT],
                      log->seen.hints_of_input[position]->of_input[topic - TOPIC_FIRST_HINT].text,
                      line);
}

static void describe_notch(const struct interference_view *view, struct phrase *line)
{
    if (view->tone_count > 0)
        phrase_append(line, "notch active, at %+.0f Hz", view->tones[0].frequency_hz);
    else
        phrase_append(line, "notch stands aside");
}

static void describe_branch(const struct branch_status *branch, struct phrase *line)
{
    static const char *const states[] = {
        [ROLE_AWAY] = "is away",
        [ROLE_SEARCHING] = "is left out until its delay is found",
        [ROLE_USED] = "is used",
        [ROLE_DIFFERENT_DATA] = "carries different data, and is left out",
    };
    phrase_append(line, "input %s %s", branch->name, states[branch->role]);
    if (branch->role == ROLE_USED)
        phrase_append(line, ", at a delay of %.1f bits", text_round(branch->delay_bits.value, 1));
}

static void describe_overload(double load, struct phrase *line)
{
    const bool is_idle = load < NORMAL_LOAD;
    phrase_append(line, "cannot keep up %s(load %.2f); %sswitch to resampler.kind = fused",
                  is_idle ? "with bursts " : "", load, is_idle ? "raise input.buffer_ms, or " : "");
}

static void describe_channel(const struct status *status, size_t position, size_t topic,
                             struct phrase *line)
{
    const struct channel_status *channel = &status->channels[position];
    phrase_append(line, "%s: ", channel->name);
    if (topic >= TOPIC_FIRST_OUTPUT) {
        phrase_append(line, "output %zu", topic - TOPIC_FIRST_OUTPUT);
        describe_output(&channel->outputs[topic - TOPIC_FIRST_OUTPUT], line);
    } else if (topic >= TOPIC_FIRST_BRANCH)
        describe_branch(&channel->diversity.branches[topic - TOPIC_FIRST_BRANCH], line);
    else if (topic == TOPIC_FALLBACK)
        phrase_append(line, "%s; the CPU has taken over, and %" PRIu64 " samples were lost",
                      channel->fallback.cause, channel->fallback.lost_samples);
    else if (topic == TOPIC_SIGNAL_HINT)
        describe_hint(SIGNAL_HINT_NAME, hints_on_channel(status, position), line);
    else if (topic == TOPIC_LOCK && channel->locked)
        phrase_append(line, "locked, %s", status_describe_link(channel).text);
    else if (topic == TOPIC_LOCK)
        phrase_append(line, "lock lost");
    else if (topic == TOPIC_TOO_SLOW)
        describe_overload(channel->load, line);
    else if (topic == TOPIC_NOTCH)
        describe_notch(&channel->interference, line);
    else if (topic == TOPIC_EQUALIZER)
        phrase_append(line,
                      channel->equalizer.is_active ? "equalizer active" : "equalizer stands aside");
    else if (topic == TOPIC_FRAMES && holds_frame_lock(&channel->frames))
        phrase_append(line, "frames found%s", channel->frames.is_inverted ? ", inverted" : "");
    else if (topic == TOPIC_FRAMES)
        phrase_append(line, "frames lost");
    else if (topic == TOPIC_BERT && channel->bert.locked)
        phrase_append(line, "test pattern found%s", channel->bert.is_on_line ? " on the line" : "");
    else
        phrase_append(line, "test pattern lost");
}

static bool is_due(const struct topic_history *history, double now_s, bool is_stopping)
{
    const bool may_write = history->busy_until_s - now_s <= (BURST_LINES - 1) * LINE_PERIOD_S;
    return history->changes != history->logged_changes && (may_write || is_stopping);
}

// Writes the line of the first topic that is due, and returns its history. NULL if none is due.
static struct topic_history *describe_next(struct state_log *log, bool is_stopping,
                                           struct phrase *line)
{
    const double now_s = log->seen.uptime_s;
    for (size_t position = 0; position < log->seen.input_count; position++) {
        struct topic_history *topics = log->inputs[position].topics;
        for (enum input_topic topic = 0; topic < INPUT_TOPIC_COUNT; topic++) {
            if (is_due(&topics[topic], now_s, is_stopping)) {
                describe_input(log, position, topic, line);
                return &topics[topic];
            }
        }
    }
    for (size_t index = 0; index < log->seen.channel_count; index++) {
        struct topic_history *topics = log->channels[index].topics;
        for (size_t topic = 0; topic < CHANNEL_TOPIC_COUNT; topic++) {
            if (is_due(&topics[topic], now_s, is_stopping)) {
                describe_channel(&log->seen, index, topic, line);
                return &topics[topic];
            }
        }
    }
    return NULL;
}

bool state_log_next_line(struct state_log *log, bool is_stopping, struct phrase *line)
{
    struct phrase next = {""};
    struct topic_history *history = describe_next(log, is_stopping, &next);
    if (!history)
        return false;
    const uint64_t suppressed = history->changes - history->logged_changes - 1;
    if (suppressed > 0)
        phrase_append(&next, " (earlier changes suppressed: %" PRIu64 ")", suppressed);
    history->logged_changes = history->changes;
    history->busy_until_s = fmax(history->busy_until_s, log->seen.uptime_s) + LINE_PERIOD_S;
    *line = next;
    return true;
}
