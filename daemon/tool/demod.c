// pcmfm demod: the daemon's pipeline, from a capture to a file.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/common/clock.h"
#include "daemon/common/log.h"
#include "daemon/pipeline/pipeline.h"
#include "daemon/tool/capture.h"
#include "daemon/tool/output_file.h"
#include "daemon/tool/verbs.h"
#include "dsp/numbers.h"

enum {
    BLOCK_SAMPLES = 1 << 15 // few system calls, and still in the L2 cache when the receiver reads
};
static const double PROGRESS_PERIOD_S = 0.2;
static const char ERASE_TO_LINE_END[] = "\033[K";

struct options {
    const char *input, *output, *report, *config, *bit_rate;
    struct capture_flags capture;
    struct text_list assignments;
};

#define AT(member) offsetof(struct options, member)

static const struct field INPUT = {"IN", AT(input), FIELD_TEXT, .required = true,
                                   .placeholder = "a capture's path"};

static const struct field FLAGS[] = {
    {"output", AT(output), FIELD_TEXT, .required = true, .letter = 'o', .placeholder = "OUT",
     .help = "where the bits go"},
    CAPTURE_FLAG_FIELDS(struct options),
    {"bit-rate", AT(bit_rate), FIELD_TEXT, .placeholder = "HZ",
     .help = "the signal's nominal bit rate"},
    {"config", AT(config), FIELD_TEXT, .letter = 'c', .placeholder = "FILE",
     .help = "take settings from here; its sockets are not opened"},
    {"set", AT(assignments), FIELD_TEXT_LIST, .placeholder = "KEY=VALUE",
     .help = "any key of 'pcmfmd --list-keys'; may be repeated"},
    {"report", AT(report), FIELD_TEXT, .placeholder = "FILE",
     .help = "write the whole capture's status there, as JSON"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm demod",
    .synopsis = "IN -o OUT [FLAG]...",
    .description = "Demodulates raw IQ samples or a WAV file. '-' is standard input or output.",
    .example = "pcmfm demod flight.iq -o flight.bits --format ci16 --sample-rate 56M --bit-rate 2M",
    .operand = &INPUT,
    .flags = FLAGS,
};

struct job {
    struct options options;
    struct settings settings;
    struct stop_signal stop;
    struct capture capture;
    struct output_file output, report;
    struct pipeline *pipeline;
    struct status status;
};

static bool check_paths(const struct options *options, struct error *error)
{
    const char *written[] = {options->output, options->report};
    for (size_t index = 0; index < COUNT_OF(written); index++)
        if (output_path_overwrites(written[index], options->input) ||
            output_path_overwrites(written[index], options->config))
            return error_set(error, "%s is also an input, and will not be overwritten",
                             written[index]);
    return !output_paths_clash(options->output, options->report) ||
           error_set(error, "--output and --report are the same file");
}

static bool read_settings(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    settings_init(&job->settings);
    return (!options->config || settings_read_file(&job->settings, options->config, error)) &&
           (!options->bit_rate ||
            settings_assign(&job->settings, KEY_SIGNAL_BIT_RATE, options->bit_rate,
                            (struct origin){.source = "--bit-rate"}, error));
}

static bool finish_settings(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    if (!capture_describe(&job->capture, &options->capture, &options->assignments, &job->settings,
                          error))
        return false;
    if (!job->settings.given[KEY_SIGNAL_BIT_RATE])
        return error_set(error, "signal.bit_rate is needed: give --bit-rate, %s",
                         field_accepted(&KEYS[KEY_SIGNAL_BIT_RATE]).text);
    return settings_finish(&job->settings, SETTINGS_FOR_FILE, error);
}

// The files come last, so that a receiver that cannot start leaves them as they were.
static bool start(struct job *job, struct error *error)
{
    const struct settings *settings = &job->settings;
    job->pipeline = pipeline_create(&settings->input, &settings->channel,
                                    output_file_sink(&job->output), error);
    return job->pipeline &&
           capture_start(&job->capture, settings->input.format, BLOCK_SAMPLES, error) &&
           output_files_open(&job->output, job->options.output, &job->report, job->options.report,
                             job->stop, error);
}

static double seconds_read(const struct job *job)
{
    return (double)job->status.input.samples / job->settings.input.sample_rate_hz;
}

static void show_progress(struct job *job)
{
    const uint64_t length = capture_length_samples(&job->capture);
    pipeline_read_status(job->pipeline, METER_RECENT, &job->status);
    struct phrase line = {""};
    if (length > 0)
        phrase_append(&line, "%3.0f %%, ",
                      100 * (double)job->status.input.samples / (double)length);
    phrase_append(&line, "%.1f s, %s", seconds_read(job),
                  job->status.channel.locked ? status_describe_link(&job->status.channel).text
                                             : "no lock");
    fprintf(stderr, "%s%s\r", line.text, ERASE_TO_LINE_END);
}

// Ends early if the output has failed, which closing it will report.
static bool push_capture(struct job *job, bool shows_progress, struct error *error)
{
    double shown_s = clock_now_s();
    while (!job->output.failure) {
        struct sample_run run;
        if (!capture_read(&job->capture, &run, error))
            return false;
        if (run.count == 0)
            break;
        if (!pipeline_push(job->pipeline, run, error))
            return false;
        job->status.input.samples += run.count;
        if (shows_progress && clock_now_s() - shown_s >= PROGRESS_PERIOD_S) {
            show_progress(job);
            shown_s = clock_now_s();
        }
    }
    return true;
}

static bool demodulate(struct job *job, struct error *error)
{
    const bool has_terminal = isatty(STDERR_FILENO);
    const double began_s = clock_now_s();
    const bool worked =
        push_capture(job, has_terminal, error) && pipeline_finish(job->pipeline, error);
    if (has_terminal)
        fputs(ERASE_TO_LINE_END, stderr);

    job->status.uptime_s = clock_now_s() - began_s;
    job->status.input.state = INPUT_STREAMING;
    pipeline_read_status(job->pipeline, METER_WHOLE_RUN, &job->status);
    return worked;
}

static bool write_report(struct job *job, struct error *error)
{
    if (!job->options.report)
        return true;
    char *json = status_to_json(&job->status);
    if (!json)
        return error_set(error, "out of memory for the report");
    output_file_write(&job->report, json, strlen(json));
    output_file_write(&job->report, "\n", 1);
    free(json);
    return true;
}

static void log_summary(const struct job *job)
{
    const struct channel_status *channel = &job->status.channel;
    struct phrase lock = {""};
    if (channel->locked_bits > 0)
        phrase_append(&lock, "%.1f %% locked, %s",
                      100 * (double)channel->locked_bits / (double)channel->bits,
                      status_describe_link(channel).text);
    else
        phrase_append(&lock, "never locked");
    log_line("%" PRIu64 " bits from %.3f s, %s; %.1f times real time on %s", channel->bits,
             seconds_read(job), lock.text, seconds_read(job) / job->status.uptime_s,
             pipeline_backend_choice(job->pipeline));
}

static enum outcome run_job(struct job *job, struct error *error)
{
    if (!capture_open(&job->capture, job->options.input, job->stop, error))
        return OUTCOME_FAILED;
    if (!finish_settings(job, error))
        return OUTCOME_REFUSED;

    bool worked = start(job, error) && demodulate(job, error) && write_report(job, error);
    worked &= output_file_close(&job->report, error);
    worked &= output_file_close(&job->output, error);
    if (!worked)
        return OUTCOME_FAILED;
    capture_warn_of_remainder(&job->capture);
    log_summary(job);
    return OUTCOME_DONE;
}

enum outcome demod_main(int argc, char **argv)
{
    struct job job = {0};
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &job.options, &outcome))
        return outcome;
    if (!check_paths(&job.options, &error) || !read_settings(&job, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    if (!stop_signal_open(&job.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    outcome = run_job(&job, &error);
    pipeline_destroy(job.pipeline);
    capture_close(&job.capture);
    return outcome == OUTCOME_DONE ? outcome : command_complain(outcome, &error);
}
