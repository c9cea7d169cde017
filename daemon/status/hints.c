// Keeps the daemon's hints up to date. Those about the stream come from the status and from the
// rate at which samples arrive. The others come from the excerpt analyser, about twice a second.
//
// The times here were chosen by judgement: a hint should come within a few seconds, and a passing
// disturbance should give none.
#include "daemon/status/hints.h"

#include <inttypes.h>

#include "daemon/base/clock.h"
#include "daemon/config/compare.h"
#include "daemon/status/excerpt_analyser.h"
#include "dsp/base/memory.h"

static const double ANALYSIS_PERIOD_S = 0.5;
// A rejected message, or a sample that was not finite, keeps its hint up for this long. So does
// a signal that comes in bursts.
static const double HOLD_S = 10;
// The receiver tolerates a rate that is 1 % off, and the host's clock gives it to about as much
// again.
static const double MEASURED_RATE_ERROR = 0.02;
// The radio's own figure is exact, so this only allows for a rate that was rounded in the settings.
static const double TAGGED_RATE_ERROR = 1e-4;
static const double TUNING_ERROR_HZ = 1e3; // a synthesizer's steps are finer

// The arrival rate is measured over one interval after another, and counts once two in a row agree.
// A delay in the network slows one interval and speeds up the next, so that those two disagree.
static const double RATE_INTERVAL_S = 1.5;
static const double RATE_AGREEMENT = 0.02;
// A later interval must be this far off to withdraw the rate, since a sender that drops messages is
// never steady for long.
static const double RATE_DISAGREEMENT = 0.1;

enum {
    // A channel gets no hint before it has put out this many bits, so that it has had time to lock.
    // The receiver's look-ahead is up to 4,000 bits, or 7,000 with the equalizer.
    ACQUIRING_BITS = 8192,
    CONFIRMING_ANALYSES = 2, // see `confirm`
};

// A count of faults, and until when its last rise keeps their hint up.
struct recency {
    uint64_t count;
    double until_s;
};

// When a channel's signal was last seen without lock.
struct sighting {
    double until_s; // it counts until then
    uint64_t locked_bits;
    bool is_bursty; // the excerpt before it had none, and yet an earlier one still counted
};

struct hint_tracker {
    size_t input;
    struct settings *settings; // these two are the view of that input
    struct status status;
    struct excerpt_analyser *analyser; // NULL for bits, which have no excerpt
    uint8_t *excerpt;
    size_t sample_bytes, excerpt_samples;
    // The ingest thread owns the excerpt until it is full. The main thread hands it back by setting
    // this to 0.
    _Atomic size_t copied_samples;
    bool is_analysed;
    int idle_analyses; // of this excerpt, made while no sample waited in the ring
    double next_analysis_s;

    struct rate_meter rate;
    struct recency rejections, non_finite;
    struct sighting sightings[MAX_CHANNELS];
    struct hints suspected;    // by the latest analysis alone
    struct hints hints, shown; // the latter with the channels at their places in the whole
};

const char *const HINT_CAUSE_NAMES[] = {
    [HINT_TOPIC] = "topic",           [HINT_FRAMING] = "framing",
    [HINT_FORMAT] = "format",         [HINT_SAMPLE_RATE] = "sample_rate",
    [HINT_NOT_FINITE] = "not_finite", [HINT_SILENCE] = "silence",
    [HINT_CLIPPING] = "clipping",     [HINT_CENTER_FREQUENCY] = "center_frequency",
};

struct hint_tracker *hint_tracker_create(const struct settings *settings, size_t input,
                                         struct error *error)
{
    struct hint_tracker *tracker = allocate_aligned(sizeof *tracker, error);
    if (!tracker)
        return NULL;
    tracker->input = input;
    // Unlike allocate_aligned, calloc leaves the unused channels untouched.
    if (!(tracker->settings = calloc(1, sizeof *tracker->settings))) {
        error_set(error, "out of memory for the hints");
        free(tracker);
        return NULL;
    }
    settings_view_input(settings, input, tracker->settings);
    settings = tracker->settings;
    if (format_is_of_bits(settings->input.format))
        return tracker;
    tracker->sample_bytes = iq_sample_bytes(settings->input.format);
    tracker->excerpt_samples = excerpt_analyser_samples(settings);
    if ((tracker->excerpt =
             allocate_aligned(tracker->excerpt_samples * tracker->sample_bytes, error)) &&
        (tracker->analyser = excerpt_analyser_create(settings, ANALYSE_UNLOCKED_CHANNELS, error)))
        return tracker;
    hint_tracker_destroy(tracker);
    return NULL;
}

