// The rules that tie one setting to another, or to this machine.
#include <math.h>
#include <unistd.h>

#include "daemon/config/settings.h"
#include "dsp/numbers.h"
#include "dsp/receiver.h"

#define REFUSE(settings, key, error, ...)                                                          \
    origin_refuse((settings)->origins[key], KEYS[key].name, error, __VA_ARGS__)

// Above the rounding in a difference of radio frequencies, and far below what the receiver notices.
static const double SAME_FREQUENCY_HZ = 1e-3;

static bool check_required(const struct settings *settings, enum settings_purpose purpose,
                           struct error *error)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const bool is_used = purpose == SETTINGS_FOR_DAEMON || KEYS[key].type != FIELD_ENDPOINT;
        if (KEYS[key].required && is_used && !settings->given[key])
            return REFUSE(settings, key, error, "is missing; expected %s",
                          field_accepted(&KEYS[key]).text);
    }
    return true;
}

static bool check_samples_per_bit(const struct settings *settings, struct error *error)
{
    const double sample_rate_hz = settings->input.sample_rate_hz;
    const double bit_rate_hz = settings->channel.signal.bit_rate_hz;
    const double samples_per_bit = sample_rate_hz / bit_rate_hz;
    if (samples_per_bit >= RECEIVER_MIN_SAMPLES_PER_BIT &&
        samples_per_bit <= RECEIVER_MAX_SAMPLES_PER_BIT)
        return true;
    return REFUSE(settings, KEY_SIGNAL_BIT_RATE, error,
                  "%.12g bit/s at an input.sample_rate of %.12g Hz is %g samples a bit; "
                  "expected %g to %g samples a bit, so %.12g to %.12g bit/s",
                  bit_rate_hz, sample_rate_hz, samples_per_bit, RECEIVER_MIN_SAMPLES_PER_BIT,
                  RECEIVER_MAX_SAMPLES_PER_BIT,
                  fmax(sample_rate_hz / RECEIVER_MAX_SAMPLES_PER_BIT, MIN_BIT_RATE_HZ),
                  fmin(sample_rate_hz / RECEIVER_MIN_SAMPLES_PER_BIT, MAX_BIT_RATE_HZ));
}

static bool derive_offset(struct settings *settings, struct error *error)
{
    struct signal_config *signal = &settings->channel.signal;
    const struct optional_number center_hz = settings->input.center_frequency_hz;
    if (!center_hz.is_set)
        return REFUSE(
            settings, KEY_SIGNAL_FREQUENCY, error,
            "needs input.center_frequency; give that, or signal.frequency_offset instead");

    const double offset_hz = signal->frequency_hz.value - center_hz.value;
    if (settings->given[KEY_SIGNAL_FREQUENCY_OFFSET] &&
        fabs(offset_hz - signal->frequency_offset_hz) > SAME_FREQUENCY_HZ)
        return REFUSE(
            settings, KEY_SIGNAL_FREQUENCY_OFFSET, error,
            "%.12g Hz contradicts signal.frequency; expected %.12g Hz, or only one of them",
            signal->frequency_offset_hz, offset_hz);
    signal->frequency_offset_hz = offset_hz;
    return true;
}

// The two keys say the same thing in two ways, so either one as a flag overrides the file's other.
static void prefer_carrier_flag(struct settings *settings)
{
    const bool offset_is_flag = settings->given[KEY_SIGNAL_FREQUENCY_OFFSET] &&
                                settings->origins[KEY_SIGNAL_FREQUENCY_OFFSET].line == 0;
    const bool frequency_is_flag =
        settings->given[KEY_SIGNAL_FREQUENCY] && settings->origins[KEY_SIGNAL_FREQUENCY].line == 0;
    if (offset_is_flag && !frequency_is_flag)
        settings->channel.signal.frequency_hz.is_set = false;
    if (frequency_is_flag && !offset_is_flag)
        settings->given[KEY_SIGNAL_FREQUENCY_OFFSET] = false;
}

