// Settles how a capture is read, between the user, its header or metadata, its name, and the
// configuration.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/utc.h"
#include "daemon/source/file/capture.h"
#include "daemon/source/file/file_name.h"

enum {
    TIME_ZONE_STEP_S = 15 * 60
};

// The capture's content, or its name.
struct witness {
    struct facts facts;
    struct phrase taken; // those of them that count, for the log
};

struct hearing {
    struct capture *capture;
    struct settings *settings;
    struct witness content, name;
};

static struct witness *choose(struct hearing *hearing, bool content_knows)
{
    return content_knows ? &hearing->content : &hearing->name;
}

static void note(struct witness *witness, const char *what, const char *value, const char *unit)
{
    phrase_append(&witness->taken, "%s%s %s%s", witness->taken.text[0] ? ", " : "", what, value,
                  unit);
}

static bool assign(struct settings *settings, enum key key, const char *source, const char *value,
                   struct error *error)
{
    return !value || settings_assign(settings, &settings->top, key, value,
                                     (struct origin){.source = source}, error);
}

static bool check_known(const struct hearing *hearing, enum key key, const char *flag,
                        struct error *error)
{
    return hearing->settings->top.mentions[key].given ||
           error_set(error, "%s does not tell its %s: give %s (%s)", hearing->capture->name,
                     KEYS[key].name, flag, field_accepted(&KEYS[key]).text);
}

// The flag cannot name a byte order, and so agrees with either.
static void weigh_flag(struct capture *capture, struct sample_type stated)
{
    struct sample_type flagged = capture->type;
    flagged.is_big_endian = stated.is_big_endian;
    const struct phrase asked = sample_type_name(capture->type), said = sample_type_name(stated);
    const bool agrees = strcmp(sample_type_name(flagged).text, said.text) == 0;
    const bool is_certain = capture->description.is_type_certain;
    if (agrees || is_certain)
        capture->type = is_certain ? stated : flagged;
    if (!agrees && is_certain)
        log_line("warning: reading %s as %s, as its header says, and not as %s", capture->name,
                 said.text, asked.text);
    else if (!agrees)
        log_line("warning: reading %s as %s, as asked, although it says that it is %s",
                 capture->name, asked.text, said.text);
}

static bool settle_type(struct hearing *hearing, struct error *error)
{
    struct capture *capture = hearing->capture;
    struct settings *settings = hearing->settings;
    const struct sample_type stated = hearing->content.facts.type;
    const char *fault = capture->description.type_fault.text;
    const bool is_flagged = is_flag(settings->top.mentions[KEY_INPUT_FORMAT]);
    if (fault[0] && !is_flagged)
        return error_set(error, "%s %s; if that is a mistake, give --format", capture->name, fault);

    struct witness *witness = choose(hearing, stated.part_bytes > 0);
    if (witness->facts.type.part_bytes > 0 && !is_flagged) {
        capture->type = witness->facts.type;
        note(witness, "format", sample_type_name(capture->type).text, "");
        return true;
    }
    capture->type = sample_type_of_format(settings->input.format);
    if (stated.part_bytes > 0)
        weigh_flag(capture, stated);
    return check_known(hearing, KEY_INPUT_FORMAT, "--format", error);
}

static bool pick_channel(struct capture *capture, struct optional_number wanted,
                         struct settings *settings, struct error *error)
{
    const size_t count = capture->description.layout.channel_count;
    if (wanted.is_set ? wanted.value >= (double)count : count > 1)
        return error_set(error, "%s holds %zu channel%s of I and Q: give --iq-channel, 0 to %zu",
                         capture->name, count, count > 1 ? "s" : "", count - 1);
    const size_t sample_bytes = 2 * capture->type.part_bytes;
    capture->frame_bytes = count * sample_bytes;
    capture->channel_offset_bytes = (size_t)wanted.value * sample_bytes;
    settings->input.format = IQ_CF32;
    settings->top.mentions[KEY_INPUT_FORMAT].given = true;
    capture->is_converted =
        count > 1 || !sample_type_is_format(capture->type, &settings->input.format);
    return true;
}

