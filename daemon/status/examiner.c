#include "daemon/status/examiner.h"

#include "daemon/status/sighting.h"
#include "dsp/base/memory.h"
#include "dsp/scan/keying.h"
#include "dsp/scan/sample_check.h"
#include "dsp/scan/stray_tone.h"

static const double LONGEST_EXCERPT_S = 0.25;
static const double MOST_EXCERPT_SAMPLES = 1 << 18;
// In symbol rates. A strong signal's side lobes stand out this far from its carrier, beyond its
// deviation.
static const double SIDE_LOBE_REACH = 3;
// Likewise, from 0 Hz.
static const double CLEAR_OF_ITS_IMAGE = 0.75;
// In its widths, from one look to the next.
static const double SAME_EMISSION = 0.25;
// Of a capture's bits. A sound link has lock on all but its first few.
static const double STEADY_LOCK_SHARE = 0.995;

enum {
    KEYING_CYCLES = 2048, // 200 symbols at h = 10
    // Keying and tones take ten times as long as the rest. So while an emission stays, they are
    // measured at the two looks that give a hint, and then seldom.
    FIRST_CLOSE_LOOKS = 2,
    LOOKS_PER_CLOSE_LOOK = 20,
};

struct emissions {
    size_t count;
    struct emission all[SURVEY_MAX_EMISSIONS]; // the strongest first
};

// What a channel without lock was last told.
struct advice {
    struct emission emission;
    size_t looks; // at that emission, in a row
    struct phrase text;
};

struct examiner {
    const struct settings *settings;
    enum examiner_scope scope;
    const struct frontend_kernels *kernels;
    struct survey *survey;
    struct keying_meter *keying_meter;
    struct baseband baseband;
    struct stray_tone_workspace tone_workspace;

    struct excerpt excerpt;
    struct emissions surveyed, unheard; // of the latter, none is a tone or a side lobe
    struct advice advice[MAX_CHANNELS];
};

size_t examiner_excerpt_samples(double sample_rate_hz)
{
    const double samples = fmin(LONGEST_EXCERPT_S * sample_rate_hz, MOST_EXCERPT_SAMPLES);
    return (size_t)fmax(samples, SURVEY_FEWEST_SAMPLES);
}

struct examiner *examiner_create(const struct settings *settings, enum examiner_scope scope,
                                 struct error *error)
{
    struct examiner *examiner = allocate_aligned(sizeof *examiner, error);
    if (!examiner)
        return NULL;
    const enum simd_level simd = simd_level_of(settings->channels);
    const size_t samples = examiner_excerpt_samples(settings->input.sample_rate_hz);
    examiner->settings = settings;
    examiner->scope = scope;
    examiner->kernels = frontend_kernels_for(simd);
    if ((examiner->survey = survey_create(samples, simd, error)) &&
        (examiner->keying_meter =
             keying_meter_create(KEYING_CYCLES, &examiner->baseband, examiner->kernels, error)))
        return examiner;
    examiner_destroy(examiner);
    return NULL;
}

void examiner_destroy(struct examiner *examiner)
{
    if (!examiner)
        return;
    keying_meter_destroy(examiner->keying_meter);
    survey_destroy(examiner->survey);
    free(examiner);
}

static bool is_heard(const struct channel_status *channel)
{
    return channel->frequency_offset_hz.is_set;
}

static bool is_accounted_for(const struct examiner *examiner, struct emission emission,
                             const struct status *status)
{
    const struct settings *settings = examiner->settings;
    const double centre_hz = emission.centre_cycles * settings->input.sample_rate_hz;
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_status *channel = &status->channels[index];
        const double reach_hz = symbol_rate_hz(&settings->channels[index]) *
                                (SIDE_LOBE_REACH + channel->mod_index.value / 2);
        if (is_heard(channel) && fabs(centre_hz - channel->frequency_offset_hz.value) < reach_hz)
            return true;
    }
    const struct emissions *stronger = &examiner->unheard;
    for (const struct emission *other = stronger->all; other < stronger->all + stronger->count;
         other++)
        if (fabs(emission.centre_cycles - other->centre_cycles) <
            SIDE_LOBE_REACH * other->width_cycles)
            return true;
    return false;
}

