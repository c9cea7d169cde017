// How every layer reports a failure: a sentence for the user, filled in where the cause is known.
#pragma once

#include <stdbool.h>

struct error {
    char text[512];
};

// Always returns false, so that a function can end with `return error_set(...)`.
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
