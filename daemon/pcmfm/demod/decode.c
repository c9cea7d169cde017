// `pcmfm decode` opens files of bits, and settles their formats and their rate.
#include "daemon/base/log.h"
#include "daemon/pcmfm/demod/job.h"
#include "daemon/pcmfm/verbs.h"
#include "daemon/source/bits/bit_source.h"
#include "dsp/pcm/line_code.h"

// Only times depend on the rate, so an output without them can do with any.
static const char ANY_BIT_RATE[] = "1e6";

static const struct field INPUT = {"IN", JOB_AT(paths), FIELD_TEXT_LIST, .required = true,
                                   .placeholder = "the path of a file of bits"};

static const struct field FLAGS[] = {
    JOB_OUTPUT_FIELDS,
    {"format", JOB_AT(input.format), FIELD_TEXT, .placeholder = "F",
     .help = "dqe, soft, packed, unpacked or ch10 [dqe or ch10, if a file shows it]"},
    {"bit-rate", JOB_AT(bit_rate), FIELD_TEXT, .placeholder = "HZ",
     .help = "needed only for outputs that tell the time [Chapter 10's own]"},
    JOB_SETTINGS_FIELDS,
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfm decode",
    .synopsis = "IN... -o OUT [FLAG]...",
    .description =
        "Takes bits through the line code, the frame synchroniser and the outputs. Several\n"
        "receivers' streams of the same data are aligned, and merged bit by bit by their\n"
        "quality. '-' is standard input or output.",
    .example = "pcmfm decode north.dqe south.dqe -o flight.bits --bit-rate 2M",
    .operand = &INPUT,
    .flags = FLAGS,
};

static bool has_bit_format(const struct input_entry *input)
{
    return input->origins[KEY_INPUT_FORMAT].given && format_is_of_bits(input->config.format);
}

// A flag wins over what the file shows, and that over the configuration, which may be a receiver's.
static bool choose_format(const struct job_inputs *inputs, const struct bit_file_facts *facts,
                          const char *name, struct input_entry *input, struct error *error)
{
    const struct field field = {.type = FIELD_CHOICE, .choices = BIT_FORMAT_CHOICES};
    const char *flag = inputs->options->input.format;
    struct origin *origin = &input->origins[KEY_INPUT_FORMAT];
    if (flag && !origin_is_flag(*origin)) {
        if (!field_parse(&field, flag, &input->config.format, error))
            return origin_refuse((struct origin){0}, "--format", error, "%s", error->text);
    } else if (facts->has_format && !origin_is_flag(*origin)) {
        input->config.format = (enum iq_format)facts->format;
    } else if (!has_bit_format(input)) {
        return error_set(error, "%s does not tell its format: give --format (%s)", name,
                         field_accepted(&field).text);
    }
    origin->given = true;
    if (facts->has_format && bit_format_of(&input->config) != facts->format)
        log_line("warning: reading %s as %s, as asked, although it looks like %s", name,
                 choice_name(BIT_FORMAT_CHOICES, (int)input->config.format),
                 choice_name(BIT_FORMAT_CHOICES, (int)facts->format));
    return true;
}

static bool tells_time(const struct channel_config *channel)
{
    for (size_t position = 0; position < channel->output_count; position++) {
        const struct output_config *output = &channel->outputs[position];
        if ((position == 0 ||
             origin_is_flag(output->origins[KEY_OUTPUT_FILE - FIRST_OUTPUT_KEY])) &&
            (output->format == OUTPUT_FRAMES_JSON || output->format == OUTPUT_CH10))
            return true;
    }
    return false;
}

static bool choose_rate(struct settings *settings, struct optional_number stated_hz,
                        struct error *error)
{
    if (settings->top.origins[KEY_SIGNAL_BIT_RATE].given)
        return true;
    for (size_t index = 0; !stated_hz.is_set && index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        if (!channel->origins[KEY_SIGNAL_BIT_RATE].given &&
            tells_time(channel->is_listed ? channel : &settings->top))
            return error_set(
                error, "the output tells the time, which takes the bits' rate: give --bit-rate");
    }
    // A recording that is still in a biphase code holds, and counts, its half bits.
    if (code_rule_of(settings->top.pcm.code).is_biphase)
        stated_hz.value /= 2;
    return settings_assign(settings, &settings->top, KEY_SIGNAL_BIT_RATE,
                           stated_hz.is_set ? text_from_number(stated_hz.value).text : ANY_BIT_RATE,
                           (struct origin){.source = "the TMATS"}, error);
}

static enum outcome open_files(struct job_inputs *inputs, struct error *error)
{
    const struct text_list *paths = &inputs->options->paths;
    struct settings *settings = &inputs->settings;
    if (!job_list_inputs(inputs, paths->count, error))
        return OUTCOME_REFUSED;
    struct optional_number stated_hz = {0};
    for (size_t position = 0; position < paths->count; position++) {
        struct source *source = inputs->sources[position] =
            bit_file_open(paths->items[position], inputs->stop, error);
        struct bit_file_facts facts;
        if (!source || !bit_file_examine(source, &facts, error))
            return OUTCOME_FAILED;
        if (stop_signal_wait(inputs->stop, 0))
            return OUTCOME_DONE;
        struct input_entry *input = &settings->inputs[position];
        settings_inherit_input(settings, input);
        if (!facts.has_format && !inputs->options->input.format && !has_bit_format(input) &&
            !bit_file_search(source, &facts, error))
            return OUTCOME_FAILED;
        if (!choose_format(inputs, &facts, source->name, input, error))
            return OUTCOME_REFUSED;
        stated_hz = stated_hz.is_set ? stated_hz : facts.bit_rate_hz;
        if (paths->count > 1)
            log_line("input %s is %s", input->name, source->name);
    }
    return choose_rate(settings, stated_hz, error) ? OUTCOME_DONE : OUTCOME_REFUSED;
}

enum outcome decode_main(int argc, char **argv)
{
    return job_main(&COMMAND, argc, argv, open_files);
}
