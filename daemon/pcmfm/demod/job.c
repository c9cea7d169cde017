#include "daemon/pcmfm/demod/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/thread.h"
#include "daemon/pcmfm/demod/auto_rate.h"
#include "daemon/pcmfm/demod/backend_choice.h"
#include "daemon/pcmfm/demod/destinations.h"
#include "daemon/pcmfm/demod/summary.h"
#include "daemon/pcmfm/demod/worker.h"
#include "daemon/status/status_table.h"
#include "dsp/base/numbers.h"

enum {
    GPU_BLOCK_SAMPLES = 1 << 23,    // long enough to keep the bus busy
    STREAM_BLOCK_SAMPLES = 1 << 15, // at least as much as a pipe holds
};

struct job {
    struct job_options options;
    struct job_inputs inputs;
    struct destinations *destinations;
    struct timeline *timelines[MAX_INPUTS];
    struct pipeline_set set;
    struct diagnosis diagnoses[MAX_INPUTS];
    struct status status;
};

static bool read_settings(struct job *job, struct error *error)
{
    const struct job_options *options = &job->options;
    settings_init(&job->inputs.settings);
    size_t pipes = 0;
    for (size_t index = 0; index < options->paths.count; index++)
        pipes += strcmp(options->paths.items[index], "-") == 0;
    if (pipes > 1)
        return error_set(error,
                         "only one input can be standard input; give the others as named pipes");
    // Its noise would be added to itself, and the soft values would claim a gain.
    for (size_t index = 0; index < options->paths.count; index++)
        for (size_t earlier = 0; earlier < index; earlier++)
            if (output_paths_clash(options->paths.items[earlier], options->paths.items[index]))
                return error_set(error, "%s and %s are the same file; expected each input once",
                                 options->paths.items[earlier], options->paths.items[index]);
    if (output_paths_clash(options->output, options->report))
        return error_set(error, "--output and --report are the same file");
    return (!options->config ||
            settings_read_file(&job->inputs.settings, options->config, error)) &&
           (!options->bit_rate ||
            settings_assign(&job->inputs.settings, &job->inputs.settings.top, KEY_SIGNAL_BIT_RATE,
                            options->bit_rate, (struct origin){.source = "--bit-rate"}, error));
}

bool job_list_inputs(struct job_inputs *inputs, size_t count, struct error *error)
{
    struct settings *settings = &inputs->settings;
    const bool is_listed = settings->inputs[0].name[0] != '\0';
    if (is_listed && settings->input_count != count)
        return error_set(
            error, "%s lists %zu inputs, and there %s %zu; expected one for each, in their order",
            inputs->options->config, settings->input_count, count == 1 ? "is" : "are", count);
    for (size_t position = 0; !is_listed && position < count; position++)
        if (!settings_add_input(settings, phrase_format("%c", 'a' + (int)position).text,
                                (struct origin){0}, error))
            return false;
    return settings_override(settings, &inputs->options->input.assignments, error);
}

