#include "daemon/source/file/sigmf_meta.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/base/utc.h"
#include "daemon/source/file/file_name.h"

// What carries over from one entry of the list "captures" to the next.
struct captures_state {
    struct capture_segment segment;
    uint64_t global_index; // of that segment's first sample
    bool has_global_index; // in that segment or an earlier one
    uint64_t offset;       // core:offset
    uint64_t index_offset; // what core:sample_start calls the file's first sample
    size_t unread_times, restarts;
};

// A member that is null counts as missing.
static const json_t *member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

// Scripts write numbers as text now and then.
static bool to_number(const json_t *value, double *number)
{
    *number = json_number_value(value);
    return json_is_number(value) ||
           (json_is_string(value) && text_to_number(json_string_value(value), number));
}

// These two leave the result as it is if the member is missing.

static bool read_number(const json_t *object, const char *key, struct optional_number *number,
                        struct error *error)
{
    const json_t *value = member(object, key);
    if (value)
        number->is_set = to_number(value, &number->value);
    return !value || number->is_set || error_set(error, "%s is not a number", key);
}

static bool read_count(const json_t *object, const char *key, uint64_t most, uint64_t *count,
                       struct error *error)
{
    const json_t *value = member(object, key);
    double number;
    if (!value)
        return true;
    if (!to_number(value, &number) || number < 0 || number > (double)most ||
        number != floor(number))
        return error_set(error, "%s is not a whole number from 0 to %" PRIu64, key, most);
    *count = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)number;
    return true;
}

static void read_datatype(const json_t *global, struct capture_description *description)
{
    const char *datatype = json_string_value(member(global, "core:datatype"));
    if (!datatype || sample_type_parse(datatype, &description->facts.type))
        return;
    phrase_append(&description->type_problem,
                  tolower((unsigned char)datatype[0]) == 'r'
                      ? "holds real samples (core:datatype %.40s), not complex I and Q"
                      : "has the core:datatype \"%.40s\", which SigMF does not define",
                  datatype);
}

// No extension is supported, so a required one is refused. Before SigMF 1.0, the extensions were an
// object whose members were "optional" or a version.
static bool check_extensions(json_t *extensions, struct error *error)
{
    const char *required = NULL;
    for (size_t index = 0; index < json_array_size(extensions); index++) {
        const json_t *entry = json_array_get(extensions, index);
        const char *name = json_string_value(member(entry, "name"));
        if (json_is_false(member(entry, "optional")))
            required = name ? name : "";
    }
    for (void *at = json_object_iter(extensions); at; at = json_object_iter_next(extensions, at)) {
        const char *version = json_string_value(json_object_iter_value(at));
        if (version && strcmp(version, "optional") != 0)
            required = json_object_iter_key(at);
    }
    return !required ||
           error_set(error,
                     "requires the extension \"%.80s\", which is not supported; if that leaves the "
                     "samples as they are, mark it as optional",
                     required);
}

static bool read_global(const json_t *global, struct capture_description *description,
                        struct captures_state *state, struct error *error)
{
    struct capture_layout *layout = &description->layout;
    if (!json_is_object(global))
        return error_set(error, "has no \"global\" object, so it is not SigMF metadata");
    const json_t *named = member(global, "core:dataset");
    const char *dataset = named ? json_string_value(named) : "";
    if (!dataset || strchr(dataset, '/') || strlen(dataset) >= sizeof description->dataset)
        return error_set(error, "core:dataset is not the name of a file in the same folder");
    memcpy(description->dataset, dataset, strlen(dataset) + 1);
    if (json_is_true(member(global, "core:metadata_only")))
        return error_set(error, "comes without samples (core:metadata_only)");
    struct error cause; // not fatal, since a flag can give the rate
    if (!read_number(global, "core:sample_rate", &description->facts.sample_rate_hz, &cause))
        phrase_append(description_warning(description), "has a core:sample_rate that is no number");
    uint64_t channels = 1;
    if (!check_extensions(json_object_get(global, "core:extensions"), error) ||
        !read_count(global, "core:num_channels", MAX_IQ_CHANNELS, &channels, error) ||
        !read_count(global, "core:offset", INT64_MAX, &state->offset, error) ||
        !read_count(global, "core:trailing_bytes", LAYOUT_MAX_COUNT, &layout->trailing_bytes,
                    error))
        return false;
    layout->channel_count = channels;
    read_datatype(global, description);
    return channels > 0 || error_set(error, "core:num_channels is 0");
}

static bool read_start(const json_t *capture, bool is_first, struct captures_state *state,
                       uint64_t *first_sample, struct error *error)
{
    uint64_t start = 0;
    if (!read_count(capture, "core:sample_start", INT64_MAX, &start, error))
        return false;
    if (is_first) // many writers count from the file's start anyway
        state->index_offset = start < state->offset ? 0 : state->offset;
    if (start < state->index_offset + state->segment.first_sample)
        return error_set(error, "core:sample_start is missing, or less than the one before");
    *first_sample = start - state->index_offset;
    return true;
}

