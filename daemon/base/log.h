// Lines on standard error, for the journal or for the user.
#pragma once

#include <stdbool.h>

// Writes one line, after the program's name. The whole line goes through text_sanitize, so its
// arguments may come from anywhere.
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The same, but the line is left out if it would block.
#define log_if_room(...) (log_has_room() ? log_line(__VA_ARGS__) : (void)0)

// False while whatever reads the log has fallen so far behind that a line would block.
bool log_has_room(void);
