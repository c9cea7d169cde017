// Writes a time tag as JSON. That happens on the sample path, where Jansson would allocate, and
// none of the text needs escaping.
#include "daemon/format/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct json_number time_tag_json_ebn0_db(struct time_tag time_tag)
{
    struct json_number number = {"null"};
    if (!time_tag_is_locked(time_tag))
        return number;
    // Printing a float would be far slower.
    const int hundredths = (int)lrintf(1000 * log10f(time_tag.ebn0));
    snprintf(number.text, sizeof number.text, "%s%d.%02d", hundredths < 0 ? "-" : "",
             abs(hundredths) / 100, abs(hundredths) % 100);
    return number;
}

size_t time_tag_json_header(char text[MAX_HEADER_BYTES], const char *channel, uint64_t sequence,
                            struct time_tag time_tag, struct timeline *timeline)
{
    const struct anchor first = timeline_at(timeline, time_tag.first_sample);
    return (size_t)snprintf(
        text, MAX_HEADER_BYTES,
        "{\"channel\": \"%s\", \"sequence\": %" PRIu64 ", \"first_bit\": %" PRIu64
        ", \"first_sample\": %" PRIu64
        ", \"time\": \"%s\", \"time_source\": \"%s\", \"locked\": %s, \"ebn0_db\": %s}",
        channel, sequence, time_tag.first_bit, first.sample, utc_format(first.utc_ns).text,
        time_source_name(first.source), time_tag_is_locked(time_tag) ? "true" : "false",
        time_tag_json_ebn0_db(time_tag).text);
}