static bool finish_carrier(struct settings *settings, struct error *error)
{
    prefer_carrier_flag(settings);
    const struct signal_config *signal = &settings->channel.signal;
    const bool is_absolute = signal->frequency_hz.is_set;
    if (is_absolute && !derive_offset(settings, error))
        return false;

    const double edge_hz = settings->input.sample_rate_hz / 2;
    const double center_hz = is_absolute ? settings->input.center_frequency_hz.value : 0;
    const enum key key = is_absolute ? KEY_SIGNAL_FREQUENCY : KEY_SIGNAL_FREQUENCY_OFFSET;
    return fabs(signal->frequency_offset_hz) <= edge_hz ||
           REFUSE(
               settings, key, error, "%.12g Hz is outside the capture; expected %.12g to %.12g Hz",
               center_hz + signal->frequency_offset_hz, center_hz - edge_hz, center_hz + edge_hz);
}

static bool finish_search_range(struct settings *settings, struct error *error)
{
    struct signal_config *signal = &settings->channel.signal;
    if (!signal->search_range_hz.is_set)
        signal->search_range_hz = (struct optional_number){true, signal->bit_rate_hz / 2};

    const double widest_hz = RECEIVER_MAX_SEARCH_RANGE * signal->bit_rate_hz;
    return signal->search_range_hz.value <= widest_hz ||
           REFUSE(settings, KEY_SIGNAL_SEARCH_RANGE, error,
                  "%.12g Hz is more than %g times the bit rate; expected 0 to %.12g Hz",
                  signal->search_range_hz.value, RECEIVER_MAX_SEARCH_RANGE, widest_hz);
}

static bool check_simd(const struct settings *settings, struct error *error)
{
    const int level = settings->channel.detector.simd;
    return level == CHOICE_AUTO || simd_is_usable((enum simd_level)level) ||
           REFUSE(settings, KEY_DETECTOR_SIMD, error,
                  "this CPU cannot run %s; expected auto, or %s at most",
                  simd_level_name((enum simd_level)level), simd_level_name(simd_best_level()));
}

static bool check_buffer(const struct settings *settings, struct error *error)
{
    const struct input_config *input = &settings->input;
    const double memory_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double bytes_per_ms =
        input->sample_rate_hz * (double)iq_sample_bytes(input->format) / 1e3;
    const double longest_ms = floor(memory_bytes / 2 / bytes_per_ms);
    return input->buffer_ms <= longest_ms ||
           REFUSE(settings, KEY_INPUT_BUFFER_MS, error,
                  "%g ms of input is %.1f GB, over half of this machine's memory; "
                  "expected at most %.0f ms",
                  input->buffer_ms, input->buffer_ms * bytes_per_ms / 1e9, longest_ms);
}

static bool check_endpoints(const struct settings *settings, struct error *error)
{
    const struct {
        const struct endpoint *endpoint;
        enum key key;
        enum attachment attachment;
    } sockets[] = {
        // Only the first may connect, so any later one can be taken as the bound one of a pair.
        {&settings->input.endpoint, KEY_INPUT_ENDPOINT,
         settings->input.bind ? ATTACH_BIND : ATTACH_CONNECT},
        {&settings->channel.output.endpoint, KEY_OUTPUT_ENDPOINT, ATTACH_BIND},
        {&settings->status_endpoint, KEY_STATUS_ENDPOINT, ATTACH_BIND},
    };
    for (size_t index = 0; index < COUNT_OF(sockets); index++) {
        const struct endpoint *endpoint = sockets[index].endpoint;
        struct error cause;
        if (!endpoint_check(endpoint, sockets[index].attachment, &cause))
            return REFUSE(settings, sockets[index].key, error, "%s", cause.text);
        for (size_t other = 0; other < index; other++)
            if (endpoint_clashes(endpoint, sockets[other].endpoint, sockets[other].attachment))
                return REFUSE(settings, sockets[index].key, error,
                              "%s clashes with %s; expected a port or path of its own",
                              endpoint->text, KEYS[sockets[other].key].name);
    }
    return true;
}

bool settings_finish(struct settings *settings, enum settings_purpose purpose, struct error *error)
{
    return check_required(settings, purpose, error) && check_samples_per_bit(settings, error) &&
           finish_carrier(settings, error) && finish_search_range(settings, error) &&
           check_simd(settings, error) &&
           (purpose == SETTINGS_FOR_FILE ||
            (check_buffer(settings, error) && check_endpoints(settings, error)));
}
