// The chunks are walked here, since libsndfile believes the lengths that recorders leave at 0 or
// let wrap, and refuses BW64.
#include "daemon/source/file/wav.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "daemon/base/utc.h"
#include "daemon/source/file/wav_format.h"
#include "dsp/base/numbers.h"

enum {
    NAME_BYTES = 4,
    RIFF_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
    MAX_CHUNKS = 1000, // before the samples, and again after them; recorders write a handful
    MAX_TRAILING_BYTES = 1 << 20, // a stream's header that promises more is taken to be wrong
};
static const uint64_t SIZE_WRAP_BYTES = UINT64_C(1) << 32;

struct chunk {
    char name[NAME_BYTES + 1];
    uint64_t body_offset, body_bytes;
};

struct walk {
    struct source *source;
    struct description *description;
    bool is_big_endian;
    uint64_t riff_bytes, data_bytes; // as the header has them
    bool has_ds64;
    struct error fault; // of reading; empty if there was none
};

static bool fetch(struct walk *walk, uint64_t offset, uint8_t *bytes, size_t wanted)
{
    size_t count = wanted;
    return source_read(walk->source, offset, bytes, &count, &walk->fault) && count == wanted;
}

static uint64_t number_at(const struct walk *walk, const uint8_t *bytes, size_t count)
{
    return unsigned_from_bytes(bytes, count, walk->is_big_endian);
}

static uint64_t end_of(const struct chunk *chunk)
{
    return chunk->body_offset + chunk->body_bytes;
}

// Moves on to the next chunk, if there is one. Some writers leave out the pad after an odd size.
static bool step(struct walk *walk, struct chunk *chunk)
{
    uint8_t header[CHUNK_HEADER_BYTES];
    uint64_t offset = end_of(chunk);
    offset += chunk->body_bytes % 2 && fetch(walk, offset, header, 1) && !isalpha(header[0]);
    if (!fetch(walk, offset, header, sizeof header))
        return false;
    for (size_t index = 0; index < NAME_BYTES; index++)
        if (!isprint(header[index]))
            return false;
    memcpy(chunk->name, header, NAME_BYTES);
    chunk->body_offset = offset + sizeof header;
    chunk->body_bytes = number_at(walk, header + NAME_BYTES, 4);
    return true;
}

// Two of Windows' SYSTEMTIME, for the start and the stop, and the centre frequency. Some programs
// put XML here instead, which makes no date.
static void take_auxi(struct walk *walk, const uint8_t *body)
{
    unsigned start[8]; // year, month, weekday, day, hour, minute, second, millisecond
    for (size_t index = 0; index < COUNT_OF(start); index++)
        start[index] = (unsigned)number_at(walk, body + 2 * index, 2);
    struct phrase utc = {""};
    phrase_append(&utc, "%04u-%02u-%02uT%02u:%02u:%02u.%03u", start[0], start[1], start[3],
                  start[4], start[5], start[6], start[7]);
    struct facts *facts = &walk->description->facts;
    facts->start_time.is_set = utc_parse(utc.text, &facts->start_time.utc_ns);
    walk->description->may_time_be_local = true;
    const uint64_t center_hz = number_at(walk, body + 32, 4);
    if (center_hz > 0 && (facts->start_time.is_set || start[0] == 0))
        facts->center_frequency_hz = (struct optional_number){true, (double)center_hz};
}

static bool take_chunk(struct walk *walk, const struct chunk *chunk, struct error *error)
{
    uint8_t body[WAV_FORMAT_BYTES] = {0}; // no more of any other is read
    if (!fetch(walk, chunk->body_offset, body, lesser(chunk->body_bytes, sizeof body)))
        return true; // the next step fails too
    if (strcmp(chunk->name, "auxi") == 0)
        take_auxi(walk, body);
    if (strcmp(chunk->name, "ds64") == 0) {
        walk->has_ds64 = true;
        walk->riff_bytes = number_at(walk, body, 8);
        walk->data_bytes = number_at(walk, body + 8, 8);
    }
    struct error cause;
    return strcmp(chunk->name, "fmt ") != 0 ||
           wav_format_read(body, walk->is_big_endian, walk->description, &cause) ||
           error_set(error, "%s %s", walk->source->name, cause.text);
}

