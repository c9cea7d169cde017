// Reading a status object that came from elsewhere, and so may lack any member or hold any text.
#pragma once

#include <jansson.h>

// Empty unless it is text.
const char *status_text_at(const json_t *object, const char *member);

// 0 unless it is a number.
double status_number_at(const json_t *object, const char *member);

// Prints text as JSON would have it, less the quotes, so that it cannot drive the terminal. Returns
// how many bytes that took.
int status_print_safely(const json_t *text);

// One of eight bars, by how far from 0 to 1 the height is.
const char *status_bar(double height);
