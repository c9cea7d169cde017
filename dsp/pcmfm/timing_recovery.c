#include "dsp/pcmfm/timing_recovery.h"

#include "dsp/base/memory.h"

enum {
    // Hops; still a small part of its span.
    CALM_SETS_FLYWHEEL_ONE_IN = 4,
    EASE_SETS_FLYWHEEL_ONE_IN = 8,
    ENOUGH_TICKS = 24, // fewer, unless they are most of the window, leave its rate ambiguous
};

_Static_assert((int)FLYWHEEL_BINS <= PEAK_MAX_BINS, "the spectrum is too long to search");

struct span {
    struct span_shape shape;
    float taper[LONGEST_SPAN_TICKS];
    float prior[FLYWHEEL_BINS];
};

struct clock_fitter {
    _Alignas(CACHE_LINE_BYTES) float scratch[SPECTRUM_SCRATCH_PER_BIN * FLYWHEEL_BINS];
    float power[FLYWHEEL_BINS];
    // The tapered ticks of the window that was gathered last.
    float re[LONGEST_SPAN_TICKS + WIDEST_LANES], im[LONGEST_SPAN_TICKS + WIDEST_LANES];
    const struct pcmfm_kernels *kernels;
    struct span spans[CLOCK_SPANS];
};

struct clock_fitter *clock_fitter_create(const struct pcmfm_kernels *kernels, struct error *error)
{
    struct clock_fitter *fitter = allocate_aligned(sizeof *fitter, error);
    if (!fitter)
        return NULL;
    fitter->kernels = kernels;
    for (int i = 0; i < CLOCK_SPANS; i++) {
        struct span *span = &fitter->spans[i];
        span->shape = span_shape_of(i);
        for (int at = 0; at < span_length(span->shape); at++)
            span->taper[at] = span_taper(span->shape, at);
        for (int bin = 0; bin < span->shape.bins; bin++)
            span->prior[bin] = span_prior(span->shape, bin);
    }
    return fitter;
}

void clock_fitter_destroy(struct clock_fitter *fitter)
{
    free(fitter);
}

static int count_measured(const struct clock_ticks *ticks, int64_t first, int length)
{
    return (int)(RING_AT(ticks->notes, first + length - 1).measured_so_far -
                 RING_AT(ticks->notes, first - 1).measured_so_far);
}

static bool has_enough_ticks(const struct span *span, const struct clock_ticks *ticks, int64_t hop)
{
    const int length = span_length(span->shape);
    const int measured = count_measured(ticks, hop - span->shape.back, length);
    return measured >= ENOUGH_TICKS || measured > length / 2;
}

// Walks from `from` towards `limit` as far as a step in level, and returns the last tick before it.
static int64_t walk_level(const struct clock_ticks *ticks, int64_t from, int64_t limit)
{
    const int direction = limit < from ? -1 : 1;
    const float anchor_power = RING_AT(ticks->ring, from).power;
    while (from != limit && is_at_level(RING_AT(ticks->ring, from + direction).power, anchor_power))
        from += direction;
    return from;
}

static struct clock_window gather(struct clock_fitter *fitter, const struct span *span,
                                  const struct clock_ticks *ticks, int64_t hop)
{
    int64_t anchor = hop;
    for (int64_t tick = hop + 1; tick < hop + span->shape.hop; tick++)
        if (RING_AT(ticks->ring, tick).power > RING_AT(ticks->ring, anchor).power)
            anchor = tick;
    const int64_t start = hop - span->shape.back;
    const int64_t first = walk_level(ticks, anchor, start);
    const int64_t last = walk_level(ticks, anchor, start + span_length(span->shape) - 1);

    struct clock_window window = {.first_tick = first, .length = (int)(last - first + 1)};
    window.measured = count_measured(ticks, first, window.length);
    const float *taper = &span->taper[first - start];
    float worth = 0;
    for (int at = 0; at < window.length; at++) {
        const struct tick *tick = &RING_AT(ticks->ring, first + at);
        fitter->re[at] = taper[at] * crealf(tick->line);
        fitter->im[at] = taper[at] * cimagf(tick->line);
        window.greatest_sum += taper[at] * tick->strength;
        worth += squared(taper[at]) * tick->worth;
        window.runs += tick->is_run;
    }
    memset(fitter->re + window.length, 0, WIDEST_LANES * sizeof(float));
    memset(fitter->im + window.length, 0, WIDEST_LANES * sizeof(float));
    window.noise_variance = window_noise_variance(worth);
    return window;
}

