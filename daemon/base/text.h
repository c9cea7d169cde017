// Numbers as people write them, and other small jobs on text.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A few words, returned by value so that they can be used within a call to printf.
struct phrase {
    char text[256];
};

// What does not fit is left off.
void phrase_append(struct phrase *phrase, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// If the text starts with the prefix, moves past it.
bool text_skip_prefix(const char **text, const char *prefix);

// Copies the text with every `mark` replaced. False if that does not fit in `size` bytes.
bool text_replace(char *result, size_t size, const char *text, const char *mark, const char *by);

// Reads a finite number such as 56000000, 56e6 or 56M. The suffixes are k, M and G, in either case.
bool text_to_number(const char *text, double *number);

// In few digits, but enough to read back as the same number.
struct phrase text_from_number(double number);

// To so many decimals, and never to -0, which would be printed with its sign.
double text_round(double number, int decimals);

// How many letters must be added, removed or changed to turn one into the other, ignoring case.
size_t text_distance(const char *first, const char *second);