static void find_unheard(struct examiner *examiner, const struct status *status)
{
    struct emissions *surveyed = &examiner->surveyed, *unheard = &examiner->unheard;
    surveyed->count = survey_find(examiner->survey, examiner->excerpt, surveyed->all);
    for (const struct emission *each = surveyed->all; each < surveyed->all + surveyed->count;
         each++)
        if (!each->is_tone && !is_accounted_for(examiner, *each, status))
            unheard->all[unheard->count++] = *each;
}

static struct sighting sighting_of(const struct examiner *examiner, struct emission emission)
{
    const double rate_hz = examiner->settings->input.sample_rate_hz;
    return (struct sighting){.centre_hz = emission.centre_cycles * rate_hz,
                             .width_hz = emission.width_cycles * rate_hz,
                             .cn0_hz = emission.power / emission.floor_density * rate_hz};
}

// Of equals, the strongest is taken.
static struct emission likeliest_for(const struct examiner *examiner,
                                     const struct channel_config *channel)
{
    const struct emissions *unheard = &examiner->unheard;
    const struct emission *likeliest = unheard->all;
    for (const struct emission *each = unheard->all; each < unheard->all + unheard->count; each++)
        if (sighting_likelihood(sighting_of(examiner, *each), channel) >
            sighting_likelihood(sighting_of(examiner, *likeliest), channel))
            likeliest = each;
    return *likeliest;
}

// If memory runs out for a filter, the keying stays unknown, as that of a weak signal does.
static void add_keying(struct examiner *examiner, struct emission emission,
                       const struct channel_config *channel, struct sighting *sighting)
{
    const double rate_hz = examiner->settings->input.sample_rate_hz;
    const struct keying_search search = {
        .excerpt = examiner->excerpt,
        .emission = emission,
        .guess = keying_guess(emission),
        .neighbours = examiner->surveyed.all,
        .neighbour_count = examiner->surveyed.count,
        .reach_cycles = KEYING_MAX_MOD_INDEX *
                        fmax(symbol_rate_hz(channel) / rate_hz, 2 * emission.width_cycles)};
    struct keying keying;
    struct error error;
    if (!keying_find(examiner->keying_meter, &search, &keying, &error) ||
        keying.tones.spacing_cycles == 0)
        return;
    sighting->centre_hz = keying.tones.middle_cycles * rate_hz;
    sighting->spacing_hz = keying.tones.spacing_cycles * rate_hz;
    sighting->width_hz = fmax(sighting->width_hz, sighting->spacing_hz);
    sighting->symbol_rate_hz = keying.symbol_cycles * rate_hz;
}

static void add_tone(struct examiner *examiner, struct emission emission,
                     const struct channel_config *channel, struct sighting *sighting)
{
    const double rate_hz = examiner->settings->input.sample_rate_hz;
    const double width_hz = sighting->width_hz + 2 * symbol_rate_hz(channel);
    const struct slice slice = {sighting->centre_hz / rate_hz,
                                fmin(width_hz / rate_hz, WIDEST_BAND_CYCLES)};
    const double samples = STRAY_TONE_SAMPLES / (BASEBAND_OVERSAMPLING * slice.width_cycles);
    const double noise = emission.floor_density * slice.width_cycles;
    struct error error;
    double cycles = 0;
    sighting->tone_hz.is_set =
        baseband_extract(&examiner->baseband, excerpt_part(examiner->excerpt, 0, (size_t)samples),
                         slice, examiner->kernels, &error) &&
        stray_tone_find(&examiner->baseband, noise / (noise + emission.power),
                        examiner->kernels->base, &examiner->tone_workspace, &cycles);
    sighting->tone_hz.value = cycles * rate_hz;
}

static void advise_without_lock(struct examiner *examiner, const struct channel_config *channel,
                                struct advice *advice)
{
    const struct emission emission = likeliest_for(examiner, channel);
    if (cycles_apart(emission.centre_cycles, advice->emission.centre_cycles) >
        SAME_EMISSION * emission.width_cycles)
        advice->looks = 0;
    if (advice->looks < FIRST_CLOSE_LOOKS || advice->looks % LOOKS_PER_CLOSE_LOOK == 0) {
        struct sighting sighting = sighting_of(examiner, emission);
        add_keying(examiner, emission, channel, &sighting);
        add_tone(examiner, emission, channel, &sighting);
        advice->emission = emission;
        advice->text = sighting_describe(sighting, channel);
    }
    advice->looks++;
}

