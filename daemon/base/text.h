// Text: building short phrases, reading and writing numbers, reading a small file, and making a
// user's bytes safe to show.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "dsp/base/error.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF" // U+FEFF in UTF-8

enum {
    MAX_SHOWN_TEXT_BYTES = 1024, // the longest line of the log, and the longest file name
    ESCAPE_BYTES = sizeof "\\x00" - 1,
};

// A short string that is returned by value, so that it can be an argument of printf.
struct phrase {
    char text[256];
};

// These make a phrase, and add to one, as printf would. What does not fit is left off, in whole
// characters.
struct phrase phrase_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void phrase_append(struct phrase *phrase, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// If the text starts with the prefix, moves past it and returns true.
bool text_skip_prefix(const char **text, const char *prefix);

// Copies the text with every `mark` replaced. False if that does not fit in `size` bytes.
bool text_replace(char *result, size_t size, const char *text, const char *mark, const char *by);

// The Levenshtein distance, ignoring case: how many letters must be added, removed or changed.
size_t text_distance(const char *first, const char *second);

// Reads a finite number such as 56000000, 56e6 or 56M. The suffixes are k, M and G, in either case.
bool text_to_number(const char *text, double *number);

// Writes a number in few digits, but in enough to read back as the same number.
struct phrase text_from_number(double number);

// Rounds to so many decimals, and never to -0, which would be printed with its sign.
double text_round(double number, int decimals);

enum text_use {
    // A byte that is not UTF-8 becomes "?". JSON and Prometheus have their own escapes for the
    // rest.
    TEXT_FOR_JSON,
    // Such a byte, and any control character, becomes \xNN. The text can then neither forge a line
    // of the log nor send commands to a terminal.
    TEXT_FOR_TERMINAL,
};

struct sanitized_text {
    char text[MAX_SHOWN_TEXT_BYTES * ESCAPE_BYTES + 1];
};

// Makes valid UTF-8 of any bytes, such as a path or a peer's reply. All text from outside goes
// through here before it is shown. Characters beyond MAX_SHOWN_TEXT_BYTES are left off.
struct sanitized_text text_sanitize(const char *bytes, enum text_use use);

// Reads a whole file of under 1 MiB, and adds a NUL after its `length` bytes. The caller frees the
// result. `what` names the file in an error, for example "configuration".
char *text_file_read(const char *path, const char *what, size_t *length, struct error *error);
