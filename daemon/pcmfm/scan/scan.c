// `pcmfm scan` finds the signals in a capture or a live stream, and prints a configuration that
// would receive them. The search itself is in dsp/scan/.
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/config/describe.h"
#include "daemon/pcmfm/scan/excerpts.h"
#include "daemon/pcmfm/scan/results.h"
#include "daemon/pcmfm/verbs.h"
#include "dsp/scan/scanner.h"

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

// A slow stream is given no more time once it has shown a signal.
static bool scan_excerpts(struct job *job, struct scanner *scanner, struct error *error)
{
    const struct input_config *input = &job->settings.input;
    struct listing *listing = &job->listing;
    struct excerpts excerpts;
    bool worked = excerpts_open(&excerpts, job->source, input, job->stop, error);
    while (worked && !(excerpts.is_slow && listing->findings.signal_count > 0) &&
           (worked = excerpts_next(&excerpts, error)) && excerpts.count > 0) {
        worked = scanner_take(scanner, excerpts.samples, excerpts.count, error);
        listing->findings = scanner_findings(scanner);
    }
    listing->examined_s = (double)excerpts.total_samples / input->sample_rate_hz;
    excerpts_close(&excerpts);
    return worked;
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
    struct scanner *scanner = scanner_create(&settings, error);
    const bool worked = scanner && scan_excerpts(job, scanner, error);
    scanner_destroy(scanner);
    return worked;
}

static bool report_no_signal(const struct job *job, struct error *error)
{
    const struct listing *listing = &job->listing;
    for (size_t index = 0; index < listing->findings.other_count; index++)
        log_line("an emission at %s",
                 listing_describe_other(listing, listing->findings.others[index]).text);
    if (listing->examined_s * job->settings.input.sample_rate_hz < SURVEY_FEWEST_SAMPLES)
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
    settings->top.mentions[KEY_INPUT_START_TIME].given = false;
    const enum iq_format format = settings->input.format;
    if (!proposal_make(settings, &job->listing.findings, error) ||
        !settings_override(settings, &job->options.input.assignments, error))
        return false;
    settings->input.format = format; // as the samples are read, and so as replay sends them
    return settings_finish(settings, SETTINGS_FOR_DAEMON, error);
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
