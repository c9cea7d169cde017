#include "daemon/status/terminal.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>

#include "dsp/base/numbers.h"

// Jansson's text is valid UTF-8, in which U+0080 to U+009F are controls too.
int terminal_print_text(const json_t *text)
{
    const unsigned char *next = (const unsigned char *)json_string_value(text);
    int bytes = 0;
    for (; next && *next; next++) {
        const bool is_high_control = next[0] == 0xC2 && next[1] < 0xA0;
        next += is_high_control;
        bytes += printf(is_high_control || iscntrl(*next) ? "\\x%02x" : "%c", *next);
    }
    return bytes;
}

const char *terminal_bar(double height)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const size_t count = COUNT_OF(bars);
    return bars[fewer((size_t)(fmin(fmax(height, 0), 1) * (double)count), count - 1)];
}
