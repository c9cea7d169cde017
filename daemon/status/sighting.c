// Width alone cannot tell a high rate from a wide index, so one of them is named only where the
// keying was measured, or where no index could explain the width.
#include "daemon/status/sighting.h"

#include "dsp/receiver/receiver_settings.h"

// PCM/FM is from 0.4 to 1.3 symbol rates wide, up to the highest index that `auto` finds.
static const double NARROWEST_FIT = 0.35, WIDEST_FIT = 1.7;
static const double LOWEST_AUTO_INDEX = 0.45, HIGHEST_AUTO_INDEX = 1.05;
// The receiver bears 1 %, and the keying tells the rate to about as much again.
static const double RATE_TOLERANCE = 0.02;
// As a factor, of a width, a rate or an index.
static const double CLEARLY_OTHER = 1.4;
// The receiver locks from about 2 dB, and the survey's figure is good to 1 dB.
static const double WEAKEST_EBN0 = 2;

static bool is_in_range(const struct channel_config *channel, double centre_hz)
{
    return fabs(centre_hz - channel->signal.frequency_offset_hz) <=
           channel->signal.search_range_hz.value;
}

static bool is_too_narrow(struct sighting sighting, const struct channel_config *channel)
{
    return sighting.width_hz < NARROWEST_FIT * symbol_rate_hz(channel);
}

static double widest_fit_hz(const struct channel_config *channel)
{
    return fmax(WIDEST_FIT, channel->signal.mod_index.value + 1) * symbol_rate_hz(channel);
}

static bool is_too_wide(struct sighting sighting, const struct channel_config *channel)
{
    return sighting.width_hz > widest_fit_hz(channel);
}

// The right width says most, and then the place.
int sighting_likelihood(struct sighting sighting, const struct channel_config *channel)
{
    const bool has_its_width = !is_too_narrow(sighting, channel) && !is_too_wide(sighting, channel);
    return 4 * has_its_width + 2 * is_in_range(channel, sighting.centre_hz) +
           is_in_range(channel, -sighting.centre_hz);
}

bool sighting_belies_lock(struct sighting sighting, const struct channel_config *channel,
                          double heard_mod_index)
{
    const double rates = sighting.symbol_rate_hz / symbol_rate_hz(channel);
    const double indices = sighting.spacing_hz / symbol_rate_hz(channel) / heard_mod_index;
    return rates > 0 && is_in_range(channel, sighting.centre_hz) &&
           (fmax(rates, 1 / rates) > CLEARLY_OTHER || fmax(indices, 1 / indices) > CLEARLY_OTHER);
}

static bool is_index_sought(const struct signal_config *signal, double index)
{
    return signal->mod_index.is_set ? fabs(index / signal->mod_index.value - 1) < INDEX_TOLERANCE
                                    : index > LOWEST_AUTO_INDEX && index < HIGHEST_AUTO_INDEX;
}

// To a hundredth of `scale` or so, which is all that is known of it.
static double rounded(double value, double scale)
{
    const double step = pow(10, floor(log10(scale / 30)));
    return text_round(value / step, 0) * step;
}

static void explain_place(struct phrase *text, struct sighting sighting,
                          const struct channel_config *channel)
{
    const struct signal_config *signal = &channel->signal;
    if (is_in_range(channel, -sighting.centre_hz))
        phrase_append(text, ", which is the mirror image of its place; check input.swap_iq");
    else if (signal->frequency_hz.is_set)
        phrase_append(text, ", out of range; try signal.frequency = %.0f",
                      signal->frequency_hz.value - signal->frequency_offset_hz +
                          rounded(sighting.centre_hz, sighting.width_hz));
    else
        phrase_append(text, ", out of range; check signal.frequency_offset");
}

// Its rate is the channel's.
static void explain_by_keying(struct phrase *text, struct sighting sighting,
                              const struct channel_config *channel)
{
    const double index = sighting.spacing_hz / symbol_rate_hz(channel);
    if (!is_in_range(channel, sighting.centre_hz))
        explain_place(text, sighting, channel);
    else if (index > (1 + INDEX_TOLERANCE) * RECEIVER_MAX_MOD_INDEX)
        phrase_append(text, ", and has an index of about %.1f; signal.mod_index goes up to only %g",
                      index, RECEIVER_MAX_MOD_INDEX);
    else if (!is_index_sought(&channel->signal, index))
        phrase_append(text, ", and has an index of about %.1f; check signal.mod_index", index);
    else
        phrase_append(text, ", and has the right rate, but gives no lock; check signal.mod_index, "
                            "try equalizer.enabled");
}

static void explain_by_width(struct phrase *text, struct sighting sighting,
                             const struct channel_config *channel)
{
    const bool is_narrow = is_too_narrow(sighting, channel);
    if (is_too_wide(sighting, channel))
        phrase_append(text, ", and is wider than the settings allow; check signal.mod_index, "
                            "signal.bit_rate, pcm.code and input.sample_rate");
    else if (!is_narrow && !is_in_range(channel, sighting.centre_hz))
        explain_place(text, sighting, channel);
    else if (sighting.cn0_hz < WEAKEST_EBN0 * symbol_rate_hz(channel))
        phrase_append(text, ", but is too weak for lock at the set rate; check the antenna%s",
                      is_narrow ? ", the gain and signal.bit_rate" : " and the gain");
    else if (is_narrow)
        phrase_append(text, ", and is narrower than the settings allow; check signal.bit_rate, "
                            "pcm.code and input.sample_rate");
    else
        phrase_append(text, ", but gives no lock; check signal.bit_rate and signal.mod_index");
}

// A tone may widen the sighting, and pull it off its place.
static bool is_under_a_tone(struct sighting sighting, const struct channel_config *channel)
{
    return sighting.tone_hz.is_set && sighting.width_hz < CLEARLY_OTHER * widest_fit_hz(channel) &&
           fabs(sighting.tone_hz.value - channel->signal.frequency_offset_hz) <
               channel->signal.search_range_hz.value + symbol_rate_hz(channel);
}

struct phrase sighting_describe(struct sighting sighting, const struct channel_config *channel)
{
    const double rate_hz = sighting.symbol_rate_hz;
    struct phrase text = {""};
    phrase_append(&text, "a signal about %.0f Hz wide lies at %+.0f Hz",
                  rounded(sighting.width_hz, sighting.width_hz),
                  rounded(sighting.centre_hz, sighting.width_hz));
    if (is_under_a_tone(sighting, channel))
        phrase_append(&text, ", with a tone at %+.0f Hz in its channel; look for the interference",
                      rounded(sighting.tone_hz.value, sighting.width_hz));
    else if (rate_hz == 0)
        explain_by_width(&text, sighting, channel);
    else if (fabs(rate_hz / symbol_rate_hz(channel) - 1) < RATE_TOLERANCE)
        explain_by_keying(&text, sighting, channel);
    else
        phrase_append(&text,
                      ", and is of another rate, about %.0f symbols/s; check signal.bit_rate, "
                      "pcm.code and input.sample_rate",
                      rounded(rate_hz, rate_hz / 3));
    phrase_append(&text, ", or run pcmfm scan");
    return text;
}
