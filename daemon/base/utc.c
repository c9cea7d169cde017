// Reads and writes ISO 8601 times. strptime is too lax for this: it takes 30 February, and fields
// with any number of digits.
#include "daemon/base/utc.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum {
    TM_FIRST_YEAR = 1900,
    LEAP_SECOND = 60, // as in 23:59:60
    DAY_S = 86400,
};

// Moves past the next character if it is one of `letters`.
static bool skip_any(const char **text, const char *letters)
{
    const bool is_there = **text != '\0' && strchr(letters, **text);
    *text += is_there;
    return is_there;
}

// Reads exactly that many digits, after one of the separators if it is there.
static bool read_digits(const char **text, const char *separators, int digits, int *number)
{
    skip_any(text, separators);
    for (*number = 0; digits > 0 && isdigit((unsigned char)**text); digits--)
        *number = 10 * *number + *(*text)++ - '0';
    return digits == 0;
}

static bool read_calendar(const char **text, int64_t *utc_s, bool *is_leap_second)
{
    struct tm given = {0};
    if (!read_digits(text, "", 4, &given.tm_year) || !read_digits(text, "-", 2, &given.tm_mon) ||
        !read_digits(text, "-", 2, &given.tm_mday) || !skip_any(text, "Tt ") ||
        !read_digits(text, "", 2, &given.tm_hour) || !read_digits(text, ":", 2, &given.tm_min) ||
        !read_digits(text, ":", 2, &given.tm_sec))
        return false;
    given.tm_year -= TM_FIRST_YEAR;
    given.tm_mon -= 1;
    *is_leap_second = given.tm_sec == LEAP_SECOND;
    given.tm_sec -= *is_leap_second;
    struct tm normalised = given; // timegm turns 30 February into March, and so on
    *utc_s = timegm(&normalised);
    return normalised.tm_mon == given.tm_mon && normalised.tm_mday == given.tm_mday &&
           normalised.tm_hour == given.tm_hour && normalised.tm_min == given.tm_min;
}

static bool read_fraction(const char **text, int64_t *fraction_ns)
{
    *fraction_ns = 0;
    if (!skip_any(text, ".,"))
        return true;
    const char *first = *text;
    for (int64_t weight = NS_PER_S / 10; isdigit((unsigned char)**text); weight /= 10)
        *fraction_ns += weight * (*(*text)++ - '0');
    return *text > first;
}

// Reads the time zone: nothing, Z, +hh, +hhmm or +hh:mm, or the same with a minus.
static bool read_offset(const char **text, int *ahead_s)
{
    *ahead_s = 0;
    if (**text == '\0' || skip_any(text, "Zz"))
        return true;
    const int sign = **text == '-' ? -1 : 1;
    int hours, minutes = 0;
    if (!skip_any(text, "+-") || !read_digits(text, "", 2, &hours) ||
        (**text != '\0' && !read_digits(text, ":", 2, &minutes)))
        return false;
    *ahead_s = sign * 60 * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
}

bool utc_parse(const char *text, int64_t *utc_ns)
{
    int64_t local_s, fraction_ns;
    int ahead_s;
    bool is_leap_second;
    if (!read_calendar(&text, &local_s, &is_leap_second) || !read_fraction(&text, &fraction_ns) ||
        !read_offset(&text, &ahead_s) || *text != '\0' || local_s < ahead_s ||
        local_s - ahead_s >= UTC_END_S || (is_leap_second && (local_s - ahead_s + 1) % DAY_S != 0))
        return false;
    *utc_ns = (local_s - ahead_s) * NS_PER_S + fraction_ns;
    return true;
}

struct tm utc_calendar(int64_t utc_ns)
{
    const time_t utc_s = utc_ns / NS_PER_S;
    struct tm calendar;
    gmtime_r(&utc_s, &calendar);
    return calendar;
}

struct utc_text utc_format(int64_t utc_ns)
{
    const struct tm calendar = utc_calendar(utc_ns);
    struct utc_text shown;
    const size_t used = strftime(shown.text, sizeof shown.text, "%Y-%m-%dT%H:%M:%S", &calendar);
    snprintf(shown.text + used, sizeof shown.text - used, ".%09dZ", (int)(utc_ns % NS_PER_S));
    return shown;
}

struct utc_text utc_format_compact(int64_t utc_ns)
{
    const struct tm calendar = utc_calendar(utc_ns);
    struct utc_text shown;
    strftime(shown.text, sizeof shown.text, "%Y%m%dT%H%M%SZ", &calendar);
    return shown;
}

int64_t utc_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}
