// Cheap measures only make guesses. The receiver is run on each, and its lock is the judge.
#include "dsp/scan/identify.h"

#include "dsp/scan/clock_lines.h"
#include "dsp/scan/symbol_habits.h"
#include "dsp/scan/tone_pair.h"
#include "dsp/scan/verdict.h"
#include "dsp/stage_settings.h"

enum {
    // The receiver may show a false lock for the last 300 bits of a signal.
    FEWEST_LOCKED_SYMBOLS = 384,
};

// The bands that are tried, in widths of the emission. The first suits a usual signal. The others
// are for a mere peak, as a low index or unbalanced data has, and for one lobe of a high index.
static const double WIDENINGS[] = {1.6, 3.2, 6.4};

// The receiver's own search misses the lowest indices, and those at which the tones are resolved.
static const double LOW_INDEX = 0.36;
static const double LEAST_RESOLVED_INDEX = 0.95;
// The receiver follows a clock that is this much faster than it may be told.
static const double CLOCK_TOLERANCE = 0.01;
// No part of a signal is heard this well (8 dB), so no wider band need be tried.
static const double CONVINCING_EBN0 = 6.3;
// A departure from the usual settings has to gain half a dB, which chance does not.
static const double WORTH_A_CHANGE = 1.12;

struct attempt {
    struct identifier *identifier;
    struct excerpt excerpt;
    struct emission emission;
    struct audition best;
    struct error *error;
};

// All the energy that the receiver explains, over N0, which unlike Eb/N0 compares one rate with
// another. It explains up to one N0 a symbol of mere noise, which would favour the faster.
static double merit_of(const struct audition *audition)
{
    return (double)audition->hearing.locked_bits * fmax(audition->hearing.ebn0 - 1, 0);
}

// The settings take the best one's place if they beat it by the factor.
static bool challenge(struct attempt *attempt, struct receiver_settings settings, double factor)
{
    const double fastest_hz = settings.sample_rate_hz / RECEIVER_MIN_SAMPLES_PER_BIT;
    if (settings.bit_rate_hz < (1 + CLOCK_TOLERANCE) * fastest_hz)
        settings.bit_rate_hz = fmin(settings.bit_rate_hz, nextafter(fastest_hz, 0));
    settings.frequency_offset_hz = remainder(settings.frequency_offset_hz, settings.sample_rate_hz);
    settings.search_range_hz = WIDEST_SYNC_RANGE * settings.bit_rate_hz;
    settings.mod_index =
        fmax(fmin(settings.mod_index, RECEIVER_MAX_MOD_INDEX), RECEIVER_MIN_MOD_INDEX);
    struct error unfit;
    if (!receiver_check_settings(&settings, &unfit))
        return true;

    struct audition rival = {.settings = settings};
    struct bit_list *line = &attempt->identifier->line;
    if (!audition_run(&rival, attempt->excerpt, line, attempt->error))
        return false;
    if (line->count >= FEWEST_LOCKED_SYMBOLS && symbols_carry_data(line) &&
        audition_covers(&rival, attempt->emission.centre_cycles) &&
        merit_of(&rival) > factor * merit_of(&attempt->best))
        attempt->best = rival;
    return true;
}

// A line at 0 Hz may be the radio's or the signal's.
static bool challenge_either_dc(struct attempt *attempt, struct receiver_settings settings)
{
    const double reach_hz = (1 + settings.mod_index) / 2 * settings.bit_rate_hz;
    if (!challenge(attempt, settings, 1))
        return false;
    settings.keeps_dc = true;
    return fabs(settings.frequency_offset_hz) > reach_hz ||
           challenge(attempt, settings, WORTH_A_CHANGE);
}

static bool try_rate(struct attempt *attempt, double symbol_cycles)
{
    const struct identifier *identifier = attempt->identifier;
    struct tone_pair tones;
    if (!tone_pair_find(&identifier->baseband, symbol_cycles, identifier->kernels, &tones,
                        attempt->error))
        return false;
    struct receiver_settings guess = identifier->input;
    guess.bit_rate_hz = symbol_cycles * guess.sample_rate_hz;
    guess.frequency_offset_hz = tones.middle_cycles * guess.sample_rate_hz;
    if (!challenge_either_dc(attempt, guess))
        return false;

    const double index = tones.spacing_cycles / symbol_cycles;
    guess.mod_index_is_known = true;
    guess.mod_index = index > LEAST_RESOLVED_INDEX ? index : LOW_INDEX;
    return challenge_either_dc(attempt, guess);
}

