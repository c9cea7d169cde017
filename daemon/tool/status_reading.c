#include "daemon/tool/status_reading.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/numbers.h"

const char *status_text_at(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

double status_number_at(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}

int status_print_safely(const json_t *text)
{
    char *quoted = json_is_string(text) ? json_dumps(text, JSON_ENCODE_ANY) : NULL;
    const int bytes = quoted ? printf("%.*s", (int)strlen(quoted) - 2, quoted + 1) : 0;
    free(quoted);
    return bytes;
}

const char *status_bar(double height)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t count = COUNT_OF(bars);
    return bars[fewer((size_t)(fmin(fmax(height, 0), 1) * (double)count), count - 1)];
}
