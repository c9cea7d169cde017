#include "daemon/pcmfm/demod/summary.h"

#include <inttypes.h>

#include "daemon/base/log.h"
#include "daemon/pcmfm/demod/audio_status.h"
#include "daemon/pcmfm/scan/search.h"
#include "daemon/status/excerpt_analyser.h"

enum {
    KEPT_SAMPLES = 1 << 21 // of a stream, for the scan
};
// A lock at a wrong rate, or on one lobe of a signal, is brief and measures under 10 dB.
static const double DOUBTFUL_LOCK_SHARE = 0.5, DOUBTFUL_EBN0_DB = 10;
static const double SAME_RATE = 0.01; // the receiver's tolerance

bool diagnosis_open(struct diagnosis *diagnosis, const struct settings *settings, size_t input,
                    struct stop_signal stop, struct error *error)
{
    diagnosis->input = input;
    diagnosis->stop = stop;
    diagnosis->settings = calloc(1, sizeof *diagnosis->settings);
    diagnosis->samples = malloc(KEPT_SAMPLES * input_sample_bytes(&settings->inputs[input].config));
    if (!diagnosis->settings || !diagnosis->samples)
        return error_set(error, "out of memory for the samples");
    settings_view_input(settings, input, diagnosis->settings);
    return true;
}

void diagnosis_close(struct diagnosis *diagnosis)
{
    free(diagnosis->samples);
    free(diagnosis->settings);
}

void diagnosis_take_samples(void *context, const struct sample_block *block)
{
    struct diagnosis *diagnosis = context;
    const struct sample_run run = block->run;
    const size_t sample_bytes = input_sample_bytes(&diagnosis->settings->input);
    const size_t count = fewer(run.count, KEPT_SAMPLES - diagnosis->count);
    memcpy(diagnosis->samples + diagnosis->count * sample_bytes, run.samples, count * sample_bytes);
    diagnosis->count += count;
}

static bool read_middle(struct diagnosis *diagnosis, struct source *source, struct error *error)
{
    diagnosis->count = fewer(excerpt_analyser_samples(diagnosis->settings), source->length_samples);
    return source->kind->read_at(source, (source->length_samples - diagnosis->count) / 2,
                                 diagnosis->samples, &diagnosis->count, error);
}

static bool is_scan_worthwhile(const struct status *status, const struct hints *hints)
{
    bool is_in_doubt = false;
    for (const struct channel_status *channel = status->channels;
         channel < status->channels + status->channel_count; channel++)
        is_in_doubt |=
            (double)channel->locked_bits <= DOUBTFUL_LOCK_SHARE * (double)channel->bits &&
            channel->ebn0_db.value < DOUBTFUL_EBN0_DB;
    return is_in_doubt && hints->of_input[HINT_FORMAT].text[0] == '\0';
}

// A signal that is at a channel's carrier, or has its rate, is the one that the user means.
static bool has_signal_for(const struct channel_config *channel, const struct findings *findings)
{
    for (size_t index = 0; index < findings->signal_count; index++) {
        const struct trial_demodulation *trial = &findings->signals[index].trial;
        if (trial_covers(trial,
                         channel->signal.frequency_offset_hz / trial->settings.sample_rate_hz) ||
            fabs(trial->result.bit_rate_hz / channel->signal.bit_rate_hz - 1) < SAME_RATE)
            return true;
    }
    return false;
}

static bool has_each_channels_signal(const struct settings *settings,
                                     const struct findings *findings)
{
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!has_signal_for(&settings->channels[index], findings))
            return false;
    return true;
}

static bool add_scan(struct diagnosis *diagnosis, struct source *source, struct excerpt kept,
                     const struct excerpt_analyser *analyser, const struct status *status,
                     struct error *error)
{
    if (!is_scan_worthwhile(status, &diagnosis->hints) || stop_signal_wait(diagnosis->stop, 0))
        return true;
    const struct search search = {diagnosis->settings, source, diagnosis->stop, SEARCH_BRIEFLY,
                                  has_each_channels_signal};
    struct search_result result;
    if (!(source->length_samples > 0 ? search_source(&search, &result, error)
                                     : search_excerpt(&search, kept, &result.findings, error)))
        return false;
    excerpt_analyser_add_findings(analyser, &result.findings, status, &diagnosis->hints);
    return true;
}

static bool examine(struct diagnosis *diagnosis, struct source *source, struct status *status,
                    struct error *error)
{
    const struct settings *settings = diagnosis->settings;
    if (diagnosis->count < SURVEY_FEWEST_SAMPLES) // too few to judge by
        return true;
    struct excerpt_analyser *analyser =
        excerpt_analyser_create(settings, ANALYSE_UNSTEADY_CHANNELS, error);
    if (!analyser)
        return false;
    const struct excerpt excerpt = {diagnosis->samples, diagnosis->count, settings->input.format,
                                    settings->input.swap_iq};
    struct hints *hints = &diagnosis->hints;
    excerpt_analyser_run(analyser, excerpt_part(excerpt, 0, excerpt_analyser_samples(settings)),
                         status, hints);
    const bool worked = add_scan(diagnosis, source, excerpt, analyser, status, error);
    excerpt_analyser_destroy(analyser);

    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].locked_bits > 0 || hints->of_channel[index].text[0])
            hints->of_input[HINT_SILENCE] = (struct phrase){""}; // it was only a pause
    status->hints = hints;
    return worked;
}

