// One parser reads all these flags, from a table of each one's parts. A part's unit also says how
// it is converted for the generator.
#include "daemon/pcmfm/impairment_flags.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/source/settings.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/frame_format.h"

enum {
    MAX_PARTS = 5,
    LONGEST_DELAY_BITS = MAX_ECHO_DELAY_BITS / 2, // a bit may be two symbols
};
// A receiver's filters lie within this factor of the audio's sample rate and of each other, which
// bounds the length of their taps.
static const double FILTER_RANGE = 1000;

static const char IN_BITS[] = "bits";       // of data; these become symbols
static const char IN_DEGREES[] = "degrees"; // these become cycles
static const char IN_BAND_HZ[] = "Hz";      // within half the sample rate

struct flag_syntax {
    size_t needed_parts;
    size_t offset; // of its record in struct impaired_link, or of the first of several
    size_t most, record_bytes, count_offset; // zeros, for a flag that may be given only once
    struct field parts[MAX_PARTS + 1];
};

struct options {
    struct impairment_flags impairments;
};

static const struct field FLAGS[] = {IMPAIRMENT_FLAG_FIELDS(struct options)};

// clang-format off
#define ONE(member) .offset = offsetof(struct impaired_link, member)
#define LIST(member, count, limit, type)                                                           \
    ONE(member), .most = (limit), .record_bytes = sizeof(struct type),                             \
    .count_offset = offsetof(struct impaired_link, count)
#define INTERFERERS(member, count, type)                                                           \
    LIST(signal.impairments.member, signal.impairments.count, MAX_INTERFERERS, type)

#define PART(name, type, member, ...)                                                              \
    {name, offsetof(struct type, member), FIELD_NUMBER, __VA_ARGS__}
#define POWER     .min = -100, .max = 100, .unit = "dB"
#define LENGTH    .min = 0.001, .max = 1e12, .unit = IN_BITS
#define ANGLE     .min = -360, .max = 360, .unit = IN_DEGREES
#define IN_BAND   .max = MAX_SAMPLE_RATE_HZ, .unit = IN_BAND_HZ
#define FREQUENCY .min = -MAX_SAMPLE_RATE_HZ, .max = MAX_SAMPLE_RATE_HZ

// In the order of FLAGS.
static const struct flag_syntax SYNTAX[] = {
    {2, LIST(signal.echoes, signal.echo_count, MAX_ECHOES, echo), .parts = {
        PART("GAIN", echo, gain, .max = 100),
        PART("BITS", echo, delay_bits, .max = LONGEST_DELAY_BITS, .unit = IN_BITS),
        PART("DEG", echo, phase_cycles, ANGLE),
        PART("HZ", echo, doppler_hz, .min = -1e6, .max = 1e6, .unit = IN_BAND_HZ)}},
    {2, INTERFERERS(tones, tone_count, carrier_wave), .parts = {
        PART("DB", carrier_wave, power_db, POWER),
        PART("HZ", carrier_wave, frequency_hz, FREQUENCY, .unit = IN_BAND_HZ),
        PART("DRIFT", carrier_wave, drift_hz_per_s, FREQUENCY, .unit = "Hz/s"),
        PART("BITS", carrier_wave, gate.on_bits, LENGTH),
        PART("PERIOD", carrier_wave, gate.period_bits, LENGTH)}},
    {4, INTERFERERS(radars, radar_count, carrier_wave), .parts = {
        PART("DB", carrier_wave, power_db, POWER),
        PART("HZ", carrier_wave, frequency_hz, FREQUENCY, .unit = IN_BAND_HZ),
        PART("BITS", carrier_wave, gate.on_bits, LENGTH),
        PART("PERIOD", carrier_wave, gate.period_bits, LENGTH),
        PART("SWEEP", carrier_wave, sweep_hz, FREQUENCY, .unit = IN_BAND_HZ)}},
    {2, INTERFERERS(impulses, impulses_count, impulses), .parts = {
        PART("DB", impulses, power_db, POWER),
        PART("INTERVAL", impulses, mean_interval_bits, LENGTH),
        PART("BITS", impulses, length_bits, .max = 1e6, .unit = IN_BITS)}},
    {2, ONE(signal.impairments.wander), .parts = {
        PART("BITS", clock_wander, peak_bits, .max = 1e6, .unit = IN_BITS),
        PART("PERIOD", clock_wander, period_bits, .min = 4, .max = 1e12, .unit = IN_BITS)}},
    {1, ONE(signal.impairments.overshoot), .parts = {
        PART("SHARE", overshoot, share, .min = -1, .max = 10),
        PART("BITS", overshoot, time_constant_bits, .min = 0.001, .max = 1000, .unit = IN_BITS,
             .default_text = "1")}},
    {1, ONE(signal.impairments.hits), .parts = {
        PART("PERIOD", phase_hits, period_bits, LENGTH),
        PART("DEG", phase_hits, step_cycles, ANGLE)}},
    {2, ONE(signal.impairments.vibration), .parts = {
        PART("HZ", vibration, deviation_hz, IN_BAND),
        PART("RATE", vibration, rate_hz, .min = 1e-6, IN_BAND)}},
    {1, ONE(signal.impairments.bursts), .parts = {
        PART("BITS", gate, on_bits, LENGTH),
        PART("PERIOD", gate, period_bits, LENGTH)}},
    {2, ONE(fill), .parts = {
        {"HEX", offsetof(struct fill_config, word), .type = FIELD_HEX},
        {"BITS", offsetof(struct fill_config, bits), FIELD_INTEGER, .min = 1,
         .max = MAX_FRAME_BITS}}},
    {1, ONE(receiver), .parts = {
        PART("WIDTH", fm_receiver_settings, if_width_hz, .min = 1, .max = MAX_SAMPLE_RATE_HZ),
        PART("LOWPASS", fm_receiver_settings, low_pass_hz, IN_BAND),
        PART("HIGHPASS", fm_receiver_settings, high_pass_hz, IN_BAND)}},
    {1, LIST(antennas, antenna_count, MAX_INPUTS, antenna_config), .parts = {
        PART("DB", antenna_config, gain_db, POWER),
        PART("BITS", antenna_config, delay_bits, .max = 1e8, .unit = IN_BITS),
        PART("HZ", antenna_config, carrier_hz, FREQUENCY, .unit = IN_BAND_HZ),
        PART("PPM", antenna_config, clock_ppm, .min = -10000, .max = 10000)}},
};
// clang-format on
_Static_assert(COUNT_OF(SYNTAX) == COUNT_OF(FLAGS), "each flag needs its syntax");

