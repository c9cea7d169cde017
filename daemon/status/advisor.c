#include "daemon/status/advisor.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "daemon/base/clock.h"
#include "daemon/config/compare.h"
#include "daemon/status/examiner.h"
#include "daemon/status/rate_meter.h"
#include "dsp/base/memory.h"

static const double LOOK_PERIOD_S = 0.5;
static const double MEMORY_S = 10; // of a rejected message, or a sample that was not finite
// The receiver bears an error of 1 %, and the host's clock tells the rate to about as much again.
static const double MEASURED_RATE_ERROR = 0.02;
static const double TAGGED_RATE_ERROR = 1e-4;
static const double TUNING_ERROR_HZ = 1e3; // a synthesizer's steps are finer

enum {
    // A channel has had its chance when it has decided this much since the settings took effect.
    ACQUIRING_BITS = 8192
};

// A count, and when it last rose.
struct recency {
    uint64_t count;
    double until_s;
};

struct advisor {
    const struct settings *settings;
    struct examiner *examiner;
    uint8_t *excerpt;
    size_t sample_bytes, excerpt_samples;
    _Atomic size_t copied_samples; // the excerpt is the input's thread's until it is full
    bool is_examined;
    int settled_looks; // at it, while no sample waited
    double next_look_s;

    struct rate_meter rate;
    struct recency rejections, non_finite;
    struct hints suspected, hints;
};

struct advisor *advisor_create(const struct settings *settings, struct error *error)
{
    struct advisor *advisor = allocate_aligned(sizeof *advisor, error);
    if (!advisor)
        return NULL;
    advisor->settings = settings;
    advisor->sample_bytes = iq_sample_bytes(settings->input.format);
    advisor->excerpt_samples = examiner_excerpt_samples(settings->input.sample_rate_hz);
    if ((advisor->excerpt =
             allocate_aligned(advisor->excerpt_samples * advisor->sample_bytes, error)) &&
        (advisor->examiner = examiner_create(settings, EXAMINE_UNLOCKED_CHANNELS, error)))
        return advisor;
    advisor_destroy(advisor);
    return NULL;
}

void advisor_destroy(struct advisor *advisor)
{
    if (!advisor)
        return;
    examiner_destroy(advisor->examiner);
    free(advisor->excerpt);
    free(advisor);
}

void advisor_take_over(struct advisor *advisor, const struct advisor *earlier)
{
    const struct settings *settings = advisor->settings;
    advisor->rejections.count = earlier->rejections.count;
    advisor->non_finite.count = earlier->non_finite.count;
    if (settings_read_input_alike(settings, earlier->settings)) {
        advisor->rate = earlier->rate;
        advisor->rejections = earlier->rejections;
        advisor->non_finite = earlier->non_finite;
        for (enum hint_cause cause = 0; cause < HINT_CAUSE_COUNT; cause++)
            advisor->hints.of_input[cause] = advisor->suspected.of_input[cause] =
                earlier->hints.of_input[cause];
    }
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *same =
            settings_find_same_channel(earlier->settings, settings, &settings->channels[index]);
        if (same)
            advisor->hints.of_channel[index] = advisor->suspected.of_channel[index] =
                earlier->hints.of_channel[same - earlier->settings->channels];
    }
}

void advisor_offer(struct advisor *advisor, struct sample_run run)
{
    const size_t copied = advisor->copied_samples;
    const size_t count = fewer(run.count, advisor->excerpt_samples - copied);
    if (count == 0)
        return;
    memcpy(advisor->excerpt + copied * advisor->sample_bytes, run.samples,
           count * advisor->sample_bytes);
    advisor->copied_samples = copied + count;
}

struct excerpt advisor_excerpt(const struct advisor *advisor)
{
    const struct input_config *input = &advisor->settings->input;
    const bool is_full = advisor->copied_samples == advisor->excerpt_samples;
    return (struct excerpt){advisor->excerpt, is_full ? advisor->excerpt_samples : 0, input->format,
                            input->swap_iq};
}

// One excerpt may catch a signal's onset or a burst of interference, so it takes two in a row to
// give a hint or to withdraw it.
static void confirm(struct phrase *hint, struct phrase *suspected, const struct phrase *seen)
{
    if ((suspected->text[0] != '\0') == (seen->text[0] != '\0'))
        *hint = *seen;
    *suspected = *seen;
}

static void examine(struct advisor *advisor, const struct status *status)
{
    static const enum hint_cause causes[] = {HINT_FORMAT, HINT_SILENCE, HINT_CLIPPING};
    struct hints seen, *hints = &advisor->hints, *suspected = &advisor->suspected;
    examine_excerpt(advisor->examiner, advisor_excerpt(advisor), status, &seen);
    for (const enum hint_cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        confirm(&hints->of_input[*cause], &suspected->of_input[*cause], &seen.of_input[*cause]);
    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].bits >= ACQUIRING_BITS)
            confirm(&hints->of_channel[index], &suspected->of_channel[index],
                    &seen.of_channel[index]);
}

// When the input has stopped, the last excerpt serves for both, once the receivers have caught up.
static void look_if_due(struct advisor *advisor, const struct status *status,
                        struct ring_counts counts)
{
    if (advisor->copied_samples < advisor->excerpt_samples ||
        status->uptime_s < advisor->next_look_s)
        return;
    if (advisor->is_examined && clock_now_s() - counts.last_arrival_s < LOOK_PERIOD_S / 2) {
        advisor->is_examined = false;
        advisor->settled_looks = 0;
        advisor->copied_samples = 0;
    } else if (advisor->settled_looks < 2) {
        examine(advisor, status);
        advisor->is_examined = true;
        advisor->settled_looks += counts.waiting_samples == 0;
        advisor->next_look_s = status->uptime_s + LOOK_PERIOD_S;
    }
}

