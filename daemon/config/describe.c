#include "daemon/config/describe.h"

#include <string.h>

#include "daemon/base/log.h"
#include "daemon/config/describe_audio.h"
#include "daemon/source/file/file_name.h"

enum {
    TIME_ZONE_STEP_S = 15 * 60 // every zone in use is a multiple of this from UTC
};

const struct choice CONTENT_CHOICES[] = {
    {"auto", CONTENT_AUTO}, {"iq", CONTENT_IQ},       {"audio", CONTENT_AUDIO},
    {"left", CONTENT_LEFT}, {"right", CONTENT_RIGHT}, {0},
};

// What a capture's header or metadata says, or what its file name says.
struct evidence {
    struct capture_facts facts;
    struct phrase used; // lists the facts that were used, for the log
};

struct describer {
    struct capture *capture;
    struct settings *settings;
    struct evidence header, file_name;
};

// The header wins over the name.
static struct evidence *best_evidence(struct describer *describer, bool header_knows)
{
    return header_knows ? &describer->header : &describer->file_name;
}

static void note_used(struct evidence *evidence, const char *what, const char *value,
                      const char *unit)
{
    phrase_append(&evidence->used, "%s%s %s%s", evidence->used.text[0] ? ", " : "", what, value,
                  unit);
}

static bool is_given_by_flag(const struct settings *settings, enum key key)
{
    return origin_is_flag(settings->top.origins[key]);
}

// Assigns the value unless it is NULL, or --set has given that key one.
static bool assign(struct settings *settings, enum key key, const char *origin, const char *value,
                   struct error *error)
{
    return !value || is_given_by_flag(settings, key) ||
           settings_assign(settings, &settings->top, key, value, (struct origin){.source = origin},
                           error);
}

static bool assign_flags(const struct input_flags *flags, struct settings *settings,
                         struct error *error)
{
    return assign(settings, KEY_INPUT_ENDPOINT, "IN", flags->endpoint, error) &&
           assign(settings, KEY_INPUT_FORMAT, "--format", flags->format, error) &&
           assign(settings, KEY_INPUT_SAMPLE_RATE, "--sample-rate", flags->sample_rate, error);
}

static bool check_known(const struct settings *settings, const char *name, enum key key,
                        struct error *error)
{
    const struct field iq_format = {.type = FIELD_CHOICE, .choices = IQ_FORMAT_CHOICES};
    if (format_is_of_bits(settings->input.format))
        return error_set(error, "%s is a format of bits, for pcmfm decode; expected %s",
                         choice_name(BIT_FORMAT_CHOICES, (int)settings->input.format),
                         field_accepted(&iq_format).text);
    return settings->top.origins[key].given ||
           error_set(error, "%s does not tell its %s: give %s (%s)", name, KEYS[key].name,
                     key == KEY_INPUT_FORMAT ? "--format" : "--sample-rate",
                     field_accepted(key == KEY_INPUT_FORMAT ? &iq_format : &KEYS[key]).text);
}

// For a capture whose type has been set from --format, although its header states one. The flag
// cannot name a byte order, and so agrees with either.
static void reconcile_type(struct capture *capture, struct sample_type stated)
{
    struct sample_type flagged = capture->type;
    flagged.is_big_endian = stated.is_big_endian;
    const struct phrase asked = sample_type_name(capture->type), said = sample_type_name(stated);
    const bool agrees = strcmp(sample_type_name(flagged).text, said.text) == 0;
    const bool is_certain = capture->description.is_type_certain;
    if (agrees || is_certain)
        capture->type = is_certain ? stated : flagged;
    if (!agrees && is_certain)
        log_line("warning: reading %s as %s, as its header says, and not as %s",
                 capture->source.name, said.text, asked.text);
    else if (!agrees)
        log_line("warning: reading %s as %s, as asked, although it says that it is %s",
                 capture->source.name, asked.text, said.text);
}

