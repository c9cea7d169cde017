// pcmfm demod: the daemon's pipelines, from a capture to files.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/common/clock.h"
#include "daemon/demod/crew.h"
#include "daemon/demod/destinations.h"
#include "daemon/demod/summary.h"
#include "daemon/pipeline/status_json.h"
#include "daemon/tool/verbs.h"

enum {
    GPU_BLOCK_SAMPLES = 1 << 23, // long enough to keep the bus busy
    MAX_THREADS = 1024,
};

struct options {
    const char *input, *output, *report, *config, *bit_rate;
    int64_t threads; // 0 if not given
    struct capture_flags capture;
    struct text_list assignments;
};

#define AT(member) offsetof(struct options, member)

static const struct field INPUT = {"IN", AT(input), FIELD_TEXT, .required = true,
                                   .placeholder = "a capture's path"};

static const struct field FLAGS[] = {
    {"output", AT(output), FIELD_TEXT, .required = true, .letter = 'o', .placeholder = "OUT",
     .help = "where the bits or frames go; " CHANNEL_MARK " stands for a channel's name"},
    CAPTURE_FLAG_FIELDS(struct options),
    {"bit-rate", AT(bit_rate), FIELD_TEXT, .placeholder = "HZ",
     .help = "the signal's nominal bit rate"},
    {"config", AT(config), FIELD_TEXT, .letter = 'c', .placeholder = "FILE",
     .help = "take settings from here; its sockets are not opened"},
    {"set", AT(assignments), FIELD_TEXT_LIST, .placeholder = "KEY=VALUE",
     .help = "any key of 'pcmfmd --list-keys'; may be repeated"},
    {"report", AT(report), FIELD_TEXT, .placeholder = "FILE",
     .help = "write the whole capture's status there, as JSON"},
    {"threads", AT(threads), FIELD_INTEGER, .placeholder = "N", .min = 1, .max = MAX_THREADS,
     .help = "how many work at once; one a channel at least [the cores]"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm demod",
    .synopsis = "IN -o OUT [FLAG]...",
    .description = "Demodulates a capture: SigMF, WAV or raw IQ samples.\n"
                   "'-' is standard input or output.",
    .example = "pcmfm demod flight.iq -o flight.bits --format ci16 --sample-rate 56M --bit-rate 2M",
    .operand = &INPUT,
    .flags = FLAGS,
};

struct job {
    struct options options;
    struct settings settings;
    struct stop_signal stop;
    struct capture capture;
    struct destinations destinations;
    struct timeline *timeline;
    struct pipeline_set set;
    struct diagnosis diagnosis;
    bool has_terminal;
    struct status status;
};

static bool name_destinations(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    return destinations_name(&job->destinations, &job->settings, options->output, options->report,
                             error) &&
           destinations_spare(&job->destinations, options->config, error);
}

static bool spare_capture(const struct job *job, struct error *error)
{
    const struct capture_files *files = &job->capture.files;
    return destinations_spare(&job->destinations, files->data_path, error) &&
           destinations_spare(&job->destinations, files->meta_path, error);
}

static bool read_settings(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    settings_init(&job->settings);
    return (!options->config || settings_read_file(&job->settings, options->config, error)) &&
           (!options->bit_rate ||
            settings_assign(&job->settings, &job->settings.top, KEY_SIGNAL_BIT_RATE,
                            options->bit_rate, (struct origin){.source = "--bit-rate"}, error));
}

static bool finish_settings(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    if (!capture_describe(&job->capture, &options->capture, &options->assignments, &job->settings,
                          error))
        return false;
    const struct channel_config *first = &job->settings.channels[0];
    if (!first->is_listed && !job->settings.top.mentions[KEY_SIGNAL_BIT_RATE].given)
        return error_set(error, "signal.bit_rate is needed: give --bit-rate (%s)",
                         field_accepted(&KEYS[KEY_SIGNAL_BIT_RATE]).text);
    return settings_finish(&job->settings, SETTINGS_FOR_FILE, error);
}

// The files come last, so that a GPU that cannot be used leaves them as they were.
static bool start(struct job *job, struct error *error)
{
    job->timeline = capture_create_timeline(&job->capture, &job->settings.input, error);
    const struct output_plan outputs = {job->timeline, destinations_sink, &job->destinations};
    return job->timeline && diagnosis_open(&job->diagnosis, &job->settings, error) &&
           pipeline_set_open(&job->set, &job->settings, &outputs, GPU_BLOCK_SAMPLES, error) &&
           destinations_open(&job->destinations, job->stop, error);
}

static void show_progress(void *context, const struct status *status)
{
    const struct job *job = context;
    if (job->has_terminal)
        summary_show_progress(status, job->settings.input.sample_rate_hz,
                              capture_length_samples(&job->capture));
}

static bool demodulate(struct job *job, struct error *error)
{
    const size_t threads = job->options.threads ? (size_t)job->options.threads : crew_count_cores();
    job->has_terminal = isatty(STDERR_FILENO);
    const double began_s = clock_now_s();
    const bool worked = crew_run(&job->set, &job->capture, &job->diagnosis, threads,
                                 (struct progress_sink){show_progress, job}, &job->status, error);
    job->status.uptime_s = clock_now_s() - began_s;
    destinations_read_status(&job->destinations, &job->settings, &job->status);
    if (job->has_terminal)
        summary_erase_progress();
    return worked && diagnosis_conclude(&job->diagnosis, &job->capture, &job->status, error);
}

static bool write_report(struct job *job, struct error *error)
{
    if (!job->options.report)
        return true;
    char *json = status_to_json(&job->status);
    if (!json)
        return error_set(error, "out of memory for the report");
    struct output_file *report = destinations_report(&job->destinations);
    output_file_write(report, json, strlen(json));
    output_file_write(report, "\n", 1);
    free(json);
    return true;
}

static enum outcome run_job(struct job *job, struct error *error)
{
    if (!capture_open(&job->capture, job->options.input, job->stop, error))
        return OUTCOME_FAILED;
    if (!spare_capture(job, error) || !finish_settings(job, error))
        return OUTCOME_REFUSED;

    bool worked = start(job, error) && demodulate(job, error) && write_report(job, error);
    worked &= destinations_close(&job->destinations, error);
    if (!worked)
        return OUTCOME_FAILED;
    capture_warn_of_remainder(&job->capture);
    summary_log(&job->status, job->settings.input.sample_rate_hz, &job->set);
    summary_log_hints(&job->status);
    return OUTCOME_DONE;
}

enum outcome demod_main(int argc, char **argv)
{
    struct job job = {0};
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &job.options, &outcome))
        return outcome;
    if (!read_settings(&job, &error) || !name_destinations(&job, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    if (!stop_signal_open(&job.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    outcome = run_job(&job, &error);
    pipeline_set_close(&job.set);
    diagnosis_close(&job.diagnosis);
    timeline_destroy(job.timeline);
    capture_close(&job.capture);
    return outcome == OUTCOME_DONE ? outcome : command_complain(outcome, &error);
}