static bool is_recent(struct recency *recency, uint64_t count, double now_s)
{
    if (count != recency->count)
        *recency = (struct recency){count, now_s + MEMORY_S};
    return now_s < recency->until_s;
}

static bool differs(struct optional_number seen, double set, double tolerance)
{
    return seen.is_set && fabs(seen.value - set) > tolerance;
}

static bool is_any_locked(const struct status *status)
{
    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].locked)
            return true;
    return false;
}

static struct phrase advise_on_rate(const struct advisor *advisor, const struct status *status)
{
    const double set_hz = advisor->settings->input.sample_rate_hz;
    const struct optional_number tagged_hz = status->input.stream.clues.radio_rate_hz;
    const struct optional_number measured_hz = advisor->rate.steady_hz;
    const bool arrives_otherwise = differs(measured_hz, set_hz, MEASURED_RATE_ERROR * set_hz);
    const bool is_resampled = differs(tagged_hz, set_hz, UNRESAMPLED_RATE_ERROR * set_hz) &&
                              (measured_hz.is_set || is_any_locked(status));
    struct phrase text = {""};
    if (arrives_otherwise) {
        const double step_hz = pow(10, floor(log10(measured_hz.value)) - 2);
        phrase_append(&text,
                      "samples arrive at about %.0f Hz, not %.12g; check input.sample_rate and "
                      "input.format%s",
                      round(measured_hz.value / step_hz) * step_hz, set_hz,
                      measured_hz.value < set_hz ? ", and whether the sender drops samples" : "");
    } else if (!is_resampled && differs(tagged_hz, set_hz, TAGGED_RATE_ERROR * set_hz)) {
        phrase_append(&text,
                      "the radio's rx_rate is %.12g Hz, not %.12g; unless the sender resamples, "
                      "check input.sample_rate",
                      tagged_hz.value, set_hz);
    }
    return text;
}

static void advise_on_stream(struct advisor *advisor, const struct status *status)
{
    const struct input_config *input = &advisor->settings->input;
    const struct stream_counts *counts = &status->input.stream.counts;
    const struct stream_clues *clues = &status->input.stream.clues;
    struct phrase *texts = advisor->hints.of_input;
    texts[HINT_TOPIC] = texts[HINT_FRAMING] = texts[HINT_NOT_FINITE] =
        texts[HINT_CENTER_FREQUENCY] = (struct phrase){""};
    texts[HINT_SAMPLE_RATE] = advise_on_rate(advisor, status);

    if (clues->stray_key[0] != '\0')
        phrase_append(&texts[HINT_TOPIC],
                      "every message begins with the key \"%s\", which is taken for samples; give "
                      "it as input.topic",
                      clues->stray_key);
    if (is_recent(&advisor->rejections, counts->rejected_messages, status->uptime_s) &&
        clues->rejection)
        phrase_append(&texts[HINT_FRAMING],
                      "a message was rejected, because %s; check input.framing and the sender",
                      clues->rejection);
    else if (input->framing == FRAMING_RAW && clues->has_tag_headers)
        phrase_append(&texts[HINT_FRAMING], "messages begin with GNU Radio's tag header, which is "
                                            "taken for samples; check input.framing");
    if (is_recent(&advisor->non_finite, counts->non_finite_samples, status->uptime_s))
        phrase_append(&texts[HINT_NOT_FINITE], "%" PRIu64 " " NOT_FINITE_HINT,
                      counts->non_finite_samples);
    if (input->center_frequency_hz.is_set &&
        differs(clues->radio_frequency_hz, input->center_frequency_hz.value, TUNING_ERROR_HZ))
        phrase_append(&texts[HINT_CENTER_FREQUENCY],
                      "the radio's rx_freq is %.12g Hz, not %.12g; check input.center_frequency",
                      clues->radio_frequency_hz.value, input->center_frequency_hz.value);
}

const struct hints *advisor_advise(struct advisor *advisor, const struct status *status,
                                   struct ring_counts counts)
{
    const struct input_status *input = &status->input;
    const bool is_held_back = advisor->settings->input.socket == INPUT_PULL && counts.is_half_full;
    rate_meter_take(&advisor->rate, counts.next_sample, counts.last_arrival_s,
                    input->state == INPUT_STREAMING && !is_held_back);
    look_if_due(advisor, status, counts);
    advise_on_stream(advisor, status);
    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].locked)
            advisor->hints.of_channel[index] = advisor->suspected.of_channel[index] =
                (struct phrase){""};
    return &advisor->hints;
}

struct hint_list hints_list(const struct status *status)
{
    const struct hints *hints = status->hints;
    struct hint_list list = {0};
    for (enum hint_cause cause = 0; hints && cause < HINT_CAUSE_COUNT; cause++)
        if (hints->of_input[cause].text[0] != '\0')
            list.hints[list.count++] =
                (struct hint){hint_cause_name(cause), NULL, hints->of_input[cause].text};
    for (size_t index = 0; hints && index < status->channel_count; index++)
        if (hints->of_channel[index].text[0] != '\0')
            list.hints[list.count++] = (struct hint){SIGNAL_HINT_NAME, status->channels[index].name,
                                                     hints->of_channel[index].text};
    return list;
}