// Here and below, lines are given at `hop`.
static float complex sum_along(const struct clock_fitter *fitter, const struct clock_window *window,
                               struct clock_line line, int64_t hop)
{
    const size_t padded = ((size_t)window->length + WIDEST_LANES - 1) / WIDEST_LANES * WIDEST_LANES;
    return fitter->kernels->base->project(fitter->re, fitter->im, padded,
                                          line_after(line, window->first_tick - hop).lead_bits,
                                          line.lead_bits_per_tick);
}

static struct clock_fit fit_rate(const struct clock_fitter *fitter,
                                 const struct clock_window *window, float rate, int64_t hop)
{
    return fit_at_rate(rate, sum_along(fitter, window, (struct clock_line){0, rate}, hop), window);
}

static struct clock_fit fit_peak(const struct clock_fitter *fitter, const struct span *span,
                                 const struct clock_window *window, struct spectral_peak peak,
                                 int64_t hop)
{
    const int bins = span->shape.bins;
    const float rate = peak.lead_bits_per_tick;
    if (!window_has_runs(window))
        return fit_rate(fitter, window, rate, hop);
    float strengths[3];
    for (int i = 0; i < 3; i++)
        strengths[i] = fit_rate(fitter, window, rate_trial(rate, bins, i), hop).strength;
    return fit_rate(fitter, window, rate_refined(rate, bins, strengths), hop);
}

// The window's line, given the rate in use.
static struct clock_fit fit_line(struct clock_fitter *fitter, const struct span *span,
                                 const struct clock_window *window, float rate, int64_t hop)
{
    const int bins = span->shape.bins;
    const float *power = fitter->power;
    fitter->kernels->base->power_spectrum(fitter->re, fitter->im, (size_t)window->length,
                                          (size_t)bins, fitter->scratch, fitter->power);
    const int top = (int)fitter->kernels->base->find_peak(power, span->prior,
                                                          window->noise_variance, (size_t)bins);
    struct spectral_peak likeliest = peak_at(power, bins, top);
    if (!rate_needs_choosing(window, likeliest, rate, bins))
        return fit_peak(fitter, span, window, likeliest, hop);

    struct spectral_peak nearest = likeliest;
    for (int bin = 0; bin < bins; bin++) {
        if (!is_strong_peak(power, bins, bin, power[top]))
            continue;
        const struct spectral_peak peak = peak_at(power, bins, bin);
        if (peak.power > likeliest.power)
            likeliest = peak;
        if (rate_distance(peak.lead_bits_per_tick, rate) <
            rate_distance(nearest.lead_bits_per_tick, rate))
            nearest = peak;
    }
    struct rate_choices choices = {.likeliest = fit_peak(fitter, span, window, likeliest, hop),
                                   .nearest = fit_peak(fitter, span, window, nearest, hop),
                                   .unchanged = fit_rate(fitter, window, rate, hop),
                                   .nearest_is_sharp = nearest.is_sharp};
    for (int at = 0; window_has_runs(window) && at < window->length; at++) {
        const float complex tick = complex_of(fitter->re[at], fitter->im[at]);
        const int later = at + SLOPE_LAG_TICKS; // the padding is zeros
        choices.lag_product += complex_of(fitter->re[later], fitter->im[later]) * conjf(tick);
        choices.energy += power_of(tick);
    }
    return rate_choose(choices, window);
}

static struct clock_fit try_line(const struct clock_fitter *fitter,
                                 const struct clock_window *window, struct clock_line line,
                                 int64_t hop)
{
    return fit_as_given(line, sum_along(fitter, window, line, hop), window);
}

