// The output of `pcmfm status`: a daemon's status, laid out for a person.
#pragma once

#include "daemon/status/figure.h"

// To standard output. What the status lacks, or has in another form, is left out or shown as "-".
void status_text_print(const json_t *status);

// What `pcmfm status --watch` shares with it.

// A number with the decimals that its row asks for, and no unit; "-" if `value` is no number.
struct phrase status_text_number(const struct figure *figure, const json_t *value);

// Prints text that came from the daemon, with controls escaped. Returns how many bytes that took.
int status_text_print_escaped(const char *text);

// One of eight block characters, for a height from 0 to 1.
const char *status_text_bar(double height);
