#include "dsp/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "dsp/base/utf8.h"

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->text[utf8_fitting_bytes(error->text, (size_t)length, sizeof error->text - 1)] = '\0';
    return false;
}
