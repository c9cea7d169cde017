// UTC as nanoseconds since 1970, without leap seconds, and as ISO 8601 text.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define UTC_FORMS "a time from 1970 to 2199, such as 2025-03-14T12:34:56.5Z"
#define NS_PER_S  INT64_C(1000000000)
#define UTC_END_S INT64_C(7258118400) // the end of 2199; 64 bits of nanoseconds end in 2262

struct utc_text {
    char text[sizeof "2025-03-14T12:34:56.123456789Z"];
};

// Takes the form with or without separators, a space for the T, and an offset or nothing for the Z.
// A leap second reads as the second before it, so that times counted on from it are right once it
// has passed.
bool utc_parse(const char *text, int64_t *utc_ns);

// To the nanosecond.
struct utc_text utc_format(int64_t utc_ns);

// To the second, and fit for a file's name: 20250314T123456Z.
struct utc_text utc_format_compact(int64_t utc_ns);

struct tm utc_calendar(int64_t utc_ns);
int64_t utc_now_ns(void);
