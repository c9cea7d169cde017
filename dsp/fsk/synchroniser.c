// When to acquire, when to go on tracking, and when that is lock. synchroniser.h lists the parts.
#include "dsp/fsk/synchroniser.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    EDGE_BITS = 3, // noise may take so many off either end of a stretch of signal
    FEWEST_JUDGED_BITS = 12,
    // A burst fills the search within five segments. After more failures, only new samples are
    // tried.
    PATIENT_FAILURES = 6,
    IMPATIENT_SEGMENTS = 4,
    // For so long after a cold start, tones that may be a weak usual signal's count as well.
    TRIAL_SEGMENTS = 64,
    // As at a wrong bit rate. It is then tried only as often as the clock is checked.
    HOPELESS_FAILURES = 64,
    LONE_BIT_SEGMENTS = 2, // from one look for them to the next; each spans four
    // The clock is checked so often, and sooner while it is in doubt.
    CHECK_SEGMENTS = 32,
    SOON_SEGMENTS = 4,
    FEWEST_CHECKED_EDGES = 12,
    MOST_DOUBTS = 3,
    // The spacing and the edges change slowly, so each is measured once in so many.
    SHAPE_SEGMENTS = 4,
};

// The weight of a segment in the mean powers.
static const float POWER_SMOOTHING = 1.0f / 8;
// A segment fits badly if its level has changed by this ratio, or its noise has grown by it. The
// noise of 32 bits scatters by a quarter.
static const float SUSPECT_RATIO = 2.5f;
// From 10 dB acquisition does not fail by chance.
static const float SURE_EBN0 = 10;
// Edges that are longer than the first figure leave the clock's line too faint to be relied on. A
// wrong clock then reads under 14 dB, so from the second figure the line is not needed.
static const float EDGE_BITS_WITH_A_FAINT_LINE = 0.8f, EBN0_ON_A_TRUE_CLOCK = 25;
// Two fits of one transmitter put its tones this close, as the tone search does.
static const float SAME_TONE_BIT_RATES = 0.3f;
// The tone search puts those of a usual signal up to this far apart.
static const float CLEARLY_WIDE_SPACING = 1.9f;
// A stretch is signal if its log-likelihood ratio against noise is over this.
static const float LEAST_BURST_LLR = 8;
// The root of the power that the stronger of two filters gets from noise, over that of one filter.
static const float AMPLITUDE_OF_NOISE = 1.2f;
// Noise passes this in one bit of 250. A strong signal may fade that far.
static const float BEYOND_NOISE = 2.5f;

// All zeros is a cold start, but for the tracker, which a reset sets.
struct fsk_state {
    struct tracker tracker;
    bool has_signal;       // the tracker has acquired one, which may have ended since
    bool awaits_lone_bits; // without which that signal gets no lock
    bool is_unbroken;      // the last segment ended in that signal
    bool has_tones;        // the last search found tones that were not too narrow
    int failures;          // of acquisition, in a row
    int doubts;            // checks in a row that found no clock
    int odd_looks;         // for lone bits, in a row, that found neither them nor an idle pattern
    uint64_t segments, next_check;
};

struct fsk_synchroniser {
    struct fsk_state state, saved;
    const struct held_samples *input;
    size_t bit_samples;
    struct tone_limits limits;
    struct matched_filters *filters;
    struct tone_search *search;
};

// What a tracker makes of the next segment.
struct segment_fit {
    struct decisions decisions;
    struct stretch burst; // empty if its signal is not there
    struct link_powers powers;
    float amplitude_sum, rival_sum;
};

static int length_of(struct stretch stretch)
{
    return stretch.end - stretch.first;
}