static bool choose_type(struct describer *describer, struct error *error)
{
    struct capture *capture = describer->capture;
    struct settings *settings = describer->settings;
    const struct sample_type stated = describer->header.facts.type;
    const char *problem = capture->description.type_problem.text;
    if (format_is_of_bits(settings->input.format))
        return check_known(settings, capture->source.name, KEY_INPUT_FORMAT, error);
    const bool is_flagged = is_given_by_flag(settings, KEY_INPUT_FORMAT);
    if (problem[0] && !is_flagged)
        return error_set(error, "%s %s; if that is a mistake, give --format", capture->source.name,
                         problem);

    struct evidence *evidence = best_evidence(describer, stated.part_bytes > 0);
    if (evidence->facts.type.part_bytes > 0 && !is_flagged) {
        capture->type = evidence->facts.type;
        const bool is_mono = capture->description.sound_channels == 1; // and so has no c in front
        note_used(evidence, "format", sample_type_name(capture->type).text + is_mono, "");
        settings->top.origins[KEY_INPUT_FORMAT].given = true;
        return true;
    }
    capture->type = sample_type_of_format(settings->input.format);
    if (stated.part_bytes > 0)
        reconcile_type(capture, stated);
    return check_known(settings, capture->source.name, KEY_INPUT_FORMAT, error);
}

static bool choose_rate(struct describer *describer, struct error *error)
{
    struct settings *settings = describer->settings;
    const char *name = describer->capture->source.name;
    struct evidence *evidence =
        best_evidence(describer, describer->header.facts.sample_rate_hz.is_set);
    const struct optional_number rate_hz = evidence->facts.sample_rate_hz;
    if (!rate_hz.is_set || is_given_by_flag(settings, KEY_INPUT_SAMPLE_RATE))
        return check_known(settings, name, KEY_INPUT_SAMPLE_RATE, error);
    const char *problem = describer->capture->description.rate_problem.text;
    if (problem[0])
        return error_set(error, "%s %s; give --sample-rate, and pick a part that has it", name,
                         problem);
    const struct phrase rate = text_from_number(rate_hz.value);
    note_used(evidence, "rate", rate.text, " Hz");
    struct error cause;
    return assign(settings, KEY_INPUT_SAMPLE_RATE, name, rate.text, &cause) ||
           error_set(error, "%s; give --sample-rate", cause.text);
}

static double center_hz_at(const struct source *source, uint64_t sample)
{
    return source->kind->span_at(source, sample).center_frequency_hz.value;
}

// The user's centre may differ from the capture's, as behind a downconverter. It then stands for
// the capture's first centre, and moves with each retuning.
static void choose_center(struct describer *describer)
{
    struct capture *capture = describer->capture;
    struct settings *settings = describer->settings;
    struct optional_number *given_hz = &settings->input.center_frequency_hz;
    struct evidence *evidence =
        best_evidence(describer, describer->header.facts.center_frequency_hz.is_set);
    const struct optional_number first_hz = evidence->facts.center_frequency_hz;
    capture->first_center_hz = first_hz.is_set ? first_hz : *given_hz;
    if (!first_hz.is_set)
        return;
    const double center_hz = center_hz_at(&capture->source, 0);
    if (given_hz->is_set && given_hz->value != center_hz) {
        capture->center_shift_hz = given_hz->value - first_hz.value;
        given_hz->value = center_hz_at(&capture->source, 0);
    }
    if (given_hz->is_set || is_given_by_flag(settings, KEY_INPUT_CENTER_FREQUENCY))
        return;
    const struct phrase center = text_from_number(center_hz);
    struct error cause;
    if (assign(settings, KEY_INPUT_CENTER_FREQUENCY, capture->source.name, center.text, &cause))
        note_used(evidence, "centre", center.text, " Hz");
    else
        log_line("warning: %s", cause.text);
}

