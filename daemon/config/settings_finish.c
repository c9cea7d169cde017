// The rules that tie one setting to another, or to this machine.
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "daemon/config/finish.h"
#include "dsp/receiver/receiver.h"

// Above the rounding in a difference of radio frequencies, and far below what the receiver notices.
static const double SAME_FREQUENCY_HZ = 1e-3;

static bool check_required(const struct channel_config *scope, bool of_channel,
                           enum settings_purpose purpose, struct error *error)
{
    for (enum key key = 0; key < KEY_COUNT; key++) {
        const bool is_used = purpose == SETTINGS_FOR_DAEMON || KEYS[key].type != FIELD_ENDPOINT;
        if (KEYS[key].required && is_used && key_is_of_channel(key) == of_channel &&
            !scope->mentions[key].given)
            return REFUSE(scope, key, error, "is missing; expected %s",
                          field_accepted(&KEYS[key]).text);
    }
    return true;
}

// The carrier has two keys, and a channel that gives it by one takes neither from the top. Nor does
// one with a sync pattern of its own take the length of another.
static bool is_inherited(const struct channel_config *channel, enum key key)
{
    const struct mention *mentions = channel->mentions;
    if (mentions[key].given)
        return false;
    if (key == KEY_SIGNAL_FREQUENCY_OFFSET || key == KEY_SIGNAL_FREQUENCY)
        return !mentions[KEY_SIGNAL_FREQUENCY_OFFSET].given && !channel->signal.frequency_hz.is_set;
    return key != KEY_PCM_SYNC_BITS || !mentions[KEY_PCM_SYNC_PATTERN].given;
}

static void inherit(struct channel_config *channel, const struct channel_config *top)
{
    const struct channel_config own = *channel;
    for (enum key key = FIRST_CHANNEL_KEY; key < FIRST_OUTPUT_KEY; key++) {
        if (!is_inherited(&own, key))
            continue;
        field_copy(&KEYS[key], top, channel);
        if (top->mentions[key].given || !channel->is_listed)
            channel->mentions[key] = top->mentions[key];
    }
    if (!channel->is_listed) {
        channel->output_count = top->output_count;
        memcpy(channel->outputs, top->outputs, sizeof channel->outputs);
    }
}

static bool check_samples_per_bit(const struct input_config *input,
                                  const struct channel_config *channel, struct error *error)
{
    const double sample_rate_hz = input->sample_rate_hz;
    const double bit_rate_hz = channel->signal.bit_rate_hz;
    const double samples_per_bit = sample_rate_hz / bit_rate_hz;
    const double fewest = RECEIVER_MIN_SAMPLES_PER_BIT * symbols_per_bit(channel->pcm.code);
    if (samples_per_bit >= fewest && samples_per_bit <= RECEIVER_MAX_SAMPLES_PER_BIT)
        return true;
    return REFUSE(channel, KEY_SIGNAL_BIT_RATE, error,
                  "%.12g bit/s at an input.sample_rate of %.12g Hz is %g samples a bit; "
                  "expected %g to %g samples a bit for %s, so %.12g to %.12g bit/s",
                  bit_rate_hz, sample_rate_hz, samples_per_bit, fewest,
                  RECEIVER_MAX_SAMPLES_PER_BIT, choice_name(CODE_CHOICES, (int)channel->pcm.code),
                  fmax(sample_rate_hz / RECEIVER_MAX_SAMPLES_PER_BIT, MIN_BIT_RATE_HZ),
                  fmin(sample_rate_hz / fewest, MAX_BIT_RATE_HZ));
}

static bool derive_offset(const struct input_config *input, struct channel_config *channel,
                          struct error *error)
{
    struct signal_config *signal = &channel->signal;
    const struct optional_number center_hz = input->center_frequency_hz;
    if (!center_hz.is_set)
        return REFUSE(
            channel, KEY_SIGNAL_FREQUENCY, error,
            "needs input.center_frequency; give that, or signal.frequency_offset instead");

    const double offset_hz = signal->frequency_hz.value - center_hz.value;
    if (channel->mentions[KEY_SIGNAL_FREQUENCY_OFFSET].given &&
        fabs(offset_hz - signal->frequency_offset_hz) > SAME_FREQUENCY_HZ)
        return REFUSE(
            channel, KEY_SIGNAL_FREQUENCY_OFFSET, error,
            "%.12g Hz contradicts signal.frequency; expected %.12g Hz, or only one of them",
            signal->frequency_offset_hz, offset_hz);
    signal->frequency_offset_hz = offset_hz;
    return true;
}

