// The formats whose unit is a minor frame: frames and frames-json.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/format/encoder.h"
#include "daemon/format/time_tag_json.h"

static void add_unit(struct encoder *encoder, const struct frame *frame, const void *bytes,
                     size_t count)
{
    const struct unit unit = {bytes, count, frame->time_tag, encoder->settings.frames.frame_bits};
    batch_add_unit(&encoder->batch, unit, encoder->settings.bit_rate_hz);
}

static void add_bytes(struct encoder *encoder, const struct frame *frame)
{
    add_unit(encoder, frame, frame->bytes, frame->byte_count);
}

// Unlike a table of digits, this vectorises.
static char hex_digit(uint8_t value)
{
    return (char)(value + (value < 10 ? '0' : 'a' - 10));
}

// Returns the text's end.
static char *put_hex(char *restrict text, const uint8_t *restrict bytes, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        text[2 * index] = hex_digit(bytes[index] >> 4);
        text[2 * index + 1] = hex_digit(bytes[index] & 0xF);
    }
    return text + 2 * count;
}

static void add_line(struct encoder *encoder, const struct frame *frame)
{
    const struct time_tag time_tag = frame->time_tag;
    char line[MAX_MESSAGE_BYTES];
    char *end =
        line +
        snprintf(line, sizeof line,
                 "{\"time\": \"%s\", \"first_bit\": %" PRIu64 ", \"first_sample\": %" PRIu64
                 ", \"sync_errors\": %d, \"ebn0_db\": %s, \"data\": \"",
                 utc_format(timeline_at(encoder->timeline, time_tag.first_sample).utc_ns).text,
                 time_tag.first_bit, timeline_sample(time_tag.first_sample), frame->sync_errors,
                 time_tag_json_ebn0_db(time_tag).text);
    end = put_hex(end, frame->bytes, frame->byte_count);
    end = stpcpy(end, "\"}\n");
    add_unit(encoder, frame, line, (size_t)(end - line));
}

const struct encoding FRAMES_ENCODING = {.take_frame = add_bytes};
const struct encoding FRAMES_JSON_ENCODING = {.take_frame = add_line};
