// The rules for each output.
#include <limits.h>
#include <string.h>

#include "daemon/config/finish.h"
#include "daemon/config/key_place.h"

bool check_top_output(const struct settings *settings, struct error *error)
{
    struct place place = {.scope = &settings->top};
    for (; settings->channels[0].is_listed && place.position < place.scope->output_count;
         place.position++)
        for (place.key = FIRST_OUTPUT_KEY; place.key < END_OF_CHANNEL_KEYS; place.key++)
            if (mention_at(place).given)
                return REFUSE_AT(place, error,
                                 "is no default for channels; expected it in each, as %s",
                                 settings_path(&settings->channels[0], KEYS[place.key].name).text);
    return true;
}

static bool check_format(const struct output_config *output, struct place place,
                         struct error *error)
{
    const bool needs_frames =
        output->format == OUTPUT_FRAMES || output->format == OUTPUT_FRAMES_JSON;
    if (needs_frames && !frame_config_has_pattern(&place.scope->pcm.frames))
        return REFUSE_AT(beside(place, KEY_OUTPUT_FORMAT), error,
                         "%s needs pcm.sync_pattern and pcm.frame_bits",
                         choice_name(OUTPUT_CHOICES, (int)output->format));
    return output->dqe_bits % CHAR_BIT == 0 ||
           REFUSE_AT(beside(place, KEY_OUTPUT_DQE_BITS), error,
                     "is no whole number of bytes; expected a multiple of 8");
}

// Either key as a flag takes the place of the file's other.
static bool choose_destination(struct output_config *output, struct place place,
                               struct error *error)
{
    const struct place endpoint = beside(place, KEY_OUTPUT_ENDPOINT);
    const struct place file = beside(place, KEY_OUTPUT_FILE);
    const bool has_endpoint = output->sink.endpoint.transport != TRANSPORT_NONE;
    const bool has_file = output->sink.file.text[0] != '\0';
    if (!has_endpoint && !has_file)
        return REFUSE_AT(endpoint, error,
                         "is missing; expected " DESTINATION_FORMS ", or output.file instead");
    if (!has_endpoint || !has_file)
        return true;
    if (is_flag(mention_at(endpoint)) == is_flag(mention_at(file)))
        return REFUSE_AT(
            file, error,
            "stands beside output.endpoint; expected one of them, or a list of outputs");
    if (is_flag(mention_at(file)))
        output->sink.endpoint = (struct endpoint){0};
    else
        output->sink.file = (struct path){0};
    return true;
}

static bool check_destination(const struct output_config *output, struct place place,
                              struct error *error)
{
    const bool is_file = output->sink.file.text[0] != '\0';
    struct error cause;
    if (!file_pattern_check(output->sink.file.text, &cause))
        return REFUSE_AT(beside(place, KEY_OUTPUT_FILE), error, "%s", cause.text);
    if (output->sink.has_header && (is_file || output->sink.endpoint.transport == TRANSPORT_UDP))
        return REFUSE_AT(beside(place, KEY_OUTPUT_HEADER), error,
                         "needs a ZeroMQ endpoint; for time in a file or over UDP, take the format "
                         "frames-json or ch10");
    return is_file || !output->sink.rollover_s.is_set ||
           REFUSE_AT(beside(place, KEY_OUTPUT_ROLLOVER_S), error, "needs output.file");
}

// Of a capture's outputs, only the first is used, and those that a flag gives a file.
static bool finish_for_file(struct channel_config *channel, struct error *error)
{
    for (size_t position = 0; position < channel->output_count; position++) {
        struct output_config *output = &channel->outputs[position];
        const struct place file = {channel, position, KEY_OUTPUT_FILE};
        if (!is_flag(mention_at(file)))
            output->sink.file = (struct path){0};
        const struct place rollover = beside(file, KEY_OUTPUT_ROLLOVER_S);
        if (output->sink.rollover_s.is_set && is_flag(mention_at(rollover)))
            return REFUSE_AT(rollover, error, "only the daemon rolls its files over");
        struct error cause;
        if (!file_pattern_check(output->sink.file.text, &cause))
            return REFUSE_AT(file, error, "%s", cause.text);
        if ((position == 0 || output->sink.file.text[0]) && !check_format(output, file, error))
            return false;
    }
    return true;
}

bool finish_outputs(struct channel_config *channel, enum settings_purpose purpose,
                    struct error *error)
{
    if (purpose == SETTINGS_FOR_FILE)
        return finish_for_file(channel, error);
    for (size_t position = 0; position < channel->output_count; position++) {
        struct output_config *output = &channel->outputs[position];
        const struct place place = {.scope = channel, .position = position};
        if (!check_format(output, place, error) || !choose_destination(output, place, error) ||
            !check_destination(output, place, error))
            return false;
    }
    return true;
}