void hint_tracker_destroy(struct hint_tracker *tracker)
{
    if (!tracker)
        return;
    excerpt_analyser_destroy(tracker->analyser);
    free(tracker->excerpt);
    free(tracker->settings);
    free(tracker);
}

void hint_tracker_take_over(struct hint_tracker *tracker, const struct hint_tracker *earlier)
{
    const struct settings *settings = tracker->settings;
    tracker->rejections.count = earlier->rejections.count;
    tracker->non_finite.count = earlier->non_finite.count;
    if (inputs_read_alike(&settings->input, &earlier->settings->input)) {
        tracker->rate = earlier->rate;
        tracker->rejections = earlier->rejections;
        tracker->non_finite = earlier->non_finite;
        for (enum hint_cause cause = 0; cause < HINT_CAUSE_COUNT; cause++)
            tracker->hints.of_input[cause] = tracker->suspected.of_input[cause] =
                earlier->hints.of_input[cause];
    }
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *same =
            settings_find_same_channel(earlier->settings, settings, &settings->channels[index]);
        if (same)
            tracker->hints.of_channel[index] = tracker->suspected.of_channel[index] =
                earlier->hints.of_channel[same - earlier->settings->channels];
    }
}

void hint_tracker_offer(struct hint_tracker *tracker, struct sample_run run)
{
    const size_t copied = tracker->copied_samples;
    const size_t count = fewer(run.count, tracker->excerpt_samples - copied);
    if (count == 0)
        return;
    memcpy(tracker->excerpt + copied * tracker->sample_bytes, run.samples,
           count * tracker->sample_bytes);
    tracker->copied_samples = copied + count;
}

struct excerpt hint_tracker_excerpt(const struct hint_tracker *tracker)
{
    const struct input_config *input = &tracker->settings->input;
    const bool is_full = tracker->copied_samples == tracker->excerpt_samples;
    return (struct excerpt){tracker->excerpt, is_full ? tracker->excerpt_samples : 0, input->format,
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

// Packets are seldom in two excerpts in a row. Two sightings within HOLD_S then give the hint, and
// it stays for as long after the last, unless the channel has had lock in the meantime.
static void confirm_signal(struct hint_tracker *tracker, const struct status *status, size_t index,
                           const struct phrase *seen)
{
    struct sighting *latest = &tracker->sightings[index];
    struct phrase *hint = &tracker->hints.of_channel[index];
    struct phrase *suspected = &tracker->suspected.of_channel[index];
    const uint64_t locked_bits = status->channels[index].locked_bits;
    const bool counts = status->uptime_s < latest->until_s && locked_bits == latest->locked_bits;
    latest->is_bursty = counts && (latest->is_bursty || (seen->text[0] && !suspected->text[0]));
    if (seen->text[0])
        *latest = (struct sighting){status->uptime_s + HOLD_S, locked_bits, latest->is_bursty};
    if (!latest->is_bursty)
        confirm(hint, suspected, seen);
    else if (seen->text[0])
        *hint = *suspected = *seen;
}

static void analyse(struct hint_tracker *tracker, const struct status *status)
{
    static const enum hint_cause causes[] = {HINT_FORMAT, HINT_SILENCE, HINT_CLIPPING};
    struct hints seen, *hints = &tracker->hints, *suspected = &tracker->suspected;
    excerpt_analyser_run(tracker->analyser, hint_tracker_excerpt(tracker), status, &seen);
    for (const enum hint_cause *cause = causes; cause < causes + COUNT_OF(causes); cause++)
        confirm(&hints->of_input[*cause], &suspected->of_input[*cause], &seen.of_input[*cause]);
    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].bits >= ACQUIRING_BITS)
            confirm_signal(tracker, status, index, &seen.of_channel[index]);
}

// While samples arrive, each excerpt is analysed once and then replaced. When they have stopped,
// the last excerpt is analysed again, until it has been confirmed with the receivers caught up.
static void analyse_if_due(struct hint_tracker *tracker, const struct status *status,
                           struct ring_counts counts)
{
    if (!tracker->analyser || tracker->copied_samples < tracker->excerpt_samples ||
        status->uptime_s < tracker->next_analysis_s)
        return;
    if (tracker->is_analysed && clock_now_s() - counts.last_arrival_s < ANALYSIS_PERIOD_S / 2) {
        tracker->is_analysed = false;
        tracker->idle_analyses = 0;
        tracker->copied_samples = 0;
    } else if (tracker->idle_analyses < CONFIRMING_ANALYSES) {
        analyse(tracker, status);
        tracker->is_analysed = true;
        tracker->idle_analyses += counts.waiting_samples == 0;
        tracker->next_analysis_s = status->uptime_s + ANALYSIS_PERIOD_S;
    }
}

