// A small file of text, read whole.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

// `what` names it in an error: "configuration". The text ends with a NUL after `length` bytes,
// and the caller frees it.
char *text_file_read(const char *path, const char *what, size_t *length, struct error *error);
