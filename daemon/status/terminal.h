// What the two layouts of a status share.
#pragma once

#include <jansson.h>

// Prints any text, with its control characters as \xNN so that it cannot drive the terminal.
// Returns how many bytes that took.
int terminal_print_text(const json_t *text);

// One of eight bars, by how far from 0 to 1 the height is.
const char *terminal_bar(double height);
