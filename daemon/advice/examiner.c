#include "daemon/advice/examiner.h"

#include "dsp/scan/sample_check.h"

static const double LONGEST_EXCERPT_S = 0.25;
static const double MOST_EXCERPT_SAMPLES = 1 << 18;
// In symbol rates. A strong signal's side lobes stand out this far from its carrier, beyond its
// deviation.
static const double SIDE_LOBE_REACH = 3;
// PCM/FM is from 0.4 to 1.3 symbol rates wide, by its index. Much beyond that, the rate is wrong.
static const double NARROWEST_FIT = 0.35, WIDEST_FIT = 1.7;

// An emission, in Hz from the centre of the capture.
struct sighting {
    double centre_hz, width_hz;
};

struct sightings {
    size_t count;
    struct sighting all[SURVEY_MAX_EMISSIONS]; // the strongest first
};

size_t examiner_excerpt_samples(double sample_rate_hz)
{
    const double samples = fmin(LONGEST_EXCERPT_S * sample_rate_hz, MOST_EXCERPT_SAMPLES);
    return (size_t)fmax(samples, SURVEY_FEWEST_SAMPLES);
}

static bool is_heard(const struct channel_status *channel)
{
    return channel->frequency_offset_hz.is_set;
}

static bool is_accounted_for(struct sighting sighting, const struct sightings *stronger,
                             const struct settings *settings, const struct status *status)
{
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status *channel = &status->channels[index];
        const double reach_hz = symbol_rate_hz(&settings->channels[index]) *
                                (SIDE_LOBE_REACH + channel->mod_index.value / 2);
        if (is_heard(channel) &&
            fabs(sighting.centre_hz - channel->frequency_offset_hz.value) < reach_hz)
            return true;
    }
    for (const struct sighting *other = stronger->all; other < stronger->all + stronger->count;
         other++)
        if (fabs(sighting.centre_hz - other->centre_hz) < SIDE_LOBE_REACH * other->width_hz)
            return true;
    return false;
}

static struct sightings find_unheard(struct survey *survey, struct excerpt excerpt,
                                     const struct settings *settings, const struct status *status)
{
    struct emission emissions[SURVEY_MAX_EMISSIONS];
    const size_t count = survey_find(survey, excerpt, emissions);
    const double rate_hz = settings->input.sample_rate_hz;
    struct sightings unheard = {0};
    for (const struct emission *emission = emissions; emission < emissions + count; emission++) {
        const struct sighting sighting = {emission->centre_cycles * rate_hz,
                                          emission->width_cycles * rate_hz};
        if (!emission->is_tone && !is_accounted_for(sighting, &unheard, settings, status))
            unheard.all[unheard.count++] = sighting;
    }
    return unheard;
}

static bool is_in_range(const struct channel_config *channel, double centre_hz)
{
    return fabs(centre_hz - channel->signal.frequency_offset_hz) <=
           channel->signal.search_range_hz.value;
}

static bool has_its_width(const struct channel_config *channel, struct sighting sighting)
{
    const double rates = sighting.width_hz / symbol_rate_hz(channel);
    return rates >= NARROWEST_FIT && rates <= fmax(WIDEST_FIT, channel->signal.mod_index.value + 1);
}

// The right width says most, and then the place. Of equals, the strongest is taken.
static struct sighting likeliest_for(const struct channel_config *channel,
                                     const struct sightings *unheard)
{
    struct sighting likeliest = {0};
    int best_score = -1;
    for (const struct sighting *each = unheard->all; each < unheard->all + unheard->count; each++) {
        const int score = 4 * has_its_width(channel, *each) +
                          2 * is_in_range(channel, each->centre_hz) +
                          is_in_range(channel, -each->centre_hz);
        if (score > best_score) {
            best_score = score;
            likeliest = *each;
        }
    }
    return likeliest;
}

static struct phrase describe_sighting(const struct channel_config *channel,
                                       struct sighting sighting)
{
    const struct signal_config *signal = &channel->signal;
    // To a hundredth of its width or so, which is all that is known of it.
    const double step_hz = pow(10, floor(log10(sighting.width_hz / 30)));
    const double centre_hz = text_round(sighting.centre_hz / step_hz, 0) * step_hz;
    struct phrase text = {""};
    phrase_append(&text, "a signal about %.0f Hz wide lies at %+.0f Hz",
                  round(sighting.width_hz / step_hz) * step_hz, centre_hz);
    if (!has_its_width(channel, sighting))
        phrase_append(
            &text,
            ", and is of another rate; check signal.bit_rate, pcm.code and input.sample_rate");
    else if (is_in_range(channel, sighting.centre_hz))
        phrase_append(&text, ", but gives no lock; check signal.bit_rate and signal.mod_index");
    else if (is_in_range(channel, -sighting.centre_hz))
        phrase_append(&text, ", which is the mirror image of its place; check input.swap_iq");
    else if (signal->frequency_hz.is_set)
        phrase_append(&text, ", out of range; try signal.frequency = %.0f",
                      signal->frequency_hz.value - signal->frequency_offset_hz + centre_hz);
    else
        phrase_append(&text, ", out of range; check signal.frequency_offset");
    phrase_append(&text, ", or run pcmfm scan");
    return text;
}

static void advise_on_samples(struct sample_verdict verdict, enum iq_format format,
                              struct hints *hints)
{
    struct phrase *texts = hints->of_input;
    texts[HINT_FORMAT] = texts[HINT_SILENCE] = texts[HINT_CLIPPING] = (struct phrase){""};
    if (verdict.likely_format != format)
        phrase_append(&texts[HINT_FORMAT], "the samples look like %s, not %s; check input.format",
                      choice_name(IQ_FORMAT_CHOICES, (int)verdict.likely_format),
                      choice_name(IQ_FORMAT_CHOICES, (int)format));
    if (verdict.is_constant)
        phrase_append(&texts[HINT_SILENCE], "every sample is the same; check the radio, its gain, "
                                            "and any scaling before a conversion to integers");
    if (verdict.clipped_share > 0 && verdict.likely_format == format) // or it only seems so
        phrase_append(&texts[HINT_CLIPPING],
                      "%.0f %% of the samples are clipped; lower the radio's gain",
                      100 * verdict.clipped_share);
}

void examine_excerpt(struct survey *survey, struct excerpt excerpt, const struct settings *settings,
                     const struct status *status, struct hints *hints)
{
    size_t heard = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        heard += is_heard(&status->channels[index]);
    struct sample_verdict verdict = sample_check(excerpt);
    // A lock shows that the samples' size is right, though hardly their sign.
    if (heard > 0 && iq_sample_bytes(verdict.likely_format) != iq_sample_bytes(excerpt.format))
        verdict.likely_format = excerpt.format;
    advise_on_samples(verdict, excerpt.format, hints);

    struct sightings unheard = {0};
    if (heard < status->channel_count && verdict.likely_format == excerpt.format)
        unheard = find_unheard(survey, excerpt, settings, status);
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        hints->of_channel[index] =
            unheard.count > 0 && !is_heard(&status->channels[index])
                ? describe_sighting(channel, likeliest_for(channel, &unheard))
                : (struct phrase){""};
    }
}