static bool is_near(struct optional_number rate_hz, double other_hz, double share)
{
    return rate_hz.is_set && fabs(other_hz / rate_hz.value - 1) <= share;
}

void rate_meter_take(struct rate_meter *meter, uint64_t next_sample, double arrival_s,
                     bool is_sender_free)
{
    if (!is_sender_free || !meter->is_running) {
        *meter = (struct rate_meter){is_sender_free, next_sample, arrival_s, {0}, {0}};
        return;
    }
    if (arrival_s - meter->first_s < RATE_INTERVAL_S || next_sample == meter->first_sample)
        return;
    const double rate_hz =
        (double)(next_sample - meter->first_sample) / (arrival_s - meter->first_s);
    if (is_near(meter->latest_hz, rate_hz, RATE_AGREEMENT))
        meter->steady_hz = (struct optional_number){true, (meter->latest_hz.value + rate_hz) / 2};
    else if (!is_near(meter->steady_hz, rate_hz, RATE_DISAGREEMENT))
        meter->steady_hz.is_set = false;
    meter->latest_hz = (struct optional_number){true, rate_hz};
    meter->first_sample = next_sample;
    meter->first_s = arrival_s;
}

static bool is_recent(struct recency *recency, uint64_t count, double now_s)
{
    if (count != recency->count)
        *recency = (struct recency){count, now_s + HOLD_S};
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

static struct phrase hint_on_rate(const struct hint_tracker *tracker, const struct status *status)
{
    const double set_hz = tracker->settings->input.sample_rate_hz;
    const struct optional_number tagged_hz = status->input.stream.clues.radio_rate_hz;
    const struct optional_number measured_hz = tracker->rate.steady_hz;
    // The radio's rate may be from before a resampler, if the set rate is seen to be right.
    const bool is_resampled = differs(tagged_hz, set_hz, UNRESAMPLED_RATE_ERROR * set_hz) &&
                              (measured_hz.is_set || is_any_locked(status));
    if (differs(measured_hz, set_hz, MEASURED_RATE_ERROR * set_hz)) {
        if (format_is_of_bits(tracker->settings->input.format))
            return phrase_format("bits arrive at about %.3g bit/s, not %.12g; check "
                                 "signal.bit_rate and input.format",
                                 measured_hz.value, set_hz);
        const double step_hz = pow(10, floor(log10(measured_hz.value)) - 2); // three digits
        return phrase_format(
            "samples arrive at about %.0f Hz, not %.12g; check input.sample_rate and "
            "input.format%s",
            round(measured_hz.value / step_hz) * step_hz, set_hz,
            measured_hz.value < set_hz ? ", and whether the sender drops samples" : "");
    }
    if (is_resampled || !differs(tagged_hz, set_hz, TAGGED_RATE_ERROR * set_hz))
        return (struct phrase){""};
    return phrase_format("the radio's rx_rate is %.12g Hz, not %.12g; unless the sender resamples, "
                         "check input.sample_rate",
                         tagged_hz.value, set_hz);
}

static void hint_on_stream(struct hint_tracker *tracker, const struct status *status)
{
    const struct input_config *input = &tracker->settings->input;
    const struct stream_counts *counts = &status->input.stream.counts;
    const struct stream_clues *clues = &status->input.stream.clues;
    struct phrase *texts = tracker->hints.of_input;
    texts[HINT_TOPIC] = texts[HINT_FRAMING] = texts[HINT_NOT_FINITE] =
        texts[HINT_CENTER_FREQUENCY] = (struct phrase){""};
    texts[HINT_SAMPLE_RATE] = hint_on_rate(tracker, status);

    if (clues->stray_key[0] != '\0')
        phrase_append(&texts[HINT_TOPIC],
                      "every message begins with the key \"%s\", which is taken for samples; give "
                      "it as input.topic",
                      clues->stray_key);
    if (is_recent(&tracker->rejections, counts->rejected_messages, status->uptime_s) &&
        clues->rejection)
        phrase_append(&texts[HINT_FRAMING],
                      "a message was rejected, because %s; check input.%s and the sender",
                      clues->rejection, format_is_of_bits(input->format) ? "format" : "framing");
    else if (input->framing == FRAMING_RAW && clues->has_tag_headers)
        phrase_append(&texts[HINT_FRAMING], "messages begin with GNU Radio's tag header, which is "
                                            "taken for samples; check input.framing");
    if (is_recent(&tracker->non_finite, counts->non_finite_samples, status->uptime_s))
        phrase_append(&texts[HINT_NOT_FINITE], "%" PRIu64 " " NOT_FINITE_HINT,
                      counts->non_finite_samples);
    if (input->center_frequency_hz.is_set &&
        differs(clues->radio_frequency_hz, input->center_frequency_hz.value, TUNING_ERROR_HZ))
        phrase_append(&texts[HINT_CENTER_FREQUENCY],
                      "the radio's rx_freq is %.12g Hz, not %.12g; check input.center_frequency",
                      clues->radio_frequency_hz.value, input->center_frequency_hz.value);
}

const struct hints *hint_tracker_update(struct hint_tracker *tracker, const struct status *whole,
                                        struct ring_counts counts)
{
    const struct status *status = &tracker->status;
    status_view_input(whole, tracker->input, &tracker->status);
    const struct input_status *input = &status->input;
    const bool is_held_back = tracker->settings->input.socket == INPUT_PULL && counts.is_half_full;
    rate_meter_take(&tracker->rate, counts.next_sample, counts.last_arrival_s,
                    input->state == INPUT_STREAMING && !is_held_back);
    analyse_if_due(tracker, status, counts);
    hint_on_stream(tracker, status);
    for (size_t index = 0; index < status->channel_count; index++)
        if (status->channels[index].locked)
            tracker->hints.of_channel[index] = tracker->suspected.of_channel[index] =
                (struct phrase){""};
    tracker->shown = tracker->hints;
    hints_leave_view(&tracker->shown, whole, tracker->input);
    return &tracker->shown;
}

void hints_leave_view(struct hints *hints, const struct status *status, size_t input)
{
    size_t place = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        place += status_takes_input(&status->channels[index], input);
    for (size_t index = status->channel_count; index-- > 0;)
        hints->of_channel[index] = status_takes_input(&status->channels[index], input)
                                       ? hints->of_channel[--place]
                                       : (struct phrase){""};
}

// The first input that has a hint on the channel, or the count of inputs.
static size_t input_with_hint(const struct status *status, size_t position)
{
    size_t input = 0;
    while (input < status->input_count &&
           !(status->hints_of_input[input] &&
             status->hints_of_input[input]->of_channel[position].text[0]))
        input++;
    return input;
}

const char *hints_on_channel(const struct status *status, size_t position)
{
    const size_t input = input_with_hint(status, position);
    return input < status->input_count ? status->hints_of_input[input]->of_channel[position].text
                                       : "";
}

static void list_for_channel(const struct status *status, size_t position, struct hint_list *list)
{
    const struct channel_status *channel = &status->channels[position];
    const size_t input = input_with_hint(status, position);
    if (input < status->input_count)
        list->hints[list->count++] =
            (struct hint){SIGNAL_HINT_NAME, channel->name, status->inputs[input].name,
                          hints_on_channel(status, position)};
    for (size_t slot = 0; slot < channel->diversity.count; slot++)
        if (channel->diversity.branches[slot].role == ROLE_DIFFERENT_DATA)
            list->hints[list->count++] = (struct hint){
                DIFFERENT_DATA_HINT_NAME, channel->name, channel->diversity.branches[slot].name,
                "it carries different data, and is left out; check which signal it is tuned to and "
                "whether that is mirrored, or raise diversity.max_delay_bits"};
}

struct hint_list hints_list(const struct status *status)
{
    struct hint_list list = {0};
    for (size_t input = 0; input < status->input_count; input++) {
        const struct hints *hints = status->hints_of_input[input];
        for (enum hint_cause cause = 0; hints && cause < HINT_CAUSE_COUNT; cause++)
            if (hints->of_input[cause].text[0] != '\0')
                list.hints[list.count++] =
                    (struct hint){HINT_CAUSE_NAMES[cause], NULL, status->inputs[input].name,
                                  hints->of_input[cause].text};
    }
    for (size_t position = 0; position < status->channel_count; position++)
        list_for_channel(status, position, &list);
    return list;
}
