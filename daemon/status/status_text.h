// A daemon's status, laid out for a person.
#pragma once

#include <jansson.h>

// To standard output. What the status lacks, or has in another form, is left out or shown as "-".
void status_text_print(const json_t *status);
