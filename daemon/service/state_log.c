#include "daemon/service/state_log.h"

#include <inttypes.h>
#include <math.h>

// For each topic: enough at once for a few fades in a row, and then six lines a minute.
static const double BURST_LINES = 6;
static const double LINE_PERIOD_S = 10;
static const double OVERLOAD_OVER_S = 2; // without a drop

// A pipeline this busy for this long has no time left to catch up after a hiccup.
static const double STRAINED_LOAD = 0.9;
static const double STRAINED_S = 1;
static const double RELIEVED_LOAD = 0.8; // so that a load near the limit is not told of anew

static bool holds_frame_lock(const struct frame_status *frames)
{
    return frames->state == FRAME_LOCK || frames->state == FRAME_FLYWHEEL;
}

static void observe_channel(struct channel_history *history, const struct channel_status *channel,
                            const struct status *status, bool is_dropping)
{
    // Lock can come and go between two snapshots, but every loss followed a gain.
    struct topic_history *topics = history->topics;
    topics[TOPIC_LOCK].changes = 2 * channel->lock_losses + channel->locked;
    topics[TOPIC_EQUALIZER].changes +=
        topics[TOPIC_EQUALIZER].changes % 2 != channel->equalizer.is_active;
    topics[TOPIC_FRAMES].changes =
        2 * channel->frames.lock_losses + holds_frame_lock(&channel->frames);
    topics[TOPIC_TESTER].changes = 2 * channel->tester.lock_losses + channel->tester.locked;
    for (size_t index = 0; index < channel->output_count; index++)
        topics[TOPIC_FIRST_OUTPUT + index].changes =
            2 * channel->outputs[index].faults - channel->outputs[index].is_failing;

    const double limit = history->is_too_slow ? RELIEVED_LOAD : STRAINED_LOAD;
    if (channel->load < limit || status->input.state != INPUT_STREAMING)
        history->last_easy_s = status->uptime_s;
    const bool causes_drops = is_dropping && channel->load >= fmin(limit, status_load(status));
    const bool is_too_slow = causes_drops || status->uptime_s - history->last_easy_s >= STRAINED_S;
    topics[TOPIC_ADVICE].changes +=
        is_too_slow && !history->is_too_slow && channel->resampler == RESAMPLER_LIQUID;
    history->is_too_slow = is_too_slow;
}

void state_log_observe(struct state_log *log, const struct status *status)
{
    if (status->input.dropped_samples != log->seen.input.dropped_samples)
        log->drops_end_s = status->uptime_s + OVERLOAD_OVER_S;
    const bool is_dropping = status->uptime_s < log->drops_end_s;

    log->topics[TOPIC_INPUT].changes += status->input.state != log->seen.input.state;
    log->topics[TOPIC_OVERLOAD].changes += is_dropping != log->is_dropping;
    log->topics[TOPIC_DISCONNECT].changes = status->input.disconnects;
    for (size_t index = 0; index < status->channel_count; index++)
        observe_channel(&log->channels[index], &status->channels[index], status, is_dropping);
    log->is_dropping = is_dropping;
    log->seen = *status;
}

static void describe_input(const struct state_log *log, enum input_topic topic, struct phrase *line)
{
    const struct input_status *input = &log->seen.input;
    if (topic == TOPIC_INPUT && input->state == INPUT_STREAMING)
        phrase_append(line, "input: streaming");
    else if (topic == TOPIC_INPUT)
        phrase_append(line, "input: stalled after %" PRIu64 " samples", input->samples);
    else if (topic == TOPIC_OVERLOAD && log->is_dropping)
        phrase_append(line, "input: the buffer is full, dropping samples (load %.2f)",
                      status_load(&log->seen));
    else if (topic == TOPIC_OVERLOAD)
        phrase_append(line, "input: no longer dropping; %" PRIu64 " samples lost in all",
                      input->dropped_samples);
    else
        phrase_append(line, "input: a sender disconnected, or was cut off for the wrong socket "
                            "type or a message over 64 MiB");
}

static void describe_output(const struct channel_status *channel, size_t index, struct phrase *line)
{
    const struct output_status *output = &channel->outputs[index];
    if (output->is_failing)
        phrase_append(line, "output %zu is failing: %s: %s", index, output->last_error,
                      output->destination);
    else
        phrase_append(line, "output %zu works again; %" PRIu64 " bytes dropped so far", index,
                      output->dropped_bytes);
}

static void describe_channel(const struct channel_status *channel, size_t topic,
                             struct phrase *line)
{
    phrase_append(line, "%s: ", channel->name);
    if (topic == TOPIC_LOCK && channel->locked)
        phrase_append(line, "locked, %s", status_describe_link(channel).text);
    else if (topic == TOPIC_LOCK)
        phrase_append(line, "lock lost");
    else if (topic == TOPIC_ADVICE)
        phrase_append(line, "cannot keep up (load %.2f); switch to resampler.kind = fused",
                      channel->load);
    else if (topic == TOPIC_EQUALIZER)
        phrase_append(line,
                      channel->equalizer.is_active ? "equalizer active" : "equalizer stands aside");
    else if (topic == TOPIC_FRAMES && holds_frame_lock(&channel->frames))
        phrase_append(line, "frames found%s", channel->frames.is_inverted ? ", inverted" : "");
    else if (topic == TOPIC_FRAMES)
        phrase_append(line, "frames lost");
    else if (topic == TOPIC_TESTER && channel->tester.locked)
        phrase_append(line, "test pattern found%s",
                      channel->tester.is_on_line ? " on the line" : "");
    else if (topic == TOPIC_TESTER)
        phrase_append(line, "test pattern lost");
    else
        describe_output(channel, topic - TOPIC_FIRST_OUTPUT, line);
}

static bool is_due(const struct topic_history *history, double now_s, bool is_stopping)
{
    const bool may_write = history->busy_until_s - now_s <= (BURST_LINES - 1) * LINE_PERIOD_S;
    return history->changes != history->logged_changes && (may_write || is_stopping);
}

// Describes the first topic that is due, and returns its history; or NULL.
static struct topic_history *describe_next(struct state_log *log, bool is_stopping,
                                           struct phrase *line)
{
    const double now_s = log->seen.uptime_s;
    for (enum input_topic topic = 0; topic < INPUT_TOPIC_COUNT; topic++) {
        if (is_due(&log->topics[topic], now_s, is_stopping)) {
            describe_input(log, topic, line);
            return &log->topics[topic];
        }
    }
    for (size_t index = 0; index < log->seen.channel_count; index++) {
        struct topic_history *topics = log->channels[index].topics;
        for (size_t topic = 0; topic < CHANNEL_TOPIC_COUNT; topic++) {
            if (is_due(&topics[topic], now_s, is_stopping)) {
                describe_channel(&log->seen.channels[index], topic, line);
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
