#include "daemon/pcmfm/scan/tap.h"

#include <string.h>

#include "daemon/base/clock.h"

static const double PATIENCE_S = 5;

bool tap_is_meant(const char *operand)
{
    return strstr(operand, "://") != NULL;
}

static bool assign(struct settings *settings, enum key key, const char *flag, const char *value,
                   struct error *error)
{
    if (value && !is_flag(settings->top.mentions[key]))
        return settings_assign(settings, &settings->top, key, value,
                               (struct origin){.source = flag}, error);
    return settings->top.mentions[key].given ||
           error_set(error, "a stream does not tell its %s: give %s (%s)", KEYS[key].name, flag,
                     field_accepted(&KEYS[key]).text);
}

bool tap_describe(const char *endpoint, const struct capture_flags *flags,
                  const struct text_list *assignments, struct settings *settings,
                  struct error *error)
{
    if (flags->start_s > 0 || flags->duration_s.is_set || flags->iq_channel.is_set)
        return error_set(error,
                         "--start, --duration and --iq-channel need a capture, not an endpoint");
    return settings_override(settings, assignments, error) &&
           assign(settings, KEY_INPUT_ENDPOINT, "IN", endpoint, error) &&
           assign(settings, KEY_INPUT_FORMAT, "--format", flags->format, error) &&
           assign(settings, KEY_INPUT_SAMPLE_RATE, "--sample-rate", flags->sample_rate, error) &&
           settings_finish_input(settings, error);
}

bool tap_open(struct tap *tap, const struct input_config *input, struct stop_signal stop,
              struct error *error)
{
    tap->stop = stop;
    tap->inlet = inlet_open(input, &tap->report, error);
    return tap->inlet && message_socket_attach(inlet_socket(tap->inlet), error);
}

void tap_close(struct tap *tap)
{
    inlet_close(tap->inlet);
}

bool tap_read(struct tap *tap, struct sample_run *run, struct error *error)
{
    const double deadline_s = clock_now_s() + PATIENCE_S;
    *run = (struct sample_run){0};
    while (run->count == 0 && !stop_signal_wait(tap->stop, 0)) {
        if (clock_now_s() > deadline_s)
            return tap->has_had_samples ||
                   error_set(error,
                             "no samples came from %s within %g s; check the sender, or --set "
                             "input.socket, input.bind and input.topic",
                             inlet_socket(tap->inlet)->address.endpoint.text, PATIENCE_S);
        struct stream_piece piece;
        const enum inlet_result result = inlet_next(tap->inlet, true, &piece, error);
        if (result == INLET_FAILED)
            return false;
        if (result == INLET_PIECE)
            *run = piece.run;
    }
    tap->has_had_samples = true;
    return true;
}
