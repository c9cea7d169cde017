// Reads the headers that GNU Radio's File Meta Sink writes: one before each segment of samples, or
// all of them in a file of their own. The sink begins a segment at each tag, and when one has
// reached its greatest length. A header is two PMT dictionaries: the sink's own entries, and the
// latest value of every other tag.
#include "daemon/source/file/formats.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/base/utc.h"
#include "daemon/source/pmt.h"
#include "dsp/base/numbers.h"

enum {
    USUAL_HEADER_BYTES = 512,
    MAX_HEADER_BYTES = 1 << 20,
    MAX_HEADERS = 1000000, // five hours at 56 MS/s, in segments of the usual million samples
};
// The sink counts its time in doubles, and we read it to the nanosecond.
static const double TIME_ROUNDING_NS = 3;

enum entry {
    ENTRY_START,
    ENTRY_BYTES,
    ENTRY_RATE,
    ENTRY_TYPE,
    ENTRY_SIZE,
    ENTRY_VERSION,
    ENTRY_COMPLEX,
    ENTRY_TIME,
    ENTRY_FREQUENCY,
    ENTRY_COUNT,
};

static const char *const ENTRY_NAMES[ENTRY_COUNT] = {
    "strt", "bytes", "rx_rate", "type", "size", "version", "cplx", "rx_time", "rx_freq"};

// By gr_file_types: byte, short, int, long, long long, float and double.
static const struct sample_type TYPES[] = {
    {.kind = NUMBER_SIGNED, .part_bytes = 1},
    {.kind = NUMBER_SIGNED, .part_bytes = 2},
    {.kind = NUMBER_SIGNED, .part_bytes = 4},
    {.kind = NUMBER_SIGNED, .part_bytes = 4},
    {.kind = NUMBER_SIGNED, .part_bytes = 8, .headroom_bits = 32},
    {.kind = NUMBER_FLOAT, .part_bytes = 4},
    {.kind = NUMBER_FLOAT, .part_bytes = 8},
};

struct header {
    uint64_t header_bytes, data_bytes, item_bytes;
    struct optional_number type, rate_hz, center_frequency_hz;
    struct optional_time time;
    bool is_complex;
};

struct parser {
    struct byte_reader *reader;
    bool is_detached;
    struct capture_description *description;
    uint8_t *text; // MAX_HEADER_BYTES
    size_t capacity;
    uint64_t offset;                   // of the next header
    uint64_t data_bytes, header_bytes; // so far, in the samples' file
    struct header first, latest;       // of those with samples
    double time_scale; // the first step in time, divided by the step that the rate implies
    size_t time_steps;
    bool has_other_scale;
};

// A dictionary is a linked list of pairs. Before version 3.9, its nodes had the type of a pair too.
static bool take_key(struct bytes *from, enum entry *entry)
{
    struct pmt node, pair, key;
    if (!pmt_take(from, &node) || (node.type != PMT_DICT && node.type != PMT_PAIR) ||
        !pmt_take(from, &pair) || pair.type != PMT_PAIR || !pmt_take(from, &key))
        return false;
    for (*entry = 0; *entry < ENTRY_COUNT && !pmt_is_symbol(key, ENTRY_NAMES[*entry]);)
        ++*entry;
    return pmt_skip(from, key.children);
}

bool file_meta_has_header(struct bytes head)
{
    enum entry entry;
    return take_key(&head, &entry) && entry < ENTRY_COUNT;
}

// Points each of `values` at that entry's value. Unknown entries go to the extra last one.
static bool take_dictionary(struct bytes *from, struct bytes values[ENTRY_COUNT + 1])
{
    while (from->count > 0 && from->first[0] != PMT_NIL) {
        enum entry entry;
        if (!take_key(from, &entry))
            return false;
        values[entry] = *from;
        if (!pmt_skip(from, 1))
            return false;
    }
    return pmt_skip(from, 1);
}

static struct optional_number number_of(struct bytes value)
{
    struct optional_number number = {0};
    number.is_set = pmt_take_number(&value, &number.value);
    return number;
}

static bool read_count(struct bytes value, uint64_t most, uint64_t *count)
{
    const struct optional_number number = number_of(value);
    const bool is_count = number.is_set && number.value >= 0 && number.value <= (double)most;
    *count = is_count ? (uint64_t)number.value : 0;
    return is_count;
}