static bool read_capture(const json_t *capture, bool is_first, struct captures_state *state,
                         struct error *error)
{
    struct capture_segment *segment = &state->segment;
    uint64_t first_sample = 0, header_bytes = 0;
    if (!json_is_object(capture))
        return error_set(error, "is not an object");
    if (!read_start(capture, is_first, state, &first_sample, error))
        return false;
    uint64_t due_index = state->global_index + (first_sample - segment->first_sample);
    state->global_index = due_index;
    if (!read_count(capture, "core:global_index", INT64_MAX, &state->global_index, error) ||
        !read_count(capture, "core:header_bytes", LAYOUT_MAX_COUNT, &header_bytes, error) ||
        !read_number(capture, "core:frequency", &segment->center_frequency_hz, error))
        return false;
    // Where core:global_index was left out, it is the sample's own index, which counts from
    // core:offset.
    const bool has_index = member(capture, "core:global_index") != NULL;
    if (has_index && !state->has_global_index && state->global_index >= due_index + state->offset)
        due_index += state->offset;
    state->has_global_index |= has_index;
    if (!is_first && state->global_index > due_index)
        segment->lost_samples += state->global_index - due_index;
    state->restarts += !is_first && state->global_index < due_index;
    segment->first_sample = first_sample;
    segment->header_bytes += header_bytes;

    const json_t *time = member(capture, "core:datetime");
    segment->time.is_set =
        json_is_string(time) && utc_parse(json_string_value(time), &segment->time.utc_ns);
    state->unread_times += time && !segment->time.is_set;
    return (first_sample <= LAYOUT_MAX_COUNT && segment->lost_samples <= LAYOUT_MAX_COUNT &&
            segment->header_bytes <= LAYOUT_MAX_COUNT) ||
           error_set(error, "begins after more than 2^53 samples or bytes");
}

static bool read_captures(const json_t *captures, struct capture_description *description,
                          struct captures_state *state, struct error *error)
{
    struct capture_layout *layout = &description->layout;
    struct capture_facts *facts = &description->facts;
    if (captures && !json_is_array(captures))
        return error_set(error, "\"captures\" is not an array");
    const size_t count = json_array_size(captures);
    layout->segments = calloc(count + 1, sizeof *layout->segments);
    if (!layout->segments)
        return error_set(error, "out of memory for its captures");
    for (size_t index = 0; index < count; index++) {
        struct error cause;
        if (!read_capture(json_array_get(captures, index), index == 0, state, &cause))
            return error_set(error, "captures[%zu]: %s", index, cause.text);
        layout->segments[layout->segment_count++] = state->segment;
        if (!facts->center_frequency_hz.is_set)
            facts->center_frequency_hz = state->segment.center_frequency_hz;
    }
    if (state->unread_times > 0)
        phrase_append(description_warning(description),
                      "has %zu core:datetime that cannot be used: expected " UTC_FORMS,
                      state->unread_times);
    if (state->restarts > 0)
        phrase_append(description_warning(description),
                      "has %zu core:global_index that step back, where no loss can be counted",
                      state->restarts);
    return true;
}

bool sigmf_meta_parse(const char *name, const char *text, size_t bytes,
                      struct capture_description *description, struct error *error)
{
    if (bytes > SIGMF_MAX_META_BYTES)
        return error_set(error, "%s is too large; expected at most %d MiB of metadata", name,
                         SIGMF_MAX_META_BYTES >> 20);
    const size_t mark_bytes = sizeof BYTE_ORDER_MARK - 1;
    const bool has_mark = bytes >= mark_bytes && memcmp(text, BYTE_ORDER_MARK, mark_bytes) == 0;
    const size_t skipped = has_mark ? mark_bytes : 0;
    if (bytes == skipped)
        return error_set(error, "%s is empty", name);
    json_error_t fault;
    json_t *root = json_loadb(text + skipped, bytes - skipped, 0, &fault);
    if (!root)
        return error_set(error, "%s:%d: is not JSON in UTF-8: %s", name, fault.line, fault.text);

    struct captures_state state = {0};
    struct error cause;
    const bool worked = read_global(member(root, "global"), description, &state, &cause) &&
                        read_captures(member(root, "captures"), description, &state, &cause);
    json_decref(root);
    return worked || error_set(error, "%s: %s", name, cause.text);
}

void sigmf_place_data(struct capture_layout *layout, uint64_t offset, uint64_t bytes)
{
    layout->data_offset = offset;
    layout->data_bytes = bytes - fewer(layout->trailing_bytes, bytes);
}

bool sigmf_data_path(const char *meta_path, const char *dataset, char path[PATH_MAX],
                     struct error *error)
{
    const size_t kept = dataset[0] ? (size_t)(file_name_of(meta_path) - meta_path)
                                   : strlen(meta_path) - strlen(SIGMF_META);
    const char *ending = dataset[0] ? dataset : SIGMF_DATA;
    return snprintf(path, PATH_MAX, "%.*s%s", (int)kept, meta_path, ending) < PATH_MAX ||
           error_set(error, "the path of the data file is too long, beside %s", meta_path);
}
