// Lines on standard error, for the journal or for the user.
#pragma once

#include <stdbool.h>

// Writes one line, after the program's name. Control characters are shown as escapes, so that a
// file's name or a setting can neither forge a line nor drive the terminal.
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The same, but the line is left out if it would block.
#define log_if_room(...) (log_has_room() ? log_line(__VA_ARGS__) : (void)0)

// False while whatever reads the log has fallen so far behind that a line would block.
bool log_has_room(void);
