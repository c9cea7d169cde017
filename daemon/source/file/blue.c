// Reads the header of a Midas BLUE file of type 1000, which is a series of samples in time. The
// file has a fixed header of 256 bytes, an adjunct header for its type, the data, and an extended
// header of keywords, which usually follows the data.
#include "daemon/source/file/formats.h"

#include <math.h>
#include <string.h>

#include "daemon/base/utc.h"
#include "dsp/base/numbers.h"

enum {
    HEADER_ORDER_OFFSET = 4,
    DATA_ORDER_OFFSET = 8,
    DETACHED_OFFSET = 12,
    EXTENSION_BLOCK_OFFSET = 24,
    EXTENSION_BYTES_OFFSET = 28,
    DATA_START_OFFSET = 32,
    DATA_BYTES_OFFSET = 40,
    TYPE_OFFSET = 48,
    FORMAT_OFFSET = 52,
    TIMECODE_OFFSET = 56,
    KEYWORDS_OFFSET = 164,
    XSTART_OFFSET = 256,
    XDELTA_OFFSET = 264,
    XUNITS_OFFSET = 272,
    HEADER_BYTES = 276,

    BLOCK_BYTES = 512,
    TYPE_SAMPLES = 1000, // 1001 is the same
    UNITS_SECONDS = 1,   // 0 is none
    KEYWORD_HEADER_BYTES = 8,
    MAX_KEYWORDS = 10000, // each costs a read, and recorders write some dozens
};
static const double EPOCH_1970_S = 631152000; // a timecode counts from 1950

static const struct number_type {
    char letter;
    struct sample_type type;
} NUMBER_TYPES[] = {
    {'B', {.kind = NUMBER_SIGNED, .part_bytes = 1}},
    {'O', {.kind = NUMBER_UNSIGNED, .part_bytes = 1}},
    {'I', {.kind = NUMBER_SIGNED, .part_bytes = 2}},
    {'L', {.kind = NUMBER_SIGNED, .part_bytes = 4}},
    {'X', {.kind = NUMBER_SIGNED, .part_bytes = 8, .headroom_bits = 32}},
    {'F', {.kind = NUMBER_FLOAT, .part_bytes = 4}},
    {'D', {.kind = NUMBER_FLOAT, .part_bytes = 8}},
};

struct header {
    struct byte_reader *reader;
    uint8_t bytes[HEADER_BYTES];
    bool is_big_endian;
};

static uint64_t integer_at(const struct header *header, size_t offset)
{
    return unsigned_from_bytes(header->bytes + offset, 4, header->is_big_endian);
}

static double double_from_bytes(const uint8_t *bytes, bool is_big_endian)
{
    return real_from_bits(unsigned_from_bytes(bytes, sizeof(double), is_big_endian),
                          sizeof(double));
}

static double double_at(const struct header *header, size_t offset)
{
    return double_from_bytes(header->bytes + offset, header->is_big_endian);
}

static bool read_order(struct header *header, size_t offset, bool *is_big_endian,
                       struct error *error)
{
    *is_big_endian = memcmp(header->bytes + offset, "IEEE", 4) == 0;
    return *is_big_endian || memcmp(header->bytes + offset, "EEEI", 4) == 0 ||
           error_set(error, "has numbers that are neither IEEE nor EEEI");
}

static bool read_type(struct header *header, struct sample_type *type, struct error *error)
{
    const char *format = (const char *)header->bytes + FORMAT_OFFSET;
    const uint64_t file_type = integer_at(header, TYPE_OFFSET);
    if ((file_type != TYPE_SAMPLES && file_type != TYPE_SAMPLES + 1) ||
        integer_at(header, XUNITS_OFFSET) > UNITS_SECONDS)
        return error_set(error, "is no series of samples in time; expected type 1000, in seconds");
    if (integer_at(header, DETACHED_OFFSET) != 0)
        return error_set(error, "is only a header; give its detached samples, with --format and "
                                "--sample-rate");
    for (size_t index = 0; format[0] == 'C' && index < COUNT_OF(NUMBER_TYPES); index++) {
        if (NUMBER_TYPES[index].letter == format[1]) {
            *type = NUMBER_TYPES[index].type;
            const bool is_known =
                read_order(header, DATA_ORDER_OFFSET, &type->is_big_endian, error);
            type->is_big_endian &= type->part_bytes > 1;
            return is_known;
        }
    }
    return error_set(error, "has the format %.2s; expected complex CB, CO, CI, CL, CX, CF or CD",
                     format);
}

// Reads a keyword of the fixed header, where each is NAME=VALUE and a NUL. Returns 0 if it is
// absent.
static double main_keyword(const struct header *header, const char *prefix)
{
    char text[XSTART_OFFSET - KEYWORDS_OFFSET + 2] = "";
    memcpy(text, header->bytes + KEYWORDS_OFFSET, sizeof text - 2);
    double number;
    for (const char *next = text; *next; next += strlen(next) + 1)
        if (text_skip_prefix(&next, prefix) && text_to_number(next, &number))
            return number;
    return 0;
}