static bool try_slice(struct attempt *attempt, struct slice slice)
{
    struct identifier *identifier = attempt->identifier;
    struct clock_lines clocks;
    if (!baseband_extract(&identifier->baseband, attempt->excerpt, slice, identifier->kernels,
                          attempt->error) ||
        !clock_lines_find(&identifier->baseband, identifier->kernels, &clocks, attempt->error))
        return false;
    for (size_t index = 0; index < clocks.count; index++)
        if (!try_rate(attempt, clocks.lines[index].cycles))
            return false;
    return true;
}

// What the receiver has measured, as if each symbol were that many of those that it heard.
static struct receiver_settings as_measured(const struct audition *audition, int repetition)
{
    struct receiver_settings settings = audition->settings;
    settings.frequency_offset_hz = audition->hearing.frequency_offset_hz;
    settings.bit_rate_hz = audition->hearing.bit_rate_hz / repetition;
    settings.mod_index_is_known = true;
    settings.mod_index = audition->hearing.mod_index * repetition;
    return settings;
}

static bool retune(struct attempt *attempt, int repetition)
{
    const struct receiver_settings settings = as_measured(&attempt->best, repetition);
    attempt->best = (struct audition){0};
    return challenge(attempt, settings, 1);
}

static bool has_lock(const struct attempt *attempt)
{
    return attempt->best.hearing.locked_bits > 0;
}

static bool try_other_models(struct attempt *attempt)
{
    static const enum premod others[] = {PREMOD_GAUSSIAN, PREMOD_NONE};
    for (size_t index = 0; index < COUNT_OF(others); index++) {
        struct receiver_settings settings = attempt->best.settings;
        settings.premod = others[index];
        if (!challenge(attempt, settings, WORTH_A_CHANGE))
            return false;
    }
    // The equalizer can flatter the estimate of Eb/N0, so it needs a reason to be tried.
    struct receiver_settings settings = attempt->best.settings;
    settings.equalizes = true;
    return !verdict_is_distorted(&attempt->best, attempt->emission) ||
           challenge(attempt, settings, WORTH_A_CHANGE * WORTH_A_CHANGE);
}

// A true signal keeps its lock through each step. The last leaves the best one's symbols in the
// line.
static bool refine(struct attempt *attempt)
{
    const struct bit_list *line = &attempt->identifier->line;
    // At twice the true rate, a weak signal has too many errors for the repetition to show.
    return challenge(attempt, as_measured(&attempt->best, 2), 1) && retune(attempt, 1) &&
           (!has_lock(attempt) || retune(attempt, symbols_repetition(line))) &&
           (!has_lock(attempt) || (try_other_models(attempt) && retune(attempt, 1)));
}

static size_t reach_samples(struct emission emission)
{
    return (size_t)baseband_reach_samples(WIDENINGS[0] * emission.width_cycles);
}

bool identify_takes_whole(size_t samples, struct emission emission)
{
    return samples <= reach_samples(emission);
}

// A slice that would reach past the band's edge gives way, since a signal's other lobe is not
// there.
static struct slice slice_around(struct emission emission, double widening)
{
    const double width = fmin(widening * emission.width_cycles, WIDEST_BAND_CYCLES);
    const double furthest = (1 - width) / 2;
    return (struct slice){fmax(-furthest, fmin(emission.centre_cycles, furthest)), width};
}

bool identify(struct identifier *identifier, struct excerpt excerpt, struct emission emission,
              struct audition *best, struct error *error)
{
    struct attempt attempt = {.identifier = identifier,
                              .excerpt = excerpt_part(excerpt, 0, reach_samples(emission)),
                              .emission = emission,
                              .error = error};
    for (size_t index = 0; index < COUNT_OF(WIDENINGS); index++) {
        const struct slice slice = slice_around(emission, WIDENINGS[index]);
        if (!try_slice(&attempt, slice))
            return false;
        if (slice.width_cycles == WIDEST_BAND_CYCLES || attempt.best.hearing.ebn0 > CONVINCING_EBN0)
            break;
    }
    if (has_lock(&attempt) && !refine(&attempt))
        return false;
    const bool is_pcm_fm =
        has_lock(&attempt) && verdict_is_pcm_fm(&attempt.best, &identifier->line, emission);
    *best = is_pcm_fm ? attempt.best : (struct audition){0};
    return true;
}