// The two keys say the same thing in two ways, so either one as a flag overrides the file's other.
static void prefer_carrier_flag(struct channel_config *channel)
{
    const bool offset_is_flag = is_flag(channel->mentions[KEY_SIGNAL_FREQUENCY_OFFSET]);
    const bool frequency_is_flag = is_flag(channel->mentions[KEY_SIGNAL_FREQUENCY]);
    if (offset_is_flag && !frequency_is_flag)
        channel->signal.frequency_hz.is_set = false;
    if (frequency_is_flag && !offset_is_flag)
        channel->mentions[KEY_SIGNAL_FREQUENCY_OFFSET].given = false;
}

static bool finish_carrier(const struct input_config *input, struct channel_config *channel,
                           struct error *error)
{
    prefer_carrier_flag(channel);
    const struct signal_config *signal = &channel->signal;
    const bool is_absolute = signal->frequency_hz.is_set;
    if (is_absolute && !derive_offset(input, channel, error))
        return false;

    const double edge_hz = input->sample_rate_hz / 2;
    const double center_hz = is_absolute ? input->center_frequency_hz.value : 0;
    const enum key key = is_absolute ? KEY_SIGNAL_FREQUENCY : KEY_SIGNAL_FREQUENCY_OFFSET;
    return fabs(signal->frequency_offset_hz) <= edge_hz ||
           REFUSE(
               channel, key, error, "%.12g Hz is outside the capture; expected %.12g to %.12g Hz",
               center_hz + signal->frequency_offset_hz, center_hz - edge_hz, center_hz + edge_hz);
}

static bool finish_search_range(struct channel_config *channel, struct error *error)
{
    struct signal_config *signal = &channel->signal;
    if (!signal->search_range_hz.is_set)
        signal->search_range_hz = (struct optional_number){true, signal->bit_rate_hz / 2};

    const double widest_hz = RECEIVER_MAX_SEARCH_RANGE * signal->bit_rate_hz;
    return signal->search_range_hz.value <= widest_hz ||
           REFUSE(channel, KEY_SIGNAL_SEARCH_RANGE, error,
                  "%.12g Hz is more than %g times the bit rate; expected 0 to %.12g Hz",
                  signal->search_range_hz.value, RECEIVER_MAX_SEARCH_RANGE, widest_hz);
}

static bool check_simd(const struct channel_config *channel, struct error *error)
{
    const int level = channel->detector.simd;
    return level == CHOICE_AUTO || simd_is_usable((enum simd_level)level) ||
           REFUSE(channel, KEY_DETECTOR_SIMD, error,
                  "this CPU cannot run %s; expected auto, or %s at most",
                  simd_level_name((enum simd_level)level), simd_level_name(simd_best_level()));
}

double machine_memory_bytes(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

static bool check_buffer(const struct settings *settings, struct error *error)
{
    const struct input_config *input = &settings->input;
    const double bytes_per_ms =
        input->sample_rate_hz * (double)iq_sample_bytes(input->format) / 1e3;
    const double longest_ms = floor(machine_memory_bytes() / 2 / bytes_per_ms);
    return input->buffer_ms <= longest_ms ||
           REFUSE(&settings->top, KEY_INPUT_BUFFER_MS, error,
                  "%g ms of input is %.1f GB, over half of this machine's memory; "
                  "expected at most %.0f ms",
                  input->buffer_ms, input->buffer_ms * bytes_per_ms / 1e9, longest_ms);
}

static bool finish_channel(const struct settings *settings, struct channel_config *channel,
                           enum settings_purpose purpose, struct error *error)
{
    inherit(channel, &settings->top);
    if (!check_required(channel, true, purpose, error) ||
        !check_samples_per_bit(&settings->input, channel, error) ||
        !finish_carrier(&settings->input, channel, error) || !finish_search_range(channel, error))
        return false;
    return check_simd(channel, error) && finish_pcm(channel, error) &&
           finish_outputs(channel, purpose, error);
}

bool settings_finish(struct settings *settings, enum settings_purpose purpose, struct error *error)
{
    if (!check_required(&settings->top, false, purpose, error) ||
        !check_top_output(settings, error))
        return false;
    for (size_t index = 0; index < settings->channel_count; index++)
        if (!finish_channel(settings, &settings->channels[index], purpose, error))
            return false;
    return purpose == SETTINGS_FOR_FILE ||
           (check_buffer(settings, error) && settings_finish_input(settings, error) &&
            finish_destinations(settings, error));
}