// A timecode before 1970 is unset, or only a time of day or of the year. Its double resolves about
// half a microsecond, and the keyword TC_PREC holds the remainder.
static struct optional_time read_time(const struct header *header)
{
    const double timecode_s = double_at(header, TIMECODE_OFFSET) - EPOCH_1970_S;
    const double start_s = double_at(header, XSTART_OFFSET), whole_s = floor(timecode_s);
    const double fraction_s = timecode_s - whole_s + main_keyword(header, "TC_PREC=");
    const double seconds = whole_s + floor(start_s), rest_s = fraction_s + start_s - floor(start_s);
    if (!(seconds >= 1 && seconds < (double)UTC_END_S && fabs(fraction_s - 0.5) <= 1))
        return (struct optional_time){0};
    return (struct optional_time){true, (int64_t)seconds * NS_PER_S + llround(rest_s * NS_PER_S)};
}

// Looks for RF_FREQ in the extended header, and then in the fixed one. An extended keyword begins
// with its whole length (4 bytes), its length without the value (2), the length of its name (1) and
// its type (1). The value and the name follow. Only a file can be read ahead for them.
static struct optional_number read_center(const struct header *header, uint64_t offset,
                                          uint64_t end_offset)
{
    static const char name[] = "RF_FREQ";
    struct error ignored; // reading the samples will meet the same error
    for (size_t seen = 0; offset < end_offset && seen < MAX_KEYWORDS; seen++) {
        uint8_t keyword[KEYWORD_HEADER_BYTES + sizeof(double) + sizeof name - 1];
        size_t count = sizeof keyword;
        if (!byte_reader_read(header->reader, offset, keyword, &count, &ignored) ||
            count < sizeof keyword)
            break;
        const uint8_t *value = keyword + KEYWORD_HEADER_BYTES;
        const double center_hz = double_from_bytes(value, header->is_big_endian);
        if (keyword[6] == strlen(name) && keyword[7] == 'D' &&
            memcmp(value + sizeof(double), name, strlen(name)) == 0)
            return (struct optional_number){isfinite(center_hz), center_hz};
        offset += unsigned_from_bytes(keyword, 4, header->is_big_endian);
    }
    const double center_hz = main_keyword(header, "RF_FREQ=");
    return (struct optional_number){center_hz != 0, center_hz};
}

// A recorder that is cut off leaves the length at 0 or out of date, and no keywords after the data.
static bool place_data(const struct header *header, struct capture_description *description,
                       struct error *error)
{
    const double start = double_at(header, DATA_START_OFFSET);
    const double stated = double_at(header, DATA_BYTES_OFFSET);
    if (!(start >= HEADER_BYTES && start <= (double)LAYOUT_MAX_COUNT && stated >= 0 &&
          stated <= (double)LAYOUT_MAX_COUNT))
        return error_set(error, "has a data_start or a data_size that cannot be");
    struct capture_layout *layout = &description->layout;
    layout->data_offset = (uint64_t)start;
    const uint64_t data_end = layout->data_offset + (uint64_t)stated;
    const uint64_t extension_offset = integer_at(header, EXTENSION_BLOCK_OFFSET) * BLOCK_BYTES;
    const uint64_t extension_end = extension_offset + integer_at(header, EXTENSION_BYTES_OFFSET);
    const bool keywords_follow = extension_end > extension_offset && extension_offset >= data_end;
    const uint64_t file_bytes = header->reader->file_bytes;
    description->facts.center_frequency_hz =
        read_center(header, extension_offset, file_bytes > 0 ? extension_end : 0);

    const uint64_t padded_end = (keywords_follow ? extension_end : data_end) + BLOCK_BYTES;
    const bool is_wrong =
        file_bytes > 0 ? file_bytes < data_end || (file_bytes > padded_end && !keywords_follow)
                       : stated == 0;
    if (!is_wrong) {
        layout->data_bytes = (uint64_t)stated;
        layout->trailing_bytes = padded_end - data_end;
    } else if (file_bytes > 0) {
        phrase_append(description_warning(description),
                      "has a wrong length in its header; reading it to its end");
    }
    return true;
}

// The header has the time between samples, whose reciprocal may miss a whole rate by a rounding.
static struct optional_number read_rate(const struct header *header)
{
    const double rate_hz = 1 / double_at(header, XDELTA_OFFSET);
    const bool is_whole = fabs(round(rate_hz) - rate_hz) < 1e-14 * rate_hz;
    return (struct optional_number){isfinite(rate_hz), is_whole ? round(rate_hz) : rate_hz};
}

bool blue_describe(struct byte_reader *reader, struct capture_description *description,
                   struct error *error)
{
    struct header header = {.reader = reader};
    if (!byte_reader_read_header(reader, "Midas BLUE", header.bytes, sizeof header.bytes, error))
        return false;
    struct error cause;
    if (!read_order(&header, HEADER_ORDER_OFFSET, &header.is_big_endian, &cause) ||
        !read_type(&header, &description->facts.type, &cause) ||
        !place_data(&header, description, &cause))
        return error_set(error, "%s is a Midas BLUE file that %s", reader->name, cause.text);
    description->is_type_certain = true;
    description->facts.sample_rate_hz = read_rate(&header);
    description->facts.start_time = read_time(&header);
    return true;
}