// The receiver can lock now and then on the edges of a wide signal, or on packets at a half of its
// rate. The keying of the strongest emission about its carrier then belies what it has measured.
static struct phrase advise_on_lock(struct examiner *examiner, const struct channel_config *channel,
                                    const struct channel_status *heard)
{
    const struct emissions *surveyed = &examiner->surveyed;
    const double reach_hz = KEYING_MAX_MOD_INDEX / 2 * symbol_rate_hz(channel);
    for (const struct emission *each = surveyed->all; each < surveyed->all + surveyed->count;
         each++) {
        struct sighting sighting = sighting_of(examiner, *each);
        if (each->is_tone || fabs(sighting.centre_hz - heard->frequency_offset_hz.value) > reach_hz)
            continue;
        add_keying(examiner, *each, channel, &sighting);
        if (sighting_belies_lock(sighting, channel, heard->mod_index.value))
            return sighting_describe(sighting, channel);
        break;
    }
    return (struct phrase){""};
}

static bool is_in_doubt(const struct examiner *examiner, const struct channel_status *channel)
{
    return !is_heard(channel) ||
           (examiner->scope == EXAMINE_UNSTEADY_CHANNELS &&
            (double)channel->locked_bits < STEADY_LOCK_SHARE * (double)channel->bits);
}

// A real signal is received as it is, if it lies clear of its mirror image.
static bool is_any_clear_of_0_hz(const struct settings *settings, const struct status *status)
{
    for (size_t index = 0; index < status->channel_count; index++)
        if (is_heard(&status->channels[index]) &&
            fabs(status->channels[index].frequency_offset_hz.value) >
                symbol_rate_hz(&settings->channels[index]) * CLEAR_OF_ITS_IMAGE)
            return true;
    return false;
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
    if (verdict.is_real)
        phrase_append(&texts[HINT_FORMAT], "I and Q are alike, or one is silent, as in a recording "
                                           "of audio; the input must be IQ");
    if (verdict.is_constant)
        phrase_append(&texts[HINT_SILENCE], "every sample is the same; check the radio, its gain, "
                                            "and any scaling before a conversion to integers");
    if (verdict.clipped_share > 0 && verdict.likely_format == format) // or it only seems so
        phrase_append(&texts[HINT_CLIPPING],
                      "%.0f %% of the samples are clipped; lower the radio's gain",
                      100 * verdict.clipped_share);
}

void examine_excerpt(struct examiner *examiner, struct excerpt excerpt, const struct status *status,
                     struct hints *hints)
{
    const struct settings *settings = examiner->settings;
    size_t heard = 0, in_doubt = 0;
    for (size_t index = 0; index < status->channel_count; index++) {
        heard += is_heard(&status->channels[index]);
        in_doubt += is_in_doubt(examiner, &status->channels[index]);
    }
    struct sample_verdict verdict = sample_check(excerpt);
    // A lock shows that the samples' size is right, though hardly their sign.
    if (heard > 0 && iq_sample_bytes(verdict.likely_format) != iq_sample_bytes(excerpt.format))
        verdict.likely_format = excerpt.format;
    verdict.is_real &= !is_any_clear_of_0_hz(settings, status);
    advise_on_samples(verdict, excerpt.format, hints);

    examiner->excerpt = excerpt;
    examiner->surveyed.count = examiner->unheard.count = 0;
    if (in_doubt > 0 && verdict.likely_format == excerpt.format && !verdict.is_real)
        find_unheard(examiner, status);
    for (size_t index = 0; index < status->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        const struct channel_status *state = &status->channels[index];
        struct advice *advice = &examiner->advice[index];
        if (!is_heard(state) && examiner->unheard.count > 0)
            advise_without_lock(examiner, channel, advice);
        else if (is_heard(state) && is_in_doubt(examiner, state))
            *advice = (struct advice){.text = advise_on_lock(examiner, channel, state)};
        else
            *advice = (struct advice){0};
        hints->of_channel[index] = advice->text;
    }
}