// The status is the view of the input.
static bool diagnose(struct diagnosis *diagnosis, struct source *source, struct status *status,
                     struct error *error)
{
    if ((source->length_samples > 0 && !read_middle(diagnosis, source, error)) ||
        !examine(diagnosis, source, status, error))
        return false;
    // This hint is made from the count over all samples, and not from the excerpt.
    const uint64_t count = status->input.stream.counts.non_finite_samples;
    struct phrase *hint = &diagnosis->hints.of_input[HINT_NOT_FINITE];
    *hint = (struct phrase){""};
    if (count > 0) {
        phrase_append(hint, "%" PRIu64 " " NOT_FINITE_HINT, count);
        status->hints = &diagnosis->hints;
    }
    return true;
}

bool diagnosis_conclude(struct diagnosis *diagnosis, struct source *source, struct status *status,
                        struct error *error)
{
    if (format_is_of_bits(diagnosis->settings->input.format))
        return true;
    if (source->is_audio) // which is the only input
        return audio_status_amend(diagnosis->settings, source, status, &diagnosis->hints, error);
    struct status view;
    status_view_input(status, diagnosis->input, &view);
    const bool worked = diagnose(diagnosis, source, &view, error);
    hints_leave_view(&diagnosis->hints, status, diagnosis->input);
    status->hints_of_input[diagnosis->input] = view.hints;
    return worked;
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

static void log_diversity(const struct channel_status *channel, const char *prefix)
{
    const struct diversity_status *diversity = &channel->diversity;
    for (size_t slot = 0; diversity->count > 1 && slot < diversity->count; slot++) {
        const struct branch_status *branch = &diversity->branches[slot];
        struct phrase line = {""};
        if (branch->role == ROLE_USED)
            phrase_append(&line, "%.0f %% of the output, at a delay of %.1f bits",
                          100 * branch->share, text_round(branch->delay_bits.value, 1));
        else
            phrase_append(&line, branch->role == ROLE_DIFFERENT_DATA
                                     ? "left out, as different data"
                                     : "left out, since it matched at no delay");
        if (branch->ebn0_db.is_set)
            phrase_append(&line, "; Eb/N0 %.1f dB", text_round(branch->ebn0_db.value, 1));
        if (branch->error_rate.is_set)
            phrase_append(&line, "; it claims an error rate of %.1e", branch->error_rate.value);
        log_line("%sinput %s: %s", prefix, branch->name, line.text);
    }
    if (diversity->gain_db.is_set)
        log_line("%scombining gained %.1f dB over the best input", prefix,
                 diversity->gain_db.value);
}

static void log_losses(const struct status *status, struct source *const *sources)
{
    for (size_t input = 0; input < status->input_count; input++) {
        const uint64_t lost = status->inputs[input].stream.counts.lost_in_transit_samples;
        if (lost > 0 && status->input_count > 1)
            log_line("warning: %s had lost %" PRIu64 " samples", sources[input]->name, lost);
        else if (lost > 0)
            log_line("warning: the capture had lost %" PRIu64
                     " samples; zero bits stand in for up to "
                     "a second of each gap",
                     lost);
    }
}

static void log_channels(const struct status *status, const struct pipeline_set *set,
                         const struct source *source)
{
    double signal_s = 0; // of the longest input
    for (size_t input = 0; input < status->input_count; input++)
        signal_s = fmax(signal_s, (double)status->inputs[input].samples /
                                      set->settings->inputs[input].config.sample_rate_hz);
    signal_s *= source->is_audio ? source->samples_per_stored : 1;
    const double speed = signal_s / status->uptime_s;
    if (status->channel_count == 1) {
        log_line("%" PRIu64 " bits from %.3f s, %s; %.1f times real time on %s",
                 status->channels->bits, signal_s, describe_lock(status->channels).text, speed,
                 set->of_channel[0]->backend.choice.text);
        log_diversity(status->channels, "");
        log_pcm(status->channels, "");
        return;
    }
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status *channel = &status->channels[index];
        log_line("%s: %" PRIu64 " bits, %s; on %s", channel->name, channel->bits,
                 describe_lock(channel).text, set->of_channel[index]->backend.choice.text);
        struct phrase prefix = {""};
        phrase_append(&prefix, "%s: ", channel->name);
        log_diversity(channel, prefix.text);
        log_pcm(channel, prefix.text);
    }
    log_line("%zu channels from %.3f s; %.1f times real time", status->channel_count, signal_s,
             speed);
}

void summary_log(const struct status *status, const struct pipeline_set *set,
                 struct source *const *sources)
{
    log_losses(status, sources);
    log_channels(status, set, sources[0]);
    const struct hint_list list = hints_list(status);
    for (const struct hint *hint = list.hints; hint < list.hints + list.count; hint++) {
        struct phrase owner = {""};
        if (hint->channel)
            phrase_append(&owner, "%s: ", hint->channel);
        if (status->input_count > 1)
            phrase_append(&owner, "input %s: ", hint->input);
        log_line("%shint: %s", owner.text, hint->text);
    }
}
