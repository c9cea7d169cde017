// `pcmfm demod` runs the daemon's pipelines on a capture, and writes their outputs to files.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/thread.h"
#include "daemon/config/describe.h"
#include "daemon/pcmfm/demod/auto_rate.h"
#include "daemon/pcmfm/demod/backend_choice.h"
#include "daemon/pcmfm/demod/destinations.h"
#include "daemon/pcmfm/demod/summary.h"
#include "daemon/pcmfm/demod/worker.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/status/status_table.h"
#include "dsp/base/numbers.h"

enum {
    GPU_BLOCK_SAMPLES = 1 << 23,    // long enough to keep the bus busy
    STREAM_BLOCK_SAMPLES = 1 << 15, // at least as much as a pipe holds
    MAX_THREADS = 1024,
};

struct options {
    const char *output, *report, *config, *bit_rate;
    bool is_forced;
    int64_t threads; // 0 if not given
    struct input_flags input;
};

#define AT(member) offsetof(struct options, member)

static const struct field INPUT = {"IN", AT(input.path), FIELD_TEXT, .required = true,
                                   .placeholder = "a capture's path"};

static const struct field FLAGS[] = {
    {"output", AT(output), FIELD_TEXT, .required = true, .letter = 'o', .placeholder = "OUT",
     .help = "where the bits or frames go; may hold " CHANNEL_MARK " and " UTC_MARK},
    FORCE_FLAG_FIELD(struct options, is_forced),
    INPUT_FLAG_FIELDS(struct options),
    {"bit-rate", AT(bit_rate), FIELD_TEXT, .placeholder = "HZ",
     .help = "the signal's nominal bit rate [found as by pcmfm scan]"},
    {"config", AT(config), FIELD_TEXT, .letter = 'c', .placeholder = "FILE",
     .help = "take settings from here; its sockets are not opened"},
    SET_FLAG_FIELD(struct options),
    {"report", AT(report), FIELD_TEXT, .placeholder = "FILE",
     .help = "write the whole capture's status there, as JSON"},
    {"threads", AT(threads), FIELD_INTEGER, .placeholder = "N", .min = 1, .max = MAX_THREADS,
     .help = "how many work at once; one a channel at least [the cores]"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm demod",
    .synopsis = "IN -o OUT [FLAG]...",
    .description =
        "Demodulates a capture: SigMF, WAV, ZIQ, SDRangel's, Midas BLUE, a File\n"
        "Meta Sink's, raw IQ samples, or an FM discriminator's audio as WAV, FLAC or Ogg.\n"
        "'-' is standard input or output.",
    .example = "pcmfm demod flight.iq -o flight.bits --format ci16 --sample-rate 56M --bit-rate 2M",
    .operand = &INPUT,
    .flags = FLAGS,
};

struct job {
    struct options options;
    struct settings settings;
    struct stop_signal stop;
    struct source *source;
    struct destinations *destinations;
    struct timeline *timeline;
    struct pipeline_set set;
    struct diagnosis diagnosis;
    struct status status;
};

static bool read_settings(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    settings_init(&job->settings);
    if (output_paths_clash(options->output, options->report))
        return error_set(error, "--output and --report are the same file");
    return (!options->config || settings_read_file(&job->settings, options->config, error)) &&
           (!options->bit_rate ||
            settings_assign(&job->settings, &job->settings.top, KEY_SIGNAL_BIT_RATE,
                            options->bit_rate, (struct origin){.source = "--bit-rate"}, error));
}

static bool plan_outputs(struct job *job, struct error *error)
{
    const struct options *options = &job->options;
    const char *inputs[] = {job->source->paths[0], job->source->paths[1], options->config};
    job->destinations =
        destinations_create(options->output, options->report, &job->settings, job->timeline, error);
    return job->destinations &&
           output_files_check(job->destinations->files, job->destinations->count, inputs,
                              COUNT_OF(inputs), options->is_forced, error);
}

static size_t count_threads(const struct job *job)
{
    return job->options.threads ? (size_t)job->options.threads : count_cores();
}

static size_t count_busy_cores(const struct job *job)
{
    return fewer(count_threads(job), count_cores());
}

// A build without CUDA has a better reason to give for using the CPU. --threads plays no part,
// since it must not change the output.
static bool prefers_cpu(const struct job *job)
{
    const struct source *source = job->source;
    const struct capture_size capture = {source->length_samples,
                                         source_lost_samples(source) > 0 ||
                                             source_first_retuning(source) != UINT64_MAX};
    return cuda_built_for() && cpu_is_faster(&job->settings, capture, count_cores());
}

// Whatever fails here leaves the files as they were.
static bool prepare(struct job *job, struct error *error)
{
    const struct output_routing outputs = sink_set_outputs(&job->destinations->sinks);
    const struct pipeline_options options = {.gpu_block_samples = GPU_BLOCK_SAMPLES,
                                             .auto_is_cpu = prefers_cpu(job),
                                             .threads.most = count_busy_cores(job)};
    return diagnosis_open(&job->diagnosis, &job->settings, job->stop, error) &&
           pipeline_set_open(&job->set, NULL, &job->settings, &outputs, options, error) &&
           output_files_open(job->destinations->files, job->destinations->count, job->stop,
                             error) &&
           job->source->kind->start(job->source, &job->settings.input, STREAM_BLOCK_SAMPLES, error);
}

static bool demodulate(struct job *job, struct error *error)
{
    struct worker_pool pool = {
        .pipelines = &job->set,
        .source = job->source,
        .stop = job->stop,
        .threads = count_threads(job),
        .observer = {.take = diagnosis_take_samples, .context = &job->diagnosis},
        .shows_progress = isatty(STDERR_FILENO),
    };
    const double began_s = clock_now_s();
    const bool worked = worker_pool_run(&pool, &job->status, error);
    job->status.uptime_s = clock_now_s() - began_s;
    sink_set_read_status(&job->destinations->sinks, &job->status);
    return worked && diagnosis_conclude(&job->diagnosis, job->source, &job->status, error);
}

static bool write_report(struct job *job, struct error *error)
{
    if (!job->options.report)
        return true;
    char *json = status_to_json(&job->status);
    if (!json)
        return error_set(error, "out of memory for the report");
    struct output_file *report = &job->destinations->files[job->destinations->count - 1];
    output_file_write(report, json, strlen(json));
    output_file_write(report, "\n", 1);
    free(json);
    return true;
}

static bool conclude(struct job *job, struct error *error)
{
    source_log_warning(job->source, job->stop);
    summary_log(&job->status, &job->set, job->source);
    return !destinations_lack_frames(job->destinations) || stop_signal_wait(job->stop, 0) ||
           error_set(error, "frames were asked for, and %s gave none", job->source->name);
}

static enum outcome run_job(struct job *job, struct error *error)
{
    const enum outcome opened =
        describe_and_open(&job->options.input, &job->settings, job->stop, &job->source, error);
    if (opened != OUTCOME_DONE)
        return opened;
    if (auto_rate_is_needed(&job->settings)) {
        if (!auto_rate_find(&job->settings, &job->source, job->stop, error))
            return OUTCOME_FAILED;
        if (stop_signal_wait(job->stop, 0)) {
            log_line("stopped while searching for the bit rate; no file was written");
            return OUTCOME_DONE;
        }
    }
    if (!settings_validate(&job->settings, SETTINGS_FOR_TOOL, error))
        return OUTCOME_REFUSED;
    job->timeline = job->source->kind->create_timeline(job->source, &job->settings.input, error);
    if (!job->timeline)
        return OUTCOME_FAILED;
    if (!plan_outputs(job, error))
        return OUTCOME_REFUSED;

    bool worked = prepare(job, error);
    const bool begins = worked && !stop_signal_wait(job->stop, 0);
    if (begins)
        worked = output_files_begin(job->destinations->files, job->destinations->count, error) &&
                 demodulate(job, error) && write_report(job, error);
    else if (worked)
        log_line("stopped before the first sample; no file was written");
    worked &= output_files_close(job->destinations->files, job->destinations->count, error);
    return worked && (!begins || conclude(job, error)) ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome demod_main(int argc, char **argv)
{
    struct job job = {0};
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &job.options, &outcome))
        return outcome;
    if (!read_settings(&job, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    if (!stop_signal_open(&job.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    outcome = run_job(&job, &error);
    pipeline_set_close(&job.set);
    diagnosis_close(&job.diagnosis);
    destinations_destroy(job.destinations);
    timeline_destroy(job.timeline);
    source_close(job.source);
    return outcome == OUTCOME_DONE ? outcome : command_complain(outcome, &error);
}