static void fit_segment(const struct fsk_synchroniser *synchroniser, const struct tracker *tracker,
                        bool has_signal, struct segment_fit *fit)
{
    const struct decisions *decisions = &fit->decisions;
    sequence_detect(synchroniser->filters, &tracker->signal, SEGMENT_BITS,
                    has_signal ? &tracker->powers : NULL, &fit->decisions);
    fit->amplitude_sum = fit->rival_sum = 0;
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        fit->amplitude_sum += decisions->amplitudes[bit];
        fit->rival_sum += decisions->rival_amplitudes[bit];
    }
    fit->burst = (struct stretch){0, 0};
    if (!has_signal)
        return;

    // The amplitudes are nearly Gaussian with the variance N0 / 2, about one of these two.
    const struct link_powers *powers = &tracker->powers;
    const float of_signal = sqrtf(powers->signal + powers->noise / 2);
    const float of_noise = AMPLITUDE_OF_NOISE * sqrtf(powers->noise);
    const float midway = (of_signal + of_noise) / 2;
    const float threshold = smaller(midway, BEYOND_NOISE * sqrtf(powers->rival));
    struct stretch burst = strongest_stretch(decisions, threshold);
    float excess = 0;
    for (int bit = burst.first; bit < burst.end; bit++)
        excess += decisions->amplitudes[bit] - threshold;
    if (2 * (of_signal - of_noise) * excess <= LEAST_BURST_LLR * powers->noise)
        return;
    // A stretch that is too short to be judged below must be near the signal's level.
    if (length_of(burst) < FEWEST_JUDGED_BITS + 2 &&
        excess < (midway - threshold) * (float)length_of(burst))
        return;
    fit->burst = burst;
    // A burst's outermost bits may be cut short.
    burst.first += burst.first > 0;
    burst.end -= burst.end < SEGMENT_BITS;
    fit->powers =
        length_of(burst) >= FEWEST_JUDGED_BITS ? link_powers_over(decisions, burst) : *powers;
    // What is far weaker than the signal was must show that it is no noise.
    if (powers->signal > SUSPECT_RATIO * fit->powers.signal &&
        !powers_allow_lock(fit->powers, false))
        fit->burst = (struct stretch){0, 0};
}

static bool fits_well(const struct segment_fit *fit, struct link_powers usual)
{
    const struct link_powers *own = &fit->powers;
    return length_of(fit->burst) > 0 && fit->burst.first <= EDGE_BITS &&
           own->signal < SUSPECT_RATIO * usual.signal &&
           usual.signal < SUSPECT_RATIO * own->signal && own->noise < SUSPECT_RATIO * usual.noise &&
           powers_allow_lock(usual, true);
}

// The same transmitter's clock is better known from its past than from 128 bits.
static void keep_clock_rate(struct tracker *found, const struct tracker *old)
{
    const double change = old->signal.samples_per_bit - found->signal.samples_per_bit;
    const double change_bits = change / found->signal.samples_per_bit;
    const double variance = found->clock.length + old->clock.length;
    if (change_bits * change_bits > 9 * variance)
        return;
    struct clock_covariance *clock = &found->clock;
    found->signal.first_sample += change * clock->joint / variance;
    found->signal.samples_per_bit += change * clock->length / variance;
    clock->start -= clock->joint * clock->joint / variance;
    clock->joint *= old->clock.length / variance;
    clock->length *= old->clock.length / variance;
}

// As when an idle pattern comes back after a fade.
static bool has_had_lock(const struct fsk_state *state, const struct tracker *found)
{
    const float *old = state->tracker.signal.of, *of = found->signal.of;
    return state->has_signal && !state->awaits_lone_bits &&
           fabsf(of[FSK_CARRIER] - old[FSK_CARRIER]) +
                   fabsf(of[FSK_SPACING] - old[FSK_SPACING]) / 2 <
               SAME_TONE_BIT_RATES;
}

// Looks for a signal from this segment on, and changes to it unless the old one fits better here.
static void reacquire(struct fsk_synchroniser *synchroniser, struct segment_fit *fit)
{
    struct fsk_state *state = &synchroniser->state;
    if (state->failures >= PATIENT_FAILURES && state->segments % IMPATIENT_SEGMENTS != 0)
        return;
    const double first_sample = state->tracker.signal.first_sample;
    struct tracker found = {.signal.first_sample = first_sample};
    state->has_tones =
        tone_search_find(synchroniser->search, synchroniser->input, first_sample, found.signal.of);
    if (!state->has_tones) {
        state->failures = 0;
        return;
    }
    if (state->failures >= HOPELESS_FAILURES && state->segments % CHECK_SEGMENTS != 0) {
        state->has_tones = false;
        return;
    }
    const enum acquisition_result result =
        acquire(&found, synchroniser->filters, &synchroniser->limits);
    state->failures =
        is_acquired(result) ? 0 : state->failures + (state->failures < HOPELESS_FAILURES);
    if (!is_acquired(result)) {
        state->has_tones = state->failures < HOPELESS_FAILURES &&
                           result != ACQUISITION_TOO_NARROW &&
                           (found.signal.of[FSK_SPACING] > CLEARLY_WIDE_SPACING ||
                            state->segments < TRIAL_SEGMENTS);
        // Another signal has taken the old one's place, and must not inherit its lock.
        // On a weak signal, acquisition also fails by chance.
        const struct link_powers *old = &state->tracker.powers;
        if (state->failures > 1 && length_of(fit->burst) > 0 &&
            fit->powers.signal > SURE_EBN0 * old->noise) {
            state->has_signal = false;
            fit->burst = (struct stretch){0, 0};
        }
        return;
    }
    if (state->tracker.clock.length > 0)
        keep_clock_rate(&found, &state->tracker);
    tracker_align(&found, first_sample);
    struct segment_fit found_fit;
    fit_segment(synchroniser, &found, true, &found_fit);
    if (state->is_unbroken && length_of(fit->burst) > 0 &&
        found_fit.amplitude_sum * fit->rival_sum < fit->amplitude_sum * found_fit.rival_sum)
        return;
    state->awaits_lone_bits = result == ACQUIRED_ON_IDLE && !has_had_lock(state, &found);
    state->odd_looks = 0;
    state->tracker = found;
    state->has_signal = true;
    state->doubts = 1;
    state->next_check = state->segments + SOON_SEGMENTS;
    *fit = found_fit;
}

