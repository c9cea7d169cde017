// Fills in patterns for file names, and numbers the names that are taken.
#include "daemon/sink/file_series.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/base/utc.h"

bool file_pattern_check(const char *pattern, struct error *error)
{
    const char *slash = strrchr(pattern, '/');
    if ((slash && slash[1] == '\0') || strcmp(pattern, "-") == 0)
        return error_set(error, "names no file; expected a path such as flight-" UTC_MARK);
    for (const char *brace = pattern; (brace = strchr(brace, '{'));) {
        if (text_skip_prefix(&brace, CHANNEL_MARK))
            continue;
        if (!text_skip_prefix(&brace, UTC_MARK))
            return error_set(error, "has an unknown mark; expected " CHANNEL_MARK " or " UTC_MARK);
        if (strchr(brace, '/'))
            return error_set(error, "folders are not created; expected " UTC_MARK
                                    " only in the file's own name");
    }
    return true;
}

bool file_pattern_fill(const char *pattern, const char *channel, int64_t utc_ns,
                       char path[PATH_MAX])
{
    char named[PATH_MAX];
    return text_replace(named, PATH_MAX, pattern, CHANNEL_MARK, channel) &&
           text_replace(path, PATH_MAX, named, UTC_MARK, utc_format_compact(utc_ns).text);
}

bool file_series_name(struct file_series *series, int64_t utc_ns)
{
    if (!file_pattern_fill(series->pattern, series->channel, utc_ns, series->path))
        return false;
    if (strcmp(series->path, series->wanted_path) != 0)
        series->number = 0;
    memcpy(series->wanted_path, series->path, PATH_MAX);
    return true;
}

int file_create_new(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int file_series_create(struct file_series *series)
{
    const char *wanted = series->wanted_path;
    const char *name = basename(wanted), *dot = strrchr(name, '.');
    const char *extension = dot && dot > name ? dot : strchr(name, '\0');
    for (;; series->number++) {
        struct phrase number = {""};
        if (series->number > 0)
            phrase_append(&number, "-%03u", series->number);
        if (snprintf(series->path, PATH_MAX, "%.*s%s%s", (int)(extension - wanted), wanted,
                     number.text, extension) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        const int fd = file_create_new(series->path);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}
