#include "daemon/tool/terminal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/numbers.h"

int terminal_print_text(const json_t *text)
{
    char *quoted = json_is_string(text) ? json_dumps(text, JSON_ENCODE_ANY) : NULL;
    const int bytes = quoted ? printf("%.*s", (int)strlen(quoted) - 2, quoted + 1) : 0;
    free(quoted);
    return bytes;
}

const char *terminal_bar(double height)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t count = COUNT_OF(bars);
    return bars[fewer((size_t)(fmin(fmax(height, 0), 1) * (double)count), count - 1)];
}