// A signal that was acquired on an idle pattern gets lock from its first data. If that has no lone
// bits, the signal is a slower one.
static void await_lone_bits(struct fsk_synchroniser *synchroniser)
{
    struct fsk_state *state = &synchroniser->state;
    if (!state->awaits_lone_bits || !state->is_unbroken || state->segments % LONE_BIT_SEGMENTS != 0)
        return;
    const enum acquisition_result result = judge_bits_ahead(state->tracker, synchroniser->filters);
    state->awaits_lone_bits = result != ACQUIRED;
    state->odd_looks = result == ACQUISITION_FAILED ? state->odd_looks + 1 : 0;
    state->has_signal &= state->odd_looks <= MOST_DOUBTS;
}

// The tracker would go on with a clock of the wrong rate, which looks like a signal of 13 dB.
static void check_clock(struct fsk_synchroniser *synchroniser, const struct segment_fit *fit)
{
    struct fsk_state *state = &synchroniser->state;
    if (state->segments < state->next_check || length_of(fit->burst) < SEGMENT_BITS ||
        count_edges(&fit->decisions, fit->burst) < FEWEST_CHECKED_EDGES)
        return;
    const struct tracker *tracker = &state->tracker;
    const bool needs_no_line =
        tracker->signal.of[FSK_EDGE_BITS] > EDGE_BITS_WITH_A_FAINT_LINE &&
        tracker->powers.signal > EBN0_ON_A_TRUE_CLOCK * tracker->powers.noise;
    state->doubts = needs_no_line || clock_has_line(tracker->signal, synchroniser->filters)
                        ? 0
                        : state->doubts + 1;
    state->next_check = state->segments + (state->doubts > 0 ? SOON_SEGMENTS : CHECK_SEGMENTS);
    state->has_signal &= state->doubts <= MOST_DOUBTS;
}

static void track(struct fsk_synchroniser *synchroniser, const struct segment_fit *fit)
{
    struct tracker *tracker = &synchroniser->state.tracker;
    struct matched_filters *filters = synchroniser->filters;
    const struct stretch burst = fit->burst;
    if (length_of(burst) < FEWEST_JUDGED_BITS)
        return;
    struct link_powers *mean = &tracker->powers;
    const float weight = POWER_SMOOTHING * (float)length_of(burst) / SEGMENT_BITS;
    mean->signal += weight * (fit->powers.signal - mean->signal);
    mean->noise += weight * (fit->powers.noise - mean->noise);
    mean->rival += weight * (fit->powers.rival - mean->rival);

    tracker_update_clock(tracker, filters, &fit->decisions, burst);
    tracker_update(tracker, FSK_CARRIER, filters, &fit->decisions, burst);
    const uint64_t turn = synchroniser->state.segments % SHAPE_SEGMENTS;
    if (turn % 2 == 0)
        tracker_update(tracker, turn == 0 ? FSK_SPACING : FSK_EDGE_BITS, filters, &fit->decisions,
                       burst);
}

