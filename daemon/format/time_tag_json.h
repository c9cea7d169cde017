// A stamp's members as JSON text. It is made on the sample path, where Jansson would allocate; no
// text in it needs escaping.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/message.h"

enum {
    MAX_HEADER_BYTES = 320
};

struct json_number {
    char text[16];
};

// null without lock.
struct json_number time_tag_json_ebn0_db(struct time_tag time_tag);

// What `output.header` puts before a message. Returns its length.
size_t time_tag_json_header(char text[MAX_HEADER_BYTES], const char *channel, uint64_t sequence,
                            struct time_tag time_tag, struct timeline *timeline);
