// Prepares a configuration's text so that libconfig cannot misread it.
#pragma once

#include <stddef.h>

#include "dsp/base/error.h"

// libconfig 1.5 silently wraps 2250500000 to a negative number, and fails on a byte order mark. So
// the mark is dropped, line ends become '\n', and every bare value is put in quotes: values then
// reach the same parser as those of --set, just as they were written. Lines keep their numbers.
// `text` ends with a NUL after `length` bytes. The caller frees the result.
char *libconfig_input_prepare(const char *text, size_t length, const char *path,
                              struct error *error);