static struct link_estimate link_of(const struct fsk_synchroniser *synchroniser,
                                    const struct input_rates *nominal,
                                    const struct segment_fit *fit)
{
    const struct fsk_state *state = &synchroniser->state;
    const struct fsk_signal *signal = &state->tracker.signal;
    const struct link_powers *powers = &state->tracker.powers;
    const double bit_length = signal->samples_per_bit / (double)synchroniser->bit_samples;
    const bool is_there = length_of(fit->burst) > 0;
    const bool is_clear = is_there && powers_allow_lock(*powers, true);
    const bool locked = is_clear && !state->awaits_lone_bits;
    return (struct link_estimate){
        .locked = locked,
        .awaits_lone_bits = is_clear && !locked,
        .signal_present = is_there || state->has_tones,
        .llr_scale = locked ? 2 * sqrtf(powers->signal) / powers->noise : 0,
        .channel_power = squared(fit->amplitude_sum / SEGMENT_BITS),
        .window_bits = 3,
        .signal_energy = locked ? powers->signal : 0,
        .noise_density = locked ? powers->noise : 0,
        .frequency_offset_hz =
            nominal->frequency_offset_hz + nominal->bit_rate_hz * (double)signal->of[FSK_CARRIER],
        .bit_rate_hz = nominal->bit_rate_hz / bit_length,
        .mod_index = (double)signal->of[FSK_SPACING] * bit_length};
}

bool fsk_synchroniser_decide(struct fsk_synchroniser *synchroniser, struct bit_counter *counter)
{
    struct fsk_state *state = &synchroniser->state;
    struct tracker *tracker = &state->tracker;
    struct segment_fit fit;
    fit_segment(synchroniser, tracker, state->has_signal, &fit);
    if (!state->is_unbroken || !fits_well(&fit, tracker->powers))
        reacquire(synchroniser, &fit);
    else
        state->failures = 0;
    state->is_unbroken = fit.burst.end >= SEGMENT_BITS - EDGE_BITS;
    await_lone_bits(synchroniser);

    const struct segment_timing timing = {
        tracker->signal.first_sample,
        (float)((double)synchroniser->bit_samples / tracker->signal.samples_per_bit - 1)};
    struct soft_bits bits = {.soft = fit.decisions.soft,
                             .link = link_of(synchroniser, &counter->rates, &fit)};
    bit_counter_deliver(counter, timing, &bits);

    check_clock(synchroniser, &fit);
    track(synchroniser, &fit);
    tracker_advance(tracker);
    state->segments++;
    return bit_counter_arrived_bits(counter, timing) > 0;
}

double fsk_synchroniser_next_sample(const struct fsk_synchroniser *synchroniser)
{
    return synchroniser->state.tracker.signal.first_sample;
}

void fsk_synchroniser_save(struct fsk_synchroniser *synchroniser)
{
    synchroniser->saved = synchroniser->state;
}

void fsk_synchroniser_restore(struct fsk_synchroniser *synchroniser)
{
    synchroniser->state = synchroniser->saved;
    tone_search_forget(synchroniser->search);
}

// Until a signal is found, the bits are decided between the nominal tones.
void fsk_synchroniser_reset(struct fsk_synchroniser *synchroniser)
{
    const struct tone_limits *limits = &synchroniser->limits;
    synchroniser->state = (struct fsk_state){
        .tracker.signal = {.of[FSK_SPACING] = sqrtf(limits->least_spacing * limits->most_spacing),
                           .samples_per_bit = (double)synchroniser->bit_samples}};
    tone_search_forget(synchroniser->search);
}

void fsk_synchroniser_destroy(struct fsk_synchroniser *synchroniser)
{
    if (!synchroniser)
        return;
    tone_search_destroy(synchroniser->search);
    free(synchroniser->filters);
    free(synchroniser);
}

struct fsk_synchroniser *fsk_synchroniser_create(const struct held_samples *input,
                                                 size_t bit_samples, struct tone_limits limits,
                                                 enum simd_level simd, struct error *error)
{
    struct fsk_synchroniser *synchroniser = allocate_aligned(sizeof *synchroniser, error);
    if (!synchroniser)
        return NULL;
    *synchroniser =
        (struct fsk_synchroniser){.input = input, .bit_samples = bit_samples, .limits = limits};
    if ((synchroniser->filters = matched_filters_create(bit_samples, input, simd, error)) &&
        (synchroniser->search = tone_search_create(bit_samples, limits, simd, error)))
        return synchroniser;
    fsk_synchroniser_destroy(synchroniser);
    return NULL;
}