static bool is_still_heard(const struct clock_ticks *ticks, int64_t hop, struct clock_line line)
{
    const int first = CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS - HEARING_TICKS;
    const float complex step = phasor(-line.lead_bits_per_tick);
    float complex undo = phasor(-line_after(line, first).lead_bits);
    float sum = 0;
    float worth = 0;
    for (int at = first; at < first + HEARING_TICKS; at++, undo *= step) {
        sum += crealf(RING_AT(ticks->ring, hop + at).line * undo);
        worth += RING_AT(ticks->ring, hop + at).worth;
    }
    return line_is_heard(sum, worth);
}

static struct tick_slope slope_of_hop(const struct clock_ticks *ticks, int64_t hop)
{
    struct tick_slope sum = {0};
    for (int64_t tick = hop; tick < hop + FLYWHEEL_HOP_TICKS; tick++) {
        const struct tick_slope one = tick_slope_of(&RING_AT(ticks->ring, tick),
                                                    &RING_AT(ticks->ring, tick + SLOPE_LAG_TICKS));
        sum.product += one.product;
        sum.variance += one.variance;
        sum.energy += one.energy;
    }
    return sum;
}

static void set_flywheel(struct clock_fitter *fitter, const struct clock_ticks *ticks, int64_t hop,
                         bool is_at_ease, struct flywheel *flywheel)
{
    const struct span *span = &fitter->spans[0];
    flywheel_decay(flywheel);
    if (RING_AT(ticks->notes, hop + FLYWHEEL_HOP_TICKS).activity != LINK_CHANGING &&
        hop / FLYWHEEL_HOP_TICKS %
                (is_at_ease ? EASE_SETS_FLYWHEEL_ONE_IN : CALM_SETS_FLYWHEEL_ONE_IN) !=
            0)
        return;
    const struct clock_window window = gather(fitter, span, ticks, hop);
    flywheel_take_slope(flywheel, slope_of_hop(ticks, hop), window_has_runs(&window));
    const struct clock_fit fit = fit_line(fitter, span, &window, flywheel_rate(flywheel), hop);
    flywheel->fit =
        flywheel_choose(flywheel, fit, try_line(fitter, &window, flywheel->fit.line, hop),
                        is_still_heard(ticks, hop, fit.line));
}

static void draw_lines(struct clock_line line, int count, struct clock_line *lines)
{
    for (int at = 0; at < count; at++)
        lines[at] = line_after(line, at);
}

// On entry, `lines` hold the longer spans' fit.
static void fit_hop(struct clock_fitter *fitter, const struct span *span,
                    const struct clock_ticks *ticks, int64_t hop, struct clock_line *lines)
{
    if (span->shape.needs_clear_signal && RING_AT(ticks->notes, hop).activity == LINK_QUIET)
        return;
    if (!has_enough_ticks(span, ticks, hop))
        return;
    const struct clock_window window = gather(fitter, span, ticks, hop);
    const struct clock_fit rival = try_line(fitter, &window, *lines, hop);
    if (!could_overturn(&window, rival))
        return;
    const struct clock_fit fit = fit_line(fitter, span, &window, lines->lead_bits_per_tick, hop);
    if (overturns(fit, rival, span->shape.hop))
        draw_lines(fit.line, span->shape.hop, lines);
}

bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct flywheel *flywheel,
                      struct clock_line lines[CLOCK_BATCH_TICKS])
{
    const int64_t newest = first_tick + CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS - 1;
    if (ticks->count <= newest)
        return false;
    const bool is_at_ease = RING_AT(ticks->notes, newest).is_at_ease;
    if (first_tick % FLYWHEEL_HOP_TICKS == 0)
        set_flywheel(fitter, ticks, first_tick, is_at_ease, flywheel);
    draw_lines(flywheel->fit.line, CLOCK_BATCH_TICKS, lines);
    flywheel->fit.line = line_after(flywheel->fit.line, CLOCK_BATCH_TICKS);
    if (is_at_ease)
        return true;
    for (const struct span *span = fitter->spans + 1; span < fitter->spans + CLOCK_SPANS; span++)
        for (int at = 0; at < CLOCK_BATCH_TICKS; at += span->shape.hop)
            fit_hop(fitter, span, ticks, first_tick + at, lines + at);
    return true;
}