// If the text ends within the second dictionary, the tags before that place are still used.
static bool parse_header(struct bytes text, struct header *header)
{
    const size_t text_bytes = text.count;
    struct bytes values[ENTRY_COUNT + 1] = {0}, tags[ENTRY_COUNT + 1] = {0};
    *header = (struct header){0};
    if (!take_dictionary(&text, values) ||
        !read_count(values[ENTRY_START], MAX_HEADER_BYTES, &header->header_bytes) ||
        !read_count(values[ENTRY_BYTES], LAYOUT_MAX_COUNT, &header->data_bytes) ||
        !read_count(values[ENTRY_SIZE], INT32_MAX, &header->item_bytes) ||
        header->item_bytes == 0 || header->header_bytes < text_bytes - text.count)
        return false;
    text.count = fewer(text.count, header->header_bytes - (text_bytes - text.count));
    take_dictionary(&text, tags);
    header->type = number_of(values[ENTRY_TYPE]);
    header->is_complex =
        values[ENTRY_COMPLEX].count > 0 && *values[ENTRY_COMPLEX].first == PMT_TRUE;
    header->rate_hz = number_of(values[ENTRY_RATE]);
    header->time.is_set = pmt_take_time(&values[ENTRY_TIME], &header->time.utc_ns);
    header->center_frequency_hz = number_of(tags[ENTRY_FREQUENCY]);
    return true;
}

// Leaves the header's length at 0 if there is none at that offset.
static bool read_header(struct parser *parser, uint64_t offset, struct header *header,
                        struct error *error)
{
    for (size_t wanted = USUAL_HEADER_BYTES;; wanted = header->header_bytes) {
        size_t count = wanted;
        if (!byte_reader_read(parser->reader, offset, parser->text, &count, error))
            return false;
        if (!parse_header((struct bytes){parser->text, count}, header))
            header->header_bytes = 0;
        if (header->header_bytes <= wanted)
            return true;
    }
}

// The sink cannot see what an item holds, and writes down what its user told it.
static void take_type(const struct header *header, struct capture_description *description)
{
    const double code = header->type.is_set ? header->type.value : -1;
    const size_t count = COUNT_OF(TYPES);
    const bool is_known = code >= 0 && code < (double)count;
    const struct sample_type type = TYPES[is_known ? (size_t)code : 0];
    if (!is_known || header->item_bytes % type.part_bytes != 0)
        phrase_append(&description->type_problem,
                      "has a type in its header that does not fit items of %" PRIu64 " bytes",
                      header->item_bytes);
    else if (!header->is_complex)
        phrase_append(&description->type_problem, "holds real samples, not complex I and Q");
    else
        description->facts.type = type;
}

// Whether a radio gave the header's time. The sink itself moves the time on by the length of a full
// segment, and leaves it as it was where another tag begins one.
static bool is_time_tagged(struct parser *parser, const struct header *header)
{
    const struct header *before = &parser->latest;
    const double items = (double)before->data_bytes / (double)before->item_bytes;
    const double due_ns = items / before->rate_hz.value * NS_PER_S;
    const double step_ns = (double)(header->time.utc_ns - before->time.utc_ns);
    if (step_ns == 0)
        return false;
    if (parser->time_steps++ == 0)
        parser->time_scale = step_ns / due_ns;
    parser->has_other_scale |= !(fabs(step_ns - parser->time_scale * due_ns) <= TIME_ROUNDING_NS);
    return !(fabs(step_ns - due_ns) <= TIME_ROUNDING_NS);
}

