#include "daemon/pcmfm/echo_flag.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "dsp/base/numbers.h"

enum {
    NEEDED_PARTS = 2,
    LONGEST_DELAY_BITS = MAX_ECHO_DELAY_BITS / 2, // a bit may be two symbols
};

#define AT(member) offsetof(struct echo, member)

static const struct field PARTS[] = {
    {"GAIN", AT(gain), FIELD_NUMBER, .max = 100},
    {"BITS", AT(delay_bits), FIELD_NUMBER, .max = LONGEST_DELAY_BITS},
    {"DEG", AT(phase_cycles), FIELD_NUMBER, .min = -360, .max = 360}, // divided once read
    {"HZ", AT(doppler_hz), FIELD_NUMBER, .min = -1e6, .max = 1e6, .unit = "Hz"},
};

static bool parse_echo(const char *text, struct echo *echo, struct error *error)
{
    char copy[128];
    const bool fits = (size_t)snprintf(copy, sizeof copy, "%s", text) < sizeof copy;
    char *rest = copy;
    size_t count = 0;
    for (struct error cause; fits && rest && count < COUNT_OF(PARTS); count++)
        if (!field_parse(&PARTS[count], strsep(&rest, ","), echo, &cause))
            return error_set(error, "--echo: %s: %s", PARTS[count].name, cause.text);
    return (count >= NEEDED_PARTS && !rest) ||
           error_set(error, "--echo: \"%.120s\" is not accepted; expected " ECHO_FORM, text);
}

bool echo_flags_parse(const struct text_list *texts, int symbols_per_bit,
                      struct generator_settings *signal, struct error *error)
{
    if (texts->count > MAX_ECHOES)
        return error_set(error, "--echo: expected at most %d of them", MAX_ECHOES);
    for (size_t index = 0; index < texts->count; index++) {
        struct echo echo = {0};
        if (!parse_echo(texts->items[index], &echo, error))
            return false;
        const double edge_hz = signal->sample_rate_hz / 2;
        if (fabs(echo.doppler_hz) > edge_hz)
            return error_set(error, "--echo: HZ: expected %.12g to %.12g Hz at this sample rate",
                             -edge_hz, edge_hz);
        echo.delay_bits *= symbols_per_bit;
        echo.phase_cycles /= 360;
        signal->echoes[signal->echo_count++] = echo;
    }
    return true;
}