static bool plan_outputs(struct job *job, struct error *error)
{
    const struct job_options *options = &job->options;
    const char *inputs[2 * MAX_INPUTS + 1] = {options->config};
    for (size_t input = 0; input < job->inputs.settings.input_count; input++)
        memcpy(&inputs[1 + 2 * input], job->inputs.sources[input]->paths, 2 * sizeof *inputs);
    job->destinations = destinations_create(options->output, options->report, &job->inputs.settings,
                                            timeline_at(job->timelines[0], 0).utc_ns, error);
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
// since it must not change the output. Several antennas keep the host busy in any case.
static bool prefers_cpu(const struct job *job)
{
    if (job->inputs.settings.input_count > 1 || job->inputs.settings.channels->takes_bits)
        return true;
    const struct source *source = job->inputs.sources[0];
    const struct capture_size capture = {source->length_samples,
                                         source_lost_samples(source) > 0 ||
                                             source_first_retuning(source) != UINT64_MAX};
    return cuda_built_for() && cpu_is_faster(&job->inputs.settings, capture, count_cores());
}

// With one input, the pipelines share a stream through a ring.
static bool check_streams(const struct job *job, struct error *error)
{
    const struct settings *settings = &job->inputs.settings;
    for (size_t input = 0; input < settings->input_count; input++) {
        const struct source *source = job->inputs.sources[input];
        size_t readers = 0;
        for (size_t index = 0; index < settings->channel_count; index++)
            readers += channel_takes_input(&settings->channels[index], input);
        if (readers > 1 && source->length_samples == 0 &&
            (settings->input_count > 1 || settings->channels->takes_bits))
            return error_set(error,
                             "%s is read only once, and %zu channels take it; run once for each",
                             source->name, readers);
    }
    return true;
}

static bool start_inputs(struct job *job, struct error *error)
{
    const struct settings *settings = &job->inputs.settings;
    for (size_t input = 0; input < settings->input_count; input++) {
        struct source *source = job->inputs.sources[input];
        if (!diagnosis_open(&job->diagnoses[input], settings, input, job->inputs.stop, error) ||
            !source->kind->start(source, &settings->inputs[input].config, STREAM_BLOCK_SAMPLES,
                                 error))
            return false;
    }
    return true;
}

// Whatever fails here leaves the files as they were.
static bool prepare(struct job *job, struct error *error)
{
    const struct output_routing outputs =
        sink_set_outputs(&job->destinations->sinks, job->timelines);
    const struct pipeline_options options = {.gpu_block_samples = GPU_BLOCK_SAMPLES,
                                             .auto_is_cpu = prefers_cpu(job),
                                             .threads.most = count_busy_cores(job)};
    return pipeline_set_open(&job->set, NULL, &job->inputs.settings, &outputs, options, error) &&
           output_files_open(job->destinations->files, job->destinations->count, job->inputs.stop,
                             error) &&
           start_inputs(job, error);
}

static bool demodulate(struct job *job, struct error *error)
{
    struct worker_pool pool = {
        .pipelines = &job->set,
        .sources = job->inputs.sources,
        .timelines = job->timelines,
        .stop = job->inputs.stop,
        .threads = count_threads(job),
        .shows_progress = isatty(STDERR_FILENO),
    };
    for (size_t input = 0; input < MAX_INPUTS; input++)
        pool.observers[input] = (struct input_observer){.take = diagnosis_take_samples,
                                                        .context = &job->diagnoses[input]};
    const double began_s = clock_now_s();
    bool worked = worker_pool_run(&pool, &job->status, error);
    job->status.uptime_s = clock_now_s() - began_s;
    sink_set_read_status(&job->destinations->sinks, &job->status);
    for (size_t input = 0; worked && input < job->status.input_count; input++)
        worked = diagnosis_conclude(&job->diagnoses[input], job->inputs.sources[input],
                                    &job->status, error);
    return worked;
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
    struct source *const *sources = job->inputs.sources;
    for (size_t input = 0; input < job->status.input_count; input++)
        source_log_warning(sources[input], job->inputs.stop);
    summary_log(&job->status, &job->set, sources);
    return !destinations_lack_frames(job->destinations) || stop_signal_wait(job->inputs.stop, 0) ||
           error_set(error, "frames were asked for, and %s gave none",
                     job->status.input_count > 1 ? "the inputs" : sources[0]->name);
}

static enum outcome run_job(struct job *job, struct error *error)
{
    struct settings *settings = &job->inputs.settings;
    if (stop_signal_wait(job->inputs.stop, 0)) {
        log_line("stopped %s; no file was written", auto_rate_is_needed(settings)
                                                        ? "while searching for the bit rate"
                                                        : "before the first sample");
        return OUTCOME_DONE;
    }
    if (!settings_validate(settings, SETTINGS_FOR_TOOL, error) || !check_streams(job, error))
        return OUTCOME_REFUSED;
    for (size_t input = 0; input < settings->input_count; input++) {
        const struct source *source = job->inputs.sources[input];
        if (!(job->timelines[input] =
                  source->kind->create_timeline(source, &settings->inputs[input].config, error)))
            return OUTCOME_FAILED;
    }
    if (!plan_outputs(job, error))
        return OUTCOME_REFUSED;

    bool worked = prepare(job, error);
    const bool begins = worked && !stop_signal_wait(job->inputs.stop, 0);
    if (begins)
        worked = output_files_begin(job->destinations->files, job->destinations->count, error) &&
                 demodulate(job, error) && write_report(job, error);
    else if (worked)
        log_line("stopped before the first sample; no file was written");
    worked &= output_files_close(job->destinations->files, job->destinations->count, error);
    return worked && (!begins || conclude(job, error)) ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome job_main(const struct command *command, int argc, char **argv,
                      enum outcome (*open_inputs)(struct job_inputs *inputs, struct error *error))
{
    struct job job = {.inputs.options = &job.options};
    struct error error;
    enum outcome outcome;
    if (!command_parse(command, argc, argv, &job.options, &outcome))
        return outcome;
    if (!read_settings(&job, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    if (!stop_signal_open(&job.inputs.stop, &error))
        return command_complain(OUTCOME_FAILED, &error);

    outcome = open_inputs(&job.inputs, &error);
    if (outcome == OUTCOME_DONE)
        outcome = run_job(&job, &error);
    pipeline_set_close(&job.set);
    destinations_destroy(job.destinations);
    for (size_t input = 0; input < MAX_INPUTS; input++) {
        diagnosis_close(&job.diagnoses[input]);
        timeline_destroy(job.timelines[input]);
        source_close(job.inputs.sources[input]);
    }
    return outcome == OUTCOME_DONE ? outcome : command_complain(outcome, &error);
}
