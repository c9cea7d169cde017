// `pcmfm scan` finds the signals in a capture or a live stream, and prints a configuration that
// would receive them. This file takes a few excerpts from the source; the search in them is in
// dsp/scan/.
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/config/describe.h"
#include "daemon/pcmfm/scan/results.h"
#include "daemon/pcmfm/verbs.h"
#include "dsp/scan/scanner.h"

enum {
    EXCERPT_SAMPLES = 1 << 24, // four frames of the longest kind, at 250 samples a bit
    MOST_EXCERPTS = 4,         // which bounds the time that a scan takes
    BLOCK_SAMPLES = 1 << 16,   // of one read from a pipe; at least as much as a pipe holds
};
// A slow radio would take hours to fill an excerpt. In this time, 1 kb/s gives enough bits.
static const double LONGEST_EXCERPT_S = 4;
// A live source that is silent for this long has ended, or was never there.
static const double LONGEST_SILENCE_S = 5;

struct options {
    const char *operand;
    struct input_flags input;
    bool prints_json;
};

#define AT(member) offsetof(struct options, member)

static const struct field INPUT = {"IN", AT(operand), FIELD_TEXT, .required = true,
                                   .placeholder = "a capture's path, or an endpoint"};

static const struct field FLAGS[] = {
    INPUT_FLAG_FIELDS(struct options),
    SET_FLAG_FIELD(struct options),
    {"json", AT(prints_json), FIELD_SWITCH, .help = "print only the list, as JSON"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm scan",
    .synopsis = "IN [FLAG]...",
    .description =
        "Finds the PCM/FM signals in IN, and prints a configuration that would receive\n"
        "them, with their figures, codes and frames in its comments. IN is a file, '-' for\n"
        "standard input, or a sender's " ENDPOINT_FORMS ".",
    .example = "pcmfm scan flight.iq --format ci16 --sample-rate 56M > flight.conf",
    .operand = &INPUT,
    .flags = FLAGS,
};

struct job {
    struct options options;
    struct settings settings;
    struct stop_signal stop;
    struct source *source;
    struct listing listing;

    uint64_t end_sample;       // a capture's first retuning, since a scan knows only one centre
    uint64_t examined_samples; // where excerpts overlap, each counts once
    bool has_ended;            // no further excerpt is wanted, or there is none
    uint8_t *excerpt;
    size_t excerpt_samples;
};

// Until the scan has named the channels, --set cannot reach into them.
static enum outcome open_input(struct job *job, struct error *error)
{
    const struct text_list *all = &job->options.input.assignments;
    struct input_flags flags = job->options.input;
    flags.assignments.count = 0;
    for (size_t index = 0; index < all->count; index++)
        if (!text_skip_prefix(&(const char *){all->items[index]}, "channels."))
            flags.assignments.items[flags.assignments.count++] = all->items[index];
    settings_init(&job->settings);
    if (strstr(job->options.operand, "://"))
        flags.endpoint = job->options.operand;
    else
        flags.path = job->options.operand;
    return describe_and_open(&flags, &job->settings, job->stop, &job->source, error);
}

// The excerpts of a file are spread evenly over it. In a short one, they overlap.
static bool read_from_file(struct job *job, size_t number, struct error *error)
{
    struct source *source = job->source;
    const uint64_t length = fewer(source->length_samples, job->end_sample);
    const uint64_t parts = fewer((length + EXCERPT_SAMPLES - 1) / EXCERPT_SAMPLES, MOST_EXCERPTS);
    const uint64_t first = parts > 1 ? (length - EXCERPT_SAMPLES) * number / (parts - 1) : 0;
    job->has_ended = number + 1 == parts;
    job->excerpt_samples = fewer(EXCERPT_SAMPLES, job->end_sample);
    const bool worked =
        source->kind->read_at(source, first, job->excerpt, &job->excerpt_samples, error);
    job->examined_samples = fewer(job->examined_samples + job->excerpt_samples, length);
    return worked;
}

// The excerpt of a stream is its next samples. `is_slow` says that the time ran out first.
static bool read_from_stream(struct job *job, bool *is_slow, struct error *error)
{
    struct source *source = job->source;
    const size_t sample_bytes = iq_sample_bytes(job->settings.input.format);
    double first_s = 0, latest_s = clock_now_s(); // when this excerpt's samples came
    job->excerpt_samples = 0;
    while (job->excerpt_samples + BLOCK_SAMPLES <= EXCERPT_SAMPLES && !*is_slow &&
           !job->has_ended) {
        struct source_block block;
        const enum source_result result = source->kind->read(source, SOURCE_WAIT, &block, error);
        if (result == SOURCE_FAILED)
            return false;
        if (result == SOURCE_BLOCK && block.run.count > 0) {
            latest_s = clock_now_s();
            first_s = job->excerpt_samples == 0 ? latest_s : first_s;
            *is_slow = latest_s - first_s > LONGEST_EXCERPT_S;
            const size_t count = fewer(block.run.count, EXCERPT_SAMPLES - job->excerpt_samples);
            memcpy(job->excerpt + job->excerpt_samples * sample_bytes, block.run.samples,
                   count * sample_bytes);
            job->excerpt_samples += count;
            job->examined_samples += count;
        }
        const bool is_silent =
            source_is_live(source) && clock_now_s() - latest_s > LONGEST_SILENCE_S;
        if (is_silent && job->examined_samples == 0)
            return error_set(error,
                             "no samples came from %s within %g s; check the sender, or --set "
                             "input.socket, input.bind and input.topic",
                             source->name, LONGEST_SILENCE_S);
        job->has_ended = result == SOURCE_END || is_silent || stop_signal_wait(job->stop, 0) ||
                         job->examined_samples >= job->end_sample;
    }
    return true;
}

static bool scan_excerpts(struct job *job, struct scanner *scanner, struct error *error)
{
    for (size_t number = 0; number < MOST_EXCERPTS && !job->has_ended; number++) {
        bool is_slow = false;
        if (!(job->source->length_samples > 0 ? read_from_file(job, number, error)
                                              : read_from_stream(job, &is_slow, error)))
            return false;
        if (job->excerpt_samples == 0) // at the end, or after a signal to stop
            break;
        if (!scanner_take(scanner, job->excerpt, job->excerpt_samples, error))
            return false;
        job->listing.findings = scanner_findings(scanner);
        // A slow stream is given no more time once it has shown a signal.
        job->has_ended |= is_slow && job->listing.findings.signal_count > 0;
    }
    job->listing.examined_s = (double)job->examined_samples / job->settings.input.sample_rate_hz;
    return true;
}

static bool find_signals(struct job *job, struct error *error)
{
    const struct input_config *input = &job->settings.input;
    const struct scanner_settings settings = {
        .format = input->format,
        .swap_iq = input->swap_iq,
        .sample_rate_hz = input->sample_rate_hz,
        .least_bit_rate_hz =
            fmax(MIN_BIT_RATE_HZ, input->sample_rate_hz / RECEIVER_MAX_SAMPLES_PER_BIT),
        .most_bit_rate_hz = MAX_BIT_RATE_HZ,
        .simd = simd_level_of(&job->settings.top),
    };
    job->end_sample = source_first_retuning(job->source);
    if (job->end_sample != UINT64_MAX)
        log_line("taking %s up to its retuning; --start picks what follows", job->source->name);
    job->excerpt = malloc(EXCERPT_SAMPLES * iq_sample_bytes(input->format));
    if (!job->excerpt)
        return error_set(error, "out of memory for the samples");
    struct scanner *scanner = scanner_create(&settings, error);
    const bool worked = scanner &&
                        job->source->kind->start(job->source, input, BLOCK_SAMPLES, error) &&
                        scan_excerpts(job, scanner, error);
    scanner_destroy(scanner);
    free(job->excerpt);
    return worked;
}

static bool report_no_signal(const struct job *job, struct error *error)
{
    const struct listing *listing = &job->listing;
    for (size_t index = 0; index < listing->findings.other_count; index++)
        log_line("an emission at %s",
                 listing_describe_other(listing, listing->findings.others[index]).text);
    if (job->examined_samples < SURVEY_FEWEST_SAMPLES)
        return error_set(error,
                         "no PCM/FM signal found: %s is too short; expected %d samples or more",
                         job->source->name, SURVEY_FEWEST_SAMPLES);
    return error_set(error, "no PCM/FM signal found in %.3g s of %s", listing->examined_s,
                     job->source->name);
}

// The daemon's samples will not begin when the capture's did, unless --set says so again.
static bool propose(struct job *job, struct error *error)
{
    struct settings *settings = &job->settings;
    settings->input.start_time.is_set = false;
    settings->top.origins[KEY_INPUT_START_TIME].given = false;
    const enum iq_format format = settings->input.format;
    if (!proposal_make(settings, &job->listing.findings, error) ||
        !settings_override(settings, &job->options.input.assignments, error))
        return false;
    settings->input.format = format; // as the samples are read, and so as replay sends them
    return settings_validate(settings, SETTINGS_FOR_DAEMON, error);
}

static enum outcome run_job(struct job *job, struct error *error)
{
    const enum outcome opened = open_input(job, error);
    if (opened != OUTCOME_DONE)
        return opened;
    job->listing.settings = &job->settings;
    if (!find_signals(job, error))
        return OUTCOME_FAILED;
    const bool has_signals = job->listing.findings.signal_count > 0;
    if (has_signals && !propose(job, error))
        return OUTCOME_REFUSED;

    if (job->options.prints_json) {
        if (!listing_print_json(&job->listing, stdout, error))
            return OUTCOME_FAILED;
    } else if (has_signals) {
        listing_print_comments(&job->listing, stdout);
        settings_print_given(&job->settings, stdout);
    }
    return has_signals || report_no_signal(job, error) ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome scan_main(int argc, char **argv)
{
    struct job job = {0};
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &job.options, &outcome))
        return outcome;
    if (!stop_signal_open(&job.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    outcome = run_job(&job, &error);
    source_close(job.source);
    return outcome == OUTCOME_DONE ? command_finish_printing() : command_complain(outcome, &error);
}
