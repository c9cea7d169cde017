// Small jobs on text. UTF-8 (RFC 3629) is decoded and classified by libutf8proc.
#include "daemon/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "dsp/base/numbers.h"
#include "dsp/base/utf8.h"

enum {
    MAX_FILE_BYTES = 1 << 20, // far more than any configuration, and far less than a capture
    COMPARED_LETTERS = 63,    // by text_distance; more than any key has
};

__attribute__((format(printf, 2, 0))) static void append_list(struct phrase *phrase,
                                                              const char *format, va_list arguments)
{
    const size_t used = strlen(phrase->text), size = sizeof phrase->text;
    const size_t added = (size_t)vsnprintf(phrase->text + used, size - used, format, arguments);
    phrase->text[utf8_fitting_bytes(phrase->text, used + added, size - 1)] = '\0';
}

void phrase_append(struct phrase *phrase, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_list(phrase, format, arguments);
    va_end(arguments);
}

struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase = {""};
    va_list arguments;
    va_start(arguments, format);
    append_list(&phrase, format, arguments);
    va_end(arguments);
    return phrase;
}

bool text_skip_prefix(const char **text, const char *prefix)
{
    const bool has_prefix = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += has_prefix ? strlen(prefix) : 0;
    return has_prefix;
}

bool text_replace(char *result, size_t size, const char *text, const char *mark, const char *by)
{
    size_t used = 0;
    while (*text) {
        const bool is_mark = text_skip_prefix(&text, mark);
        const size_t length = is_mark ? strlen(by) : 1;
        if (used + length >= size)
            return false;
        memcpy(result + used, is_mark ? by : text++, length);
        used += length;
    }
    result[used] = '\0';
    return true;
}

bool text_to_number(const char *text, double *number)
{
    // The suffix becomes an exponent, because 1.1 * 1000 is not the double nearest to 1100.
    static const char suffixes[] = "kmg";
    const size_t digits = strspn(text, "+-.0123456789");
    const char *suffix = strchr(suffixes, tolower((unsigned char)text[digits]));
    struct phrase expanded = {""};
    if (suffix && strlen(text) == digits + 1 && digits < sizeof expanded.text / 2) {
        phrase_append(&expanded, "%.*se%d", (int)digits, text, 3 * (int)(suffix - suffixes + 1));
        text = expanded.text;
    }
    char *end;
    *number = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*number);
}

struct phrase text_from_number(double number)
{
    // 17 digits always read back exactly, but 15 usually do, and show 0.1 as 0.1.
    const struct phrase brief = phrase_format("%.15g", number);
    return strtod(brief.text, NULL) == number ? brief : phrase_format("%.17g", number);
}

double text_round(double number, int decimals)
{
    const double scale = pow(10, decimals);
    return round(number * scale) / scale + 0.0; // -0 + 0 is +0
}

// The Wagner-Fischer algorithm, keeping one row of its matrix.
size_t text_distance(const char *first, const char *second)
{
    const size_t columns = strnlen(second, COMPARED_LETTERS);
    size_t row[COMPARED_LETTERS + 1];
    for (size_t column = 0; column <= columns; column++)
        row[column] = column;

    for (const char *letter = first; *letter; letter++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= columns; column++) {
            const size_t changed = diagonal + (strncasecmp(letter, &second[column - 1], 1) != 0);
            diagonal = row[column];
            row[column] = fewer(changed, fewer(row[column], row[column - 1]) + 1);
        }
    }
    return row[columns];
}

struct sanitized_text text_sanitize(const char *bytes, enum text_use use)
{
    struct sanitized_text result;
    char *out = result.text;
    const utf8proc_uint8_t *next = (const utf8proc_uint8_t *)bytes;
    const utf8proc_uint8_t *end =
        next + utf8_fitting_bytes(bytes, strlen(bytes), MAX_SHOWN_TEXT_BYTES);
    while (next < end) {
        utf8proc_int32_t code;
        const utf8proc_ssize_t length = utf8proc_iterate(next, end - next, &code);
        const bool is_valid = length > 0;
        if (is_valid && (use == TEXT_FOR_JSON || utf8proc_category(code) != UTF8PROC_CATEGORY_CC))
            out = mempcpy(out, next, (size_t)length);
        else if (use == TEXT_FOR_JSON)
            *out++ = '?';
        else // the last control character is U+009F, so two digits are enough
            out += snprintf(out, ESCAPE_BYTES + 1, "\\x%02x", is_valid ? (uint8_t)code : *next);
        next += is_valid ? length : 1;
    }
    *out = '\0';
    return result;
}

char *text_file_read(const char *path, const char *what, size_t *length, struct error *error)
{
    FILE *file = fopen(path, "re");
    char *text = file ? calloc(MAX_FILE_BYTES + 1, 1) : NULL;
    *length = text ? fread(text, 1, MAX_FILE_BYTES, file) : 0;

    bool is_read = true;
    if (!text || ferror(file))
        is_read = error_set(error, "%s: cannot read the %s: %s", path, what, strerror(errno));
    else if (*length == MAX_FILE_BYTES)
        is_read =
            error_set(error, "%s: is too long for a %s; expected less than 1 MiB", path, what);

    if (file)
        fclose(file);
    if (is_read)
        return text;
    free(text);
    return NULL;
}