static bool settle_rate(struct hearing *hearing, struct error *error)
{
    struct settings *settings = hearing->settings;
    struct witness *witness = choose(hearing, hearing->content.facts.sample_rate_hz.is_set);
    const struct optional_number rate_hz = witness->facts.sample_rate_hz;
    if (!rate_hz.is_set || is_flag(settings->top.mentions[KEY_INPUT_SAMPLE_RATE]))
        return check_known(hearing, KEY_INPUT_SAMPLE_RATE, "--sample-rate", error);
    const char *fault = hearing->capture->description.rate_fault.text;
    if (fault[0])
        return error_set(error, "%s %s; give --sample-rate, and pick a part that has it",
                         hearing->capture->name, fault);
    const struct phrase rate = text_from_number(rate_hz.value);
    note(witness, "rate", rate.text, " Hz");
    struct error cause;
    return assign(settings, KEY_INPUT_SAMPLE_RATE, hearing->capture->name, rate.text, &cause) ||
           error_set(error, "%s; give --sample-rate", cause.text);
}

static uint64_t sample_at_time(const struct layout *layout, double time_s, double rate_hz)
{
    const double place = fmin(round(time_s * rate_hz), (double)LAYOUT_MAX_COUNT);
    return layout_sample_from(layout, (uint64_t)place);
}

static bool pick_part(struct capture *capture, const struct capture_flags *flags, double rate_hz,
                      struct error *error)
{
    struct layout *layout = &capture->description.layout;
    if (!layout_settle(layout, capture->frame_bytes, rate_hz))
        return error_set(error, "%s has segments that are no whole number of %s samples",
                         capture->name, sample_type_name(capture->type).text);
    const bool is_file = capture->file_bytes > 0;
    const uint64_t room_bytes = is_file ? capture->file_bytes - layout->data_offset : TO_THE_END;
    const uint64_t data_bytes = lesser(layout->data_bytes, room_bytes);
    const struct sample_count stored =
        layout_count_samples(layout, capture->frame_bytes, data_bytes);
    if (stored.whole == 0)
        return error_set(error, "%s holds no whole sample", capture->name);
    if (layout_segment_end(layout, stored.whole) != UINT64_MAX)
        log_line("warning: %s ends after %" PRIu64 " samples, before the last of its captures",
                 capture->name, stored.whole);

    const uint64_t first = sample_at_time(layout, flags->start_s, rate_hz);
    const uint64_t end =
        flags->duration_s.is_set
            ? sample_at_time(layout, flags->start_s + flags->duration_s.value, rate_hz)
            : LAYOUT_MAX_COUNT;
    const uint64_t places = stored.whole + layout_segment_at(layout, stored.whole - 1).lost_samples;
    if (first >= stored.whole)
        return error_set(error, "--start: %.12g s is past the end of %s, which lasts %.12g s",
                         flags->start_s, capture->name, (double)places / rate_hz);
    if (end == first)
        return error_set(error, "--duration: %s holds no sample within those %.12g s",
                         capture->name, flags->duration_s.value);
    capture->first_sample = first;
    capture->end_sample = layout->data_bytes == TO_THE_END ? end : lesser(end, stored.whole);
    capture->length_samples = is_file ? lesser(end, stored.whole) - first : 0;
    capture->spare_bytes = end > stored.whole ? stored.spare_bytes : 0;
    return true;
}