struct parser {
    struct impaired_link *link;
    int symbols_per_bit;
};

// Without a text, the part gets its default.
static bool parse_part(const struct parser *parser, const struct field *part, const char *text,
                       uint8_t *record, struct error *error)
{
    field_set_default(part, record);
    if (text && !field_parse(part, text, record, error))
        return false;
    double *value = (double *)(void *)(record + part->offset);
    const double edge_hz = parser->link->signal.sample_rate_hz / 2;
    if (part->unit == IN_BITS)
        *value *= parser->symbols_per_bit;
    if (part->unit == IN_DEGREES)
        *value /= 360;
    return part->unit != IN_BAND_HZ || fabs(*value) <= edge_hz ||
           error_set(error, "expected %.12g to %.12g Hz at this sample rate",
                     fmax(part->min, -edge_hz), edge_hz);
}

static bool parse_value(const struct parser *parser, size_t flag, const char *text, uint8_t *record,
                        struct error *error)
{
    char copy[128];
    const bool fits = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy;
    char *rest = fits ? copy : NULL;
    size_t count = 0;
    for (const struct field *part = SYNTAX[flag].parts; part->name; part++) {
        struct error cause;
        count += rest != NULL;
        if (!parse_part(parser, part, strsep(&rest, ","), record, &cause))
            return error_set(error, "--%s: %s: %s", FLAGS[flag].name, part->name, cause.text);
    }
    return (count >= SYNTAX[flag].needed_parts && !rest) ||
           error_set(error, "--%s: \"%.120s\" is not accepted; expected %s", FLAGS[flag].name, text,
                     FLAGS[flag].placeholder);
}

static bool parse_flag(const struct parser *parser, size_t flag, const struct text_list *texts,
                       struct error *error)
{
    const struct flag_syntax *syntax = &SYNTAX[flag];
    uint8_t *link = (uint8_t *)parser->link;
    const size_t most = syntax->most > 0 ? syntax->most : 1;
    if (texts->count > most)
        return error_set(error, "--%s: expected at most %zu of them", FLAGS[flag].name, most);
    if (syntax->most > 0)
        memcpy(link + syntax->count_offset, &texts->count, sizeof texts->count);
    for (size_t index = 0; index < texts->count; index++)
        if (!parse_value(parser, flag, texts->items[index],
                         link + syntax->offset + index * syntax->record_bytes, error))
            return false;
    return true;
}

static bool check_filter(const char *name, double width_hz, const char *other, double other_hz,
                         struct error *error)
{
    const double least_hz = other_hz / FILTER_RANGE, most_hz = other_hz * FILTER_RANGE;
    return width_hz == 0 || (width_hz >= least_hz && width_hz <= most_hz) ||
           error_set(error, "--discriminator: %s: expected within a factor of %g of %s", name,
                     FILTER_RANGE, other);
}

bool impairment_flags_parse(const struct impairment_flags *flags, int symbols_per_bit,
                            struct impaired_link *link, struct error *error)
{
    const struct parser parser = {link, symbols_per_bit};
    for (size_t flag = 0; flag < COUNT_OF(FLAGS); flag++)
        if (!parse_flag(&parser, flag, (const void *)((const uint8_t *)flags + FLAGS[flag].offset),
                        error))
            return false;

    const struct clock_wander wander = link->signal.impairments.wander;
    const double most_bits = MAX_CLOCK_SWING * wander.period_bits / (2 * M_PI);
    if (wander.peak_bits > most_bits)
        return error_set(error, "--clock-wander: BITS: expected at most %.6g for this period",
                         most_bits / symbols_per_bit);
    const double rate_hz = link->signal.sample_rate_hz;
    const struct fm_receiver_settings filters = link->receiver;
    return check_filter("WIDTH", filters.if_width_hz, "--sample-rate", rate_hz, error) &&
           check_filter("LOWPASS", filters.low_pass_hz, "--sample-rate", rate_hz, error) &&
           check_filter("LOWPASS", filters.low_pass_hz, "WIDTH", filters.if_width_hz, error);
}
