#include "daemon/base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/base/numbers.h"

void phrase_append(struct phrase *phrase, const char *format, ...)
{
    const size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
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
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.15g", number);
    if (strtod(phrase.text, NULL) != number)
        snprintf(phrase.text, sizeof phrase.text, "%.17g", number);
    return phrase;
}

double text_round(double number, int decimals)
{
    const double scale = pow(10, decimals);
    return round(number * scale) / scale + 0.0;
}

size_t text_distance(const char *first, const char *second)
{
    enum {
        COMPARED_LETTERS = 63
    };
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