static bool add_segment(struct parser *parser, const struct header *header, struct error *error)
{
    struct capture_description *description = parser->description;
    struct capture_layout *layout = &description->layout;
    if (layout->segment_count == parser->capacity) {
        parser->capacity = 2 * parser->capacity + 1;
        struct capture_segment *more =
            reallocarray(layout->segments, parser->capacity, sizeof *more);
        if (!more)
            return error_set(error, "out of memory for the segments of %s", parser->reader->name);
        layout->segments = more;
    }
    const bool is_first = layout->segment_count == 0;
    if (is_first)
        parser->first = *header;
    if (header->rate_hz.value != parser->first.rate_hz.value && !description->rate_problem.text[0])
        phrase_append(&description->rate_problem, "changes its sample rate from %.12g to %.12g Hz",
                      parser->first.rate_hz.value, header->rate_hz.value);
    if (!description->facts.center_frequency_hz.is_set)
        description->facts.center_frequency_hz = header->center_frequency_hz;
    layout->segments[layout->segment_count++] = (struct capture_segment){
        .first_sample = parser->data_bytes,
        .header_bytes = parser->header_bytes,
        .time = {header->time.is_set && (is_first || is_time_tagged(parser, header)),
                 header->time.utc_ns},
        .center_frequency_hz = header->center_frequency_hz,
    };
    parser->latest = *header;
    parser->data_bytes = fewer(parser->data_bytes + header->data_bytes, LAYOUT_MAX_COUNT);
    return true;
}

// The file breaks off within a header, or has something else where one is due.
static bool end_early(struct parser *parser, struct error *error)
{
    const struct byte_reader *reader = parser->reader;
    struct capture_description *description = parser->description;
    if (reader->file_bytes - parser->offset > USUAL_HEADER_BYTES ||
        description->layout.segment_count == 0)
        return error_set(error,
                         "%s is a File Meta Sink recording with a damaged header at byte %" PRIu64,
                         reader->name, parser->offset);
    phrase_append(description_warning(description), "is cut short within a header");
    if (!parser->is_detached)
        description->layout.data_bytes = parser->offset;
    return true;
}

// A segment's length is written when it ends, so the last of a flowgraph that was killed has 0.
static bool read_headers(struct parser *parser, struct error *error)
{
    const uint64_t file_bytes = parser->reader->file_bytes;
    struct header header, next;
    if (!read_header(parser, 0, &header, error))
        return false;
    for (size_t count = 0; count < MAX_HEADERS; count++, header = next) {
        if (header.header_bytes == 0)
            return end_early(parser, error);
        parser->header_bytes += parser->is_detached ? 0 : header.header_bytes;
        parser->offset += header.header_bytes + (parser->is_detached ? 0 : header.data_bytes);
        if (!read_header(parser, parser->offset, &next, error))
            return false;
        const bool is_open_ended = header.data_bytes == 0 && next.header_bytes == 0;
        if ((header.data_bytes > 0 || is_open_ended) && !add_segment(parser, &header, error))
            return false;
        if (parser->offset > file_bytes)
            phrase_append(description_warning(parser->description),
                          "is cut short within a segment");
        if (parser->offset >= file_bytes || is_open_ended)
            return true;
    }
    return error_set(error, "%s has too many segments; expected at most %d", parser->reader->name,
                     MAX_HEADERS);
}

// Until a radio has tagged its rate, the rate in the header lacks the sink's "relative rate"
// factor. The times do include it, and they then count from 0. So if all their steps have one
// scale, that scale corrects the rate, and the times tell of no loss.
static void take_rate(const struct parser *parser)
{
    struct capture_facts *facts = &parser->description->facts;
    struct capture_layout *layout = &parser->description->layout;
    facts->sample_rate_hz = parser->first.rate_hz;
    if (parser->first.time.utc_ns != 0 || parser->time_steps < 2 || parser->has_other_scale ||
        !layout->segments[1].time.is_set)
        return;
    facts->sample_rate_hz.value /= parser->time_scale;
    for (size_t index = 0; index < layout->segment_count; index++)
        layout->segments[index].time.is_set = false;
}

bool file_meta_read(struct byte_reader *headers, bool is_detached,
                    struct capture_description *description, struct error *error)
{
    if (headers->file_bytes == 0)
        return error_set(error, "%s is a File Meta Sink recording on a pipe; give its file instead",
                         headers->name);
    struct parser parser = {.reader = headers,
                            .is_detached = is_detached,
                            .description = description,
                            .text = malloc(MAX_HEADER_BYTES)};
    const bool worked = parser.text ? read_headers(&parser, error)
                                    : error_set(error, "out of memory for %s", headers->name);
    free(parser.text);
    if (!worked)
        return false;
    description->layout.is_unresolved = true;
    take_type(&parser.first, description);
    take_rate(&parser);
    return true;
}

bool file_meta_describe(struct byte_reader *reader, struct capture_description *description,
                        struct error *error)
{
    return file_meta_read(reader, false, description, error);
}
