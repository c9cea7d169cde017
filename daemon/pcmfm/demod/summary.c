#include "daemon/pcmfm/demod/summary.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/status/hints.h"

static const char ERASE_TO_LINE_END[] = "\033[K";

void summary_show_progress(const struct status *status, double sample_rate_hz,
                           uint64_t length_samples)
{
    const double samples = (double)status->input.samples;
    size_t locked = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        locked += status->channels[index].locked;

    struct phrase line = {""};
    if (length_samples > 0)
        phrase_append(&line, "%3.0f %%, ", 100 * samples / (double)length_samples);
    phrase_append(&line, "%.1f s, ", samples / sample_rate_hz);
    if (status->channel_count > 1)
        phrase_append(&line, "%zu of %zu channels locked", locked, status->channel_count);
    else
        phrase_append(&line, "%s",
                      locked ? status_describe_link(status->channels).text : "no lock");
    fprintf(stderr, "%s%s\r", line.text, ERASE_TO_LINE_END);
}

void summary_erase_progress(void)
{
    fputs(ERASE_TO_LINE_END, stderr);
}

static struct phrase describe_lock(const struct channel_status *channel)
{
    struct phrase lock = {""};
    if (channel->locked_bits > 0)
        phrase_append(&lock, "%.1f %% locked, %s",
                      100 * (double)channel->locked_bits / (double)channel->bits,
                      status_describe_link(channel).text);
    else
        phrase_append(&lock, "never locked");
    return lock;
}

static void log_pcm(const struct channel_status *channel, const char *prefix)
{
    const struct frame_status *frames = &channel->frames;
    const struct bert_status *bert = &channel->bert;
    if (channel->has_frames && frames->frames == 0)
        log_line("%sno frames were found; check pcm.code, pcm.sync_pattern and pcm.frame_bits",
                 prefix);
    else if (channel->has_frames)
        log_line("%s%" PRIu64 " frames%s; wrong sync bits %" PRIu64 ", slips %" PRIu64
                 ", lock losses %" PRIu64,
                 prefix, frames->frames, frames->is_inverted ? ", inverted" : "",
                 frames->sync_errors, frames->slips, frames->lock_losses);
    if (channel->has_bert && bert->total.bits == 0)
        log_line("%sthe test pattern was not found; check pcm.code and pcm.bert", prefix);
    else if (channel->has_bert)
        log_line("%serror rate %.2e%s, %" PRIu64 " in %" PRIu64 " bits; slips %" PRIu64
                 ", lock losses %" PRIu64 ", bits not compared %" PRIu64,
                 prefix, (double)bert->total.errors / (double)bert->total.bits,
                 bert->is_on_line ? " on the line" : "", bert->total.errors, bert->total.bits,
                 bert->slips, bert->lock_losses, bert->uncompared_bits);
}

void summary_log(const struct status *status, double sample_rate_hz, const struct pipeline_set *set)
{
    const double signal_s = (double)status->input.samples / sample_rate_hz;
    const double speed = signal_s / status->uptime_s;
    if (status->input.stream.counts.lost_in_transit_samples > 0)
        log_line("warning: the capture had lost %" PRIu64 " samples; zero bits stand in for up to "
                 "a second of each gap",
                 status->input.stream.counts.lost_in_transit_samples);
    if (status->channel_count == 1) {
        log_line("%" PRIu64 " bits from %.3f s, %s; %.1f times real time on %s",
                 status->channels->bits, signal_s, describe_lock(status->channels).text, speed,
                 set->of_channel[0]->backend.choice.text);
        log_pcm(status->channels, "");
        return;
    }
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status *channel = &status->channels[index];
        log_line("%s: %" PRIu64 " bits, %s; on %s", channel->name, channel->bits,
                 describe_lock(channel).text, set->of_channel[index]->backend.choice.text);
        struct phrase prefix = {""};
        phrase_append(&prefix, "%s: ", channel->name);
        log_pcm(channel, prefix.text);
    }
    log_line("%zu channels from %.3f s; %.1f times real time", status->channel_count, signal_s,
             speed);
}

void summary_log_hints(const struct status *status)
{
    const struct hint_list list = hints_list(status);
    for (const struct hint *hint = list.hints; hint < list.hints + list.count; hint++)
        log_line("%s%shint: %s", hint->channel ? hint->channel : "", hint->channel ? ": " : "",
                 hint->text);
}
