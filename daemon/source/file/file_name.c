#include "daemon/source/file/file_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/utc.h"
#include "dsp/base/numbers.h"

#define DIGITS "0123456789"

enum quantity {
    CENTER,
    RATE,
    LIKELY_RATE, // rtl_433's bare k, which in other names may be a bit rate
    QUANTITY_COUNT,
};

// clang-format off
static const struct choice EXTENSIONS[] = {
    {".cf32", IQ_CF32}, {".fc32", IQ_CF32}, {".cfile", IQ_CF32}, {".complex", IQ_CF32},
    {".cs16", IQ_CI16}, {".sc16", IQ_CI16}, {".c16", IQ_CI16}, {".ci16", IQ_CI16},
    {".cs8", IQ_CI8}, {".sc8", IQ_CI8}, {".c8", IQ_CI8}, {".ci8", IQ_CI8}, {".cu8", IQ_CU8},
    // Universal Radio Hacker counts the bits of I and Q together.
    {".complex32s", IQ_CI16}, {".complex16s", IQ_CI8}, {".complex16u", IQ_CU8}, {0},
};

// Patterns for fnmatch, of other names that mark a capture. They do not tell its format.
static const char *const OTHER_CAPTURES[] = {
    "*.iq?(8|16|32)", "*.@(wav|rf64|ziq|sdriq|blue)", "*.sigmf?(-meta|-data|-collection)",
    "*.@(c?([fisu])|[fsu]c|complex)@(8|12|16|24|32|64|128)?([su]|_le|_be)",
};

static const struct unit {
    const char *name, *multiplier;
    enum quantity quantity;
} UNITS[] = {
    {"Hz", "", CENTER}, {"kHz", "k", CENTER}, {"MHz", "M", CENTER}, {"GHz", "G", CENTER},
    {"sps", "", RATE}, {"ksps", "k", RATE}, {"Msps", "M", RATE}, {"Gsps", "G", RATE},
    {"M", "M", CENTER}, {"k", "k", LIKELY_RATE},
};
// clang-format on

// What the words of a name say of one quantity.
struct finding {
    struct optional_number first;
    bool is_contradicted;
    bool has_unit; // and not a bare multiplier
};

