// `pcmfm demod` opens one capture, or one for each antenna, and finds their signal's rate if need
// be.
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/pcmfm/demod/auto_rate.h"
#include "daemon/pcmfm/demod/job.h"
#include "daemon/pcmfm/verbs.h"

enum {
    MAX_THREADS = 1024
};

static const struct field INPUT = {"IN", JOB_AT(paths), FIELD_TEXT_LIST, .required = true,
                                   .placeholder = "a capture's path"};

static const struct field FLAGS[] = {
    JOB_OUTPUT_FIELDS,
    INPUT_FLAG_FIELDS(struct job_options),
    {"bit-rate", JOB_AT(bit_rate), FIELD_TEXT, .placeholder = "HZ",
     .help = "the signal's nominal bit rate [found as by pcmfm scan]"},
    JOB_SETTINGS_FIELDS,
    {"threads", JOB_AT(threads), FIELD_INTEGER, .placeholder = "N", .min = 1, .max = MAX_THREADS,
     .help = "how many work at once; one a channel at least [the cores]"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm demod",
    .synopsis = "IN... -o OUT [FLAG]...",
    .description =
        "Demodulates a capture: SigMF, WAV, ZIQ, SDRangel's, Midas BLUE, a File\n"
        "Meta Sink's, raw IQ samples, or an FM discriminator's audio as WAV, FLAC or Ogg.\n"
        "Several captures, or the channels of one, are combined as antennas on one signal.\n"
        "'-' is standard input or output.",
    .example = "pcmfm demod flight.iq -o flight.bits --format ci16 --sample-rate 56M --bit-rate 2M",
    .operand = &INPUT,
    .flags = FLAGS,
};

// Each antenna has a source of its own, even where several lie in one file.
struct antenna_list {
    size_t count;
    struct input_flags flags[MAX_INPUTS];
};

static enum outcome open_capture(struct job_inputs *inputs, const char *path,
                                 struct antenna_list *list, struct error *error)
{
    struct input_flags flags = inputs->options->input;
    const bool takes_all = !flags.part.iq_channel.is_set && flags.part.content <= CONTENT_IQ;
    flags.path = path;
    for (size_t channel = 0, channels = 1; channel < channels; channel++) {
        if (list->count == MAX_INPUTS) {
            error_set(error,
                      "there are over %d antennas; give fewer, or pick one with --iq-channel",
                      MAX_INPUTS);
            return OUTCOME_REFUSED;
        }
        struct source *source = inputs->sources[list->count] =
            source_open(&(struct input_config){.path = path}, inputs->stop, error);
        if (!source)
            return OUTCOME_FAILED;
        // A pipe cannot be read twice, and so still needs --iq-channel.
        const struct capture *capture = capture_of(source);
        if (takes_all && capture->reader.file_bytes > 0 && strcmp(path, "-") != 0)
            channels = capture->description.layout.channel_count;
        if (channels > 1)
            flags.part.iq_channel = (struct optional_number){true, (double)channel};
        list->flags[list->count++] = flags;
    }
    return OUTCOME_DONE;
}

// A capture describes itself to settings that have only its input, and the flags hold for each.
static bool describe_antenna(struct job_inputs *inputs, size_t position, struct input_flags flags,
                             struct settings *scratch, struct error *error)
{
    struct input_entry *input = &inputs->settings.inputs[position];
    struct source *source = inputs->sources[position];
    settings_inherit_input(&inputs->settings, input);
    *scratch = inputs->settings;
    scratch->input = input->config;
    memcpy(scratch->top.origins, input->origins, sizeof input->origins);
    flags.assignments.count = 0;
    if (!describe_capture(capture_of(source), &flags, scratch, error))
        return false;
    if (source->is_audio)
        return error_set(
            error,
            "%s is a discriminator's audio, which cannot be combined; demodulate each to "
            "soft bits, and merge those with pcmfm decode",
            source->name);
    input->config = scratch->input;
    input->config.path = flags.path;
    for (enum key key = 0; key_is_of_input(key); key++) // none is to be inherited any more
        input->origins[key] = (struct origin){source->name, .given = true};
    if (flags.part.iq_channel.is_set)
        log_line("input %s is channel %g of %s", input->name, flags.part.iq_channel.value,
                 source->name);
    else
        log_line("input %s is %s", input->name, source->name);
    return true;
}

static bool describe_all(struct job_inputs *inputs, const struct antenna_list *list,
                         struct error *error)
{
    struct settings *settings = &inputs->settings;
    if (list->count == 1 && settings->inputs[0].name[0] == '\0') {
        settings->input.path = list->flags->path;
        return describe_capture(capture_of(inputs->sources[0]), list->flags, settings, error);
    }
    struct settings *scratch = malloc(sizeof *scratch);
    bool worked = (scratch || error_set(error, "out of memory")) &&
                  job_list_inputs(inputs, list->count, error);
    for (size_t position = 0; worked && position < list->count; position++)
        worked = describe_antenna(inputs, position, list->flags[position], scratch, error);
    free(scratch);
    return worked;
}

// Channels compete for signals only if they take the same inputs. An antenna may be dead, so each
// of those is searched in turn.
static bool find_rates_of_group(struct job_inputs *inputs, struct channel_config *first,
                                struct settings *group, struct error *error)
{
    struct settings *settings = &inputs->settings;
    struct channel_config *members[MAX_CHANNELS] = {0}, listed = *first;
    *group = *settings;
    group->channel_count = 0;
    for (struct channel_config *each = first; each < settings->channels + settings->channel_count;
         each++) {
        if (strcmp(each->from.text, first->from.text) == 0) {
            members[group->channel_count] = each;
            group->channels[group->channel_count++] = *each;
        }
    }
    if (!auto_rate_is_needed(group))
        return true;
    if (!settings_list_inputs(settings, &listed, error))
        return origin_refuse((struct origin){0}, settings_path(first, "from").text, error, "%s",
                             error->text);
    bool is_found = false;
    for (size_t slot = 0; !is_found && slot < listed.input_count; slot++) {
        const size_t input = listed.inputs[slot];
        if (settings->inputs[input].name[0])
            group->input = settings->inputs[input].config;
        is_found = auto_rate_find(group, &inputs->sources[input], inputs->stop, error);
    }
    settings->top = group->top;
    for (size_t index = 0; index < MAX_CHANNELS && members[index]; index++)
        *members[index] = group->channels[index];
    return is_found;
}

static bool find_rates(struct job_inputs *inputs, struct error *error)
{
    struct settings *settings = &inputs->settings, *group = malloc(sizeof *group);
    if (!group)
        return error_set(error, "out of memory");
    bool worked = true;
    for (size_t index = 0;
         worked && index < settings->channel_count && !stop_signal_wait(inputs->stop, 0); index++)
        worked = find_rates_of_group(inputs, &settings->channels[index], group, error);
    free(group);
    return worked;
}

static enum outcome open_captures(struct job_inputs *inputs, struct error *error)
{
    const struct text_list *paths = &inputs->options->paths;
    struct antenna_list list = {0};
    for (size_t index = 0; index < paths->count; index++) {
        const enum outcome outcome = open_capture(inputs, paths->items[index], &list, error);
        if (outcome != OUTCOME_DONE)
            return outcome;
    }
    if (!describe_all(inputs, &list, error))
        return OUTCOME_REFUSED;
    return find_rates(inputs, error) ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome demod_main(int argc, char **argv)
{
    return job_main(&COMMAND, argc, argv, open_captures);
}
