#include "daemon/service/state_log.h"

#include <inttypes.h>
#include <math.h>

// For each topic: enough at once for a few fades in a row, and then six lines a minute.
static const double BURST_LINES = 6;
static const double LINE_PERIOD_S = 10;
static const double OVERLOAD_OVER_S = 2; // without a drop

void state_log_observe(struct state_log *log, const struct status *status)
{
    if (status->input.dropped_samples != log->seen.input.dropped_samples)
        log->drops_end_s = status->uptime_s + OVERLOAD_OVER_S;
    const bool is_dropping = status->uptime_s < log->drops_end_s;

    log->topics[TOPIC_INPUT].changes += status->input.state != log->seen.input.state;
    log->topics[TOPIC_OVERLOAD].changes += is_dropping != log->is_dropping;
    log->topics[TOPIC_DISCONNECT].changes = status->input.disconnects;
    // Lock can come and go between two snapshots, but every loss followed a gain.
    log->topics[TOPIC_LOCK].changes = 2 * status->channel.lock_losses + status->channel.locked;
    log->is_dropping = is_dropping;
    log->seen = *status;
}

static void describe(const struct state_log *log, enum log_topic topic, struct phrase *line)
{
    const struct input_status *input = &log->seen.input;
    const struct channel_status *channel = &log->seen.channel;
    if (topic == TOPIC_INPUT && input->state == INPUT_STREAMING)
        phrase_append(line, "input: streaming");
    else if (topic == TOPIC_INPUT)
        phrase_append(line, "input: stalled after %" PRIu64 " samples", input->samples);
    else if (topic == TOPIC_OVERLOAD && log->is_dropping)
        phrase_append(line, "input: the buffer is full, dropping samples (load %.2f)",
                      log->seen.load);
    else if (topic == TOPIC_OVERLOAD)
        phrase_append(line, "input: no longer dropping; %" PRIu64 " samples lost in all",
                      input->dropped_samples);
    else if (topic == TOPIC_DISCONNECT)
        phrase_append(line, "input: a sender disconnected, or was cut off for the wrong socket "
                            "type or a message over 64 MiB");
    else if (channel->locked)
        phrase_append(line, "%s: locked, %s", channel->name, status_describe_link(channel).text);
    else
        phrase_append(line, "%s: lock lost", channel->name);
}

bool state_log_next_line(struct state_log *log, bool is_stopping, struct phrase *line)
{
    const double now_s = log->seen.uptime_s;
    for (enum log_topic topic = 0; topic < TOPIC_COUNT; topic++) {
        struct topic_history *history = &log->topics[topic];
        const bool may_write = history->busy_until_s - now_s <= (BURST_LINES - 1) * LINE_PERIOD_S;
        if (history->changes == history->logged_changes || !(may_write || is_stopping))
            continue;

        *line = (struct phrase){""};
        describe(log, topic, line);
        const uint64_t suppressed = history->changes - history->logged_changes - 1;
        if (suppressed > 0)
            phrase_append(line, " (earlier changes suppressed: %" PRIu64 ")", suppressed);
        history->logged_changes = history->changes;
        history->busy_until_s = fmax(history->busy_until_s, now_s) + LINE_PERIOD_S;
        return true;
    }
    return false;
}