const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_name_ends_with(const char *path, const char *ending)
{
    const size_t length = strlen(path);
    return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

// Universal Radio Hacker separates its words with hyphens, and writes 2.4 as 2_4.
static bool is_decimal_mark(const char *name, const char *mark)
{
    const char *number = mark;
    while (number > name && isdigit((unsigned char)number[-1]))
        number--;
    if (number == mark || *mark == '\0' || !isdigit((unsigned char)mark[1]))
        return false;
    return *mark == '.' || *mark == ',' ||
           (*mark == '_' && number > name && number[-1] == '-' && strcasestr(name, ".complex"));
}

// Moves past the letters, digits and decimal marks at `*next`, and past what ends them.
static struct phrase take_word(const char *name, const char **next)
{
    struct phrase word = {""};
    for (; isalnum((unsigned char)**next) || is_decimal_mark(name, *next); ++*next)
        phrase_append(&word, "%c", isalnum((unsigned char)**next) ? **next : '.');
    *next += **next != '\0';
    return word;
}

static void note_quantity(const char *word, struct finding findings[QUANTITY_COUNT])
{
    const int digits = (int)strspn(word, DIGITS ".eE");
    for (const struct unit *unit = UNITS; unit < UNITS + COUNT_OF(UNITS); unit++) {
        struct phrase number = {""};
        phrase_append(&number, "%.*s%s", digits, word, unit->multiplier);
        double value;
        if (strcasecmp(word + digits, unit->name) != 0 || !text_to_number(number.text, &value))
            continue;
        struct finding *finding = &findings[unit->quantity];
        if (!finding->first.is_set)
            finding->first = (struct optional_number){true, value};
        finding->is_contradicted |= finding->first.value != value;
        finding->has_unit |= strcmp(unit->name, unit->multiplier) != 0;
    }
}

static void find_quantities(const char *name, struct finding findings[QUANTITY_COUNT])
{
    for (const char *next = name; *next;)
        note_quantity(take_word(name, &next).text, findings);
}

// A second frequency is commonly a bandwidth. Between two rates, there is no telling.
static struct capture_facts read_quantities(const char *name)
{
    struct finding findings[QUANTITY_COUNT] = {0};
    find_quantities(name, findings);
    const struct finding *rate = &findings[findings[RATE].first.is_set ? RATE : LIKELY_RATE];
    return (struct capture_facts){
        .sample_rate_hz = rate->is_contradicted ? (struct optional_number){0} : rate->first,
        .center_frequency_hz = findings[CENTER].first,
    };
}

// gqrx_DATE_TIME_CENTRE_RATE_fc.raw
static void read_gqrx(const char *name, struct capture_facts *facts)
{
    const char *mark = strcasestr(name, "gqrx_");
    char date[9], time[7], center[16], rate[16];
    int matched = 0;
    if (!mark ||
        sscanf(mark, "%*5c%8[0-9]_%6[0-9]_%15[0-9]_%15[0-9]_%*1[fF]%*1[cC]%n", date, time, center,
               rate, &matched) != 4 ||
        matched == 0)
        return;
    struct phrase utc = {""};
    phrase_append(&utc, "%sT%s", date, time);
    facts->type = sample_type_of_format(IQ_CF32);
    facts->start_time.is_set = utc_parse(utc.text, &facts->start_time.utc_ns);
    facts->center_frequency_hz.is_set = text_to_number(center, &facts->center_frequency_hz.value);
    facts->sample_rate_hz.is_set = text_to_number(rate, &facts->sample_rate_hz.value);
}

// UTC+2 and UTC-0500 are other zones.
static bool begins_with_utc_zone(const char *text)
{
    return matches("@(Z|?([-_ ])UTC)?([!a-z0-9]*)", text) &&
           !matches("?([-_ ])UTC[-+][0-9]?([0-9])?([0-9][0-9])?([!a-z0-9]*)", text);
}

// Fourteen digits and a Z or UTC, with or without marks between them: 20250314_123456Z.
static struct optional_time read_utc_at(const char *text)
{
    struct phrase utc = {""};
    for (size_t digits = 0; digits < sizeof "YYYYMMDDhhmmss" - 1; digits++) {
        text += digits >= 4 && digits % 2 == 0 && *text && strchr("-_:. Tt", *text);
        if (!isdigit((unsigned char)*text))
            return (struct optional_time){0};
        phrase_append(&utc, "%s%c", digits == sizeof "YYYYMMDD" - 1 ? "T" : "", *text++);
    }
    const int fraction = *text == '.' ? 1 + (int)strspn(text + 1, DIGITS) : 0;
    phrase_append(&utc, "%.*s", fraction, text);
    text += fraction;
    struct optional_time time = {0};
    time.is_set = begins_with_utc_zone(text) && utc_parse(utc.text, &time.utc_ns);
    return time;
}

struct capture_facts file_name_facts(const char *path)
{
    struct phrase name = {""}; // as long as a file's name can be
    phrase_append(&name, "%s", file_name_of(path));
    struct capture_facts facts = read_quantities(name.text);
    for (const char *next = name.text; *next && !facts.start_time.is_set; next++)
        if (next == name.text || !isdigit((unsigned char)next[-1]))
            facts.start_time = read_utc_at(next);
    read_gqrx(name.text, &facts);
    for (const struct choice *extension = EXTENSIONS; extension->name; extension++)
        if (file_name_ends_with(path, extension->name))
            facts.type = sample_type_of_format((enum iq_format)extension->value);
    return facts;
}

// A file of bits is often named after its capture, but then has an ending of its own. It may also
// be named after its rate, as 250k or 2M; only rtl_433 puts both of those forms into one name.
static bool is_named_as_by_recorder(const char *name)
{
    struct finding found[QUANTITY_COUNT] = {0};
    struct capture_facts gqrx = {0};
    find_quantities(name, found);
    read_gqrx(name, &gqrx);
    return (matches("*.@(raw|bin|dat|data)", name) || !matches("*.[a-z]*([a-z0-9-])", name)) &&
           (found[RATE].has_unit || found[CENTER].has_unit || gqrx.sample_rate_hz.is_set ||
            (found[CENTER].first.is_set && found[LIKELY_RATE].first.is_set));
}

bool file_name_is_capture(const char *path)
{
    const char *name = file_name_of(path);
    for (size_t index = 0; index < COUNT_OF(OTHER_CAPTURES); index++)
        if (matches(OTHER_CAPTURES[index], name))
            return true;
    for (const struct choice *extension = EXTENSIONS; extension->name; extension++)
        if (file_name_ends_with(name, extension->name))
            return true;
    return is_named_as_by_recorder(name);
}

bool file_name_is_chapter_10(const char *path)
{
    return file_name_ends_with(path, ".ch10") || file_name_ends_with(path, ".c10");
}