static bool refuse(const struct walk *walk, const char *reason, struct error *error)
{
    return walk->fault.text[0]
               ? error_set(error, "%s", walk->fault.text)
               : error_set(error, "%s is not a readable WAV file: %s", walk->source->name, reason);
}

static bool find_data(struct walk *walk, struct chunk *chunk, struct error *error)
{
    uint8_t head[RIFF_HEADER_BYTES];
    if (!fetch(walk, 0, head, sizeof head))
        return refuse(walk, "it is too short", error);
    walk->is_big_endian = memcmp(head, "RIFX", NAME_BYTES) == 0;
    walk->riff_bytes = number_at(walk, head + NAME_BYTES, 4);
    for (size_t count = 0; count < MAX_CHUNKS; count++) {
        if (!step(walk, chunk))
            return refuse(walk, "its header breaks off before the data chunk", error);
        if (strcmp(chunk->name, "data") == 0) {
            if (walk->has_ds64 && (walk->data_bytes > 0 || chunk->body_bytes == UINT32_MAX))
                chunk->body_bytes = lesser(walk->data_bytes, LAYOUT_MAX_COUNT);
            return true;
        }
        if (!take_chunk(walk, chunk, error))
            return false;
    }
    return refuse(walk, "it has too many chunks before its data", error);
}

// Whether nothing but whole chunks lies between this one and the end of the file.
static bool only_chunks_follow(struct walk *walk, struct chunk chunk)
{
    const uint64_t file_bytes = walk->source->file_bytes;
    for (size_t count = 0; end_of(&chunk) + chunk.body_bytes % 2 < file_bytes; count++)
        if (count == MAX_CHUNKS || !step(walk, &chunk))
            return false;
    return end_of(&chunk) <= file_bytes;
}

// Recorders that are cut off leave the length at 0 or out of date, and some let it wrap past 4 GiB.
static bool measure_file(struct walk *walk, struct chunk data, struct error *error)
{
    struct description *description = walk->description;
    const uint64_t stated_bytes = data.body_bytes;
    const uint64_t room_bytes = walk->source->file_bytes - data.body_offset;
    if (stated_bytes <= room_bytes && !only_chunks_follow(walk, data))
        data.body_bytes += (room_bytes - stated_bytes) / SIZE_WRAP_BYTES * SIZE_WRAP_BYTES;
    if (only_chunks_follow(walk, data)) {
        description->layout.data_bytes = data.body_bytes;
        for (struct chunk later = data; step(walk, &later);)
            if (!take_chunk(walk, &later, error))
                return false;
    }
    const uint64_t bytes = lesser(description->layout.data_bytes, room_bytes);
    const size_t frame_bytes =
        2 * description->facts.type.part_bytes * description->layout.channel_count;
    if (bytes != stated_bytes && frame_bytes > 0)
        phrase_append(description_warning(description),
                      "has a wrong length in its header; reading all %" PRIu64 " samples",
                      bytes / frame_bytes);
    return true;
}

// A program that writes to a pipe cannot know the length, and makes one up. So the length counts
// only if the header also tells of chunks after the samples.
static void measure_stream(const struct walk *walk, struct chunk data)
{
    const uint64_t trailing_bytes = CHUNK_HEADER_BYTES + walk->riff_bytes - end_of(&data);
    if (data.body_bytes == 0 || trailing_bytes < CHUNK_HEADER_BYTES ||
        trailing_bytes > MAX_TRAILING_BYTES)
        return;
    walk->description->layout.data_bytes = data.body_bytes;
    walk->description->layout.trailing_bytes = trailing_bytes;
}

bool wav_describe(struct source *source, struct description *description, struct error *error)
{
    struct walk walk = {.source = source, .description = description};
    struct chunk data = {.body_offset = RIFF_HEADER_BYTES}; // the walk sets out from here
    if (!find_data(&walk, &data, error))
        return false;
    description->layout.data_offset = data.body_offset;
    if (source->file_bytes == 0)
        measure_stream(&walk, data);
    else if (!measure_file(&walk, data, error))
        return false;
    return (description->facts.type.part_bytes > 0 && !walk.fault.text[0]) ||
           refuse(&walk, "it has no fmt chunk", error);
}