// The user's centre may differ from the capture's, as behind a downconverter, and then stands for
// the capture's first. Either way, it moves with each retuning.
static void settle_center(struct hearing *hearing)
{
    struct capture *capture = hearing->capture;
    struct settings *settings = hearing->settings;
    struct optional_number *given_hz = &settings->input.center_frequency_hz;
    struct witness *witness = choose(hearing, hearing->content.facts.center_frequency_hz.is_set);
    const struct optional_number first_hz = witness->facts.center_frequency_hz;
    if (!first_hz.is_set)
        return;
    capture->first_center_hz = first_hz;
    const double center_hz = capture_center_at(capture, 0).value;
    if (given_hz->is_set && given_hz->value != center_hz) {
        capture->center_shift_hz = given_hz->value - first_hz.value;
        given_hz->value += center_hz - first_hz.value;
    }
    if (given_hz->is_set || is_flag(settings->top.mentions[KEY_INPUT_CENTER_FREQUENCY]))
        return;
    const struct phrase center = text_from_number(center_hz);
    struct error cause;
    if (assign(settings, KEY_INPUT_CENTER_FREQUENCY, capture->name, center.text, &cause))
        note(witness, "centre", center.text, " Hz");
    else
        log_line("warning: %s", cause.text);
}

// A header's time that may be local gives way to a name's, which is UTC. If the two differ by no
// more than a time zone, the header still has the fraction of the second.
static void settle_time(struct hearing *hearing)
{
    const struct description *description = &hearing->capture->description;
    const struct optional_time first = layout_first_time(&description->layout);
    struct optional_time *stated = &hearing->content.facts.start_time;
    struct optional_time *named = &hearing->name.facts.start_time;
    if (first.is_set)
        *stated = first;
    if (description->may_time_be_local && stated->is_set && named->is_set) {
        if ((stated->utc_ns / NS_PER_S - named->utc_ns / NS_PER_S) % TIME_ZONE_STEP_S == 0)
            named->utc_ns += stated->utc_ns % NS_PER_S - named->utc_ns % NS_PER_S;
        stated->is_set = false;
    }
    struct witness *witness = choose(hearing, stated->is_set);
    const struct optional_time time = witness->facts.start_time;
    hearing->capture->start_time = time;
    if (time.is_set && !hearing->settings->input.start_time.is_set)
        note(witness, "time", utc_format(time.utc_ns).text, "");
}

static void log_retuning(const struct capture *capture, double rate_hz)
{
    const uint64_t sample = capture_first_retuning(capture);
    if (sample != UINT64_MAX)
        log_line("%s is retuned from %.12g to %.12g Hz after %.9g s", capture->name,
                 capture_center_at(capture, 0).value, capture_center_at(capture, sample).value,
                 (double)(sample + capture_lost_before(capture, sample)) / rate_hz);
}

static void log_taken(const struct hearing *hearing)
{
    const char *content = hearing->content.taken.text, *name = hearing->name.taken.text;
    if (content[0] || name[0])
        log_line("%s %s%s%s%s%s", hearing->capture->name, content[0] ? "states " : "", content,
                 content[0] && name[0] ? ", and " : "", name[0] ? "has in its name " : "", name);
}

bool capture_describe(struct capture *capture, const struct capture_flags *flags,
                      const struct text_list *assignments, struct settings *settings,
                      struct error *error)
{
    struct hearing hearing = {
        .capture = capture,
        .settings = settings,
        .content.facts = capture->description.facts,
        .name.facts = file_name_facts(capture->files.data_path),
    };
    if (!assign(settings, KEY_INPUT_FORMAT, "--format", flags->format, error) ||
        !assign(settings, KEY_INPUT_SAMPLE_RATE, "--sample-rate", flags->sample_rate, error) ||
        !settings_override(settings, assignments, error) || !settle_type(&hearing, error) ||
        !pick_channel(capture, flags->iq_channel, settings, error) ||
        !settle_rate(&hearing, error) ||
        !pick_part(capture, flags, settings->input.sample_rate_hz, error))
        return false;
    settle_center(&hearing);
    settle_time(&hearing);
    log_taken(&hearing);
    log_retuning(capture, settings->input.sample_rate_hz);
    return true;
}
