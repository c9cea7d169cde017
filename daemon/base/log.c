// The log is standard error, which systemd passes to the journal.
#include "daemon/base/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/text.h"

void log_line(const char *format, ...)
{
    char line[MAX_SHOWN_TEXT_BYTES + 2]; // a byte over, so that text_sanitize makes any cut
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name,
            text_sanitize(line, TEXT_FOR_TERMINAL).text);
}

bool log_has_room(void)
{
    struct pollfd log = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&log, 1, 0) != 0;
}