// A header's time that may be local gives way to the file name's, which is UTC. If the two differ
// only by a time zone, the header still supplies the fraction of the second.
static void choose_time(struct describer *describer)
{
    const struct capture_description *description = &describer->capture->description;
    const struct optional_time first = layout_first_time(&description->layout);
    struct optional_time *stated = &describer->header.facts.start_time;
    struct optional_time *named = &describer->file_name.facts.start_time;
    if (first.is_set)
        *stated = first;
    if (description->may_time_be_local && stated->is_set && named->is_set) {
        if ((stated->utc_ns / NS_PER_S - named->utc_ns / NS_PER_S) % TIME_ZONE_STEP_S == 0)
            named->utc_ns += stated->utc_ns % NS_PER_S - named->utc_ns % NS_PER_S;
        stated->is_set = false;
    }
    struct evidence *evidence = best_evidence(describer, stated->is_set);
    const struct optional_time time = evidence->facts.start_time;
    describer->capture->start_time = time;
    if (time.is_set && !describer->settings->input.start_time.is_set)
        note_used(evidence, "time", utc_format(time.utc_ns).text, "");
}

static void log_findings(const struct describer *describer)
{
    const struct source *source = &describer->capture->source;
    const char *header = describer->header.used.text, *name = describer->file_name.used.text;
    if (header[0] || name[0])
        log_line("%s %s%s%s%s%s", source->name, header[0] ? "states " : "", header,
                 header[0] && name[0] ? ", and " : "", name[0] ? "has in its name " : "", name);
    const uint64_t sample = source_first_retuning(source);
    if (sample != UINT64_MAX)
        log_line("%s is retuned from %.12g to %.12g Hz after %.9g s", source->name,
                 center_hz_at(source, 0), center_hz_at(source, sample),
                 (double)(sample + source->kind->span_at(source, sample).lost_samples) /
                     describer->settings->input.sample_rate_hz);
}

bool describe_capture(struct capture *capture, const struct input_flags *flags,
                      struct settings *settings, struct error *error)
{
    struct describer describer = {
        .capture = capture,
        .settings = settings,
        .header.facts = capture->description.facts,
        .file_name.facts = file_name_facts(capture->files.data_path),
    };
    if (!assign_flags(flags, settings, error) ||
        !settings_override(settings, &flags->assignments, error) ||
        !choose_type(&describer, error) ||
        !choose_content(capture, &flags->part, &settings->input.format, error) ||
        !choose_rate(&describer, error) ||
        !capture_pick_part(capture, &flags->part, settings->input.sample_rate_hz, error))
        return false;
    choose_center(&describer);
    choose_time(&describer);
    log_findings(&describer);
    return !capture->source.is_audio || remodulate_audio(capture, settings, error);
}

// A live stream says nothing about itself before it is read. --set goes first here, so that a flag
// which it overrides is not even checked.
static bool describe_stream(const struct input_flags *flags, struct settings *settings,
                            struct error *error)
{
    const struct capture_part *part = &flags->part;
    if (part->start_s > 0 || part->duration_s.is_set || part->iq_channel.is_set)
        return error_set(error,
                         "--start, --duration and --iq-channel need a capture, not an endpoint");
    if (part->content != CONTENT_AUTO && part->content != CONTENT_IQ)
        return error_set(error, "--content: an endpoint must send I and Q");
    return settings_override(settings, &flags->assignments, error) &&
           assign_flags(flags, settings, error) &&
           check_known(settings, "a stream", KEY_INPUT_FORMAT, error) &&
           check_known(settings, "a stream", KEY_INPUT_SAMPLE_RATE, error) &&
           settings_validate_input(settings, error);
}

enum outcome describe_and_open(const struct input_flags *flags, struct settings *settings,
                               struct stop_signal stop, struct source **source, struct error *error)
{
    *source = NULL;
    settings->input.path = flags->path;
    if (flags->endpoint && !describe_stream(flags, settings, error))
        return OUTCOME_REFUSED;
    *source = source_open(&settings->input, stop, error);
    if (!*source || ((*source)->socket && !message_socket_attach((*source)->socket, error)))
        return OUTCOME_FAILED;
    const bool is_known =
        flags->endpoint || describe_capture(capture_of(*source), flags, settings, error);
    return is_known ? OUTCOME_DONE : OUTCOME_REFUSED;
}
