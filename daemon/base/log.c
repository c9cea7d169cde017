#include "daemon/base/log.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 1024,
    ESCAPE_BYTES = sizeof "\\x00" - 1,
};

void log_line(const char *format, ...)
{
    char line[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    char shown[MAX_LINE_BYTES * ESCAPE_BYTES];
    size_t used = 0;
    for (const char *letter = line; *letter; letter++) {
        const unsigned char byte = (unsigned char)*letter;
        used += (size_t)snprintf(shown + used, sizeof shown - used,
                                 iscntrl(byte) ? "\\x%02x" : "%c", byte);
    }
    fprintf(stderr, "%s: %.*s\n", program_invocation_short_name, (int)used, shown);
}

bool log_has_room(void)
{
    struct pollfd log = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&log, 1, 0) != 0;
}
