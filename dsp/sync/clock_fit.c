#include "dsp/sync/clock_fit.h"

#include "dsp/memory.h"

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
    const struct kernels *kernels;
    struct span spans[CLOCK_SPANS];
};

struct clock_fitter *clock_fitter_create(const struct kernels *kernels, struct error *error)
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

static bool has_enough_ticks(const struct span *span, const struct clock_ticks *ticks, int64_t hop)
{
    const int64_t before = hop - span->shape.back - 1;
    const int length = span_length(span->shape);
    const uint32_t measured = RING_AT(ticks->notes, before + length).measured_so_far -
                              RING_AT(ticks->notes, before).measured_so_far;
    return measured >= ENOUGH_TICKS || measured > (uint32_t)length / 2;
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
    const float *taper = &span->taper[first - start];
    float worth = 0;
    for (int at = 0; at < window.length; at++) {
        const struct tick *tick = &RING_AT(ticks->ring, first + at);
        fitter->re[at] = taper[at] * crealf(tick->line);
        fitter->im[at] = taper[at] * cimagf(tick->line);
        window.greatest_sum += taper[at] * tick->strength;
        worth += squared(taper[at]) * tick->worth;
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
    return fitter->kernels->project(fitter->re, fitter->im, padded,
                                    line_after(line, window->first_tick - hop).lead_bits,
                                    line.lead_bits_per_tick);
}

static struct clock_fit fit_peak(const struct clock_fitter *fitter, const struct span *span,
                                 const struct clock_window *window, int peak, int64_t hop)
{
    const float rate = rate_at_peak(fitter->power, span->shape.bins, peak);
    return fit_at_rate(rate, sum_along(fitter, window, (struct clock_line){0, rate}, hop), window);
}

// The window's likeliest line. Its spectrum is left in the fitter.
static struct clock_fit fit_line(struct clock_fitter *fitter, const struct span *span,
                                 const struct clock_window *window, int64_t hop)
{
    const size_t bins = (size_t)span->shape.bins;
    fitter->kernels->power_spectrum(fitter->re, fitter->im, (size_t)window->length, bins,
                                    fitter->scratch, fitter->power);
    const size_t peak =
        fitter->kernels->find_peak(fitter->power, span->prior, window->noise_variance, bins);
    return fit_peak(fitter, span, window, (int)peak, hop);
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

static void set_flywheel(struct clock_fitter *fitter, const struct clock_ticks *ticks, int64_t hop,
                         bool is_at_ease, struct clock_fit *flywheel)
{
    const struct span *span = &fitter->spans[0];
    flywheel->strength *= FLYWHEEL_KEPT_PER_HOP;
    if (RING_AT(ticks->notes, hop + FLYWHEEL_HOP_TICKS).activity != LINK_CHANGING &&
        hop / FLYWHEEL_HOP_TICKS %
                (is_at_ease ? EASE_SETS_FLYWHEEL_ONE_IN : CALM_SETS_FLYWHEEL_ONE_IN) !=
            0)
        return;
    const struct clock_window window = gather(fitter, span, ticks, hop);
    const struct clock_fit best = fit_line(fitter, span, &window, hop);
    const struct clock_fit near = fit_peak(
        fitter, span, &window, peak_near(fitter->power, FLYWHEEL_BINS, flywheel->line), hop);
    const struct clock_fit fit = flywheel_keeps_rate(near, best) ? near : best;
    if ((flywheel_is_matched(*flywheel, fit) ||
         overturns(fit, try_line(fitter, &window, flywheel->line, hop), FLYWHEEL_HOP_TICKS)) &&
        is_still_heard(ticks, hop, fit.line))
        *flywheel = fit;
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
    const struct clock_fit fit = fit_line(fitter, span, &window, hop);
    if (overturns(fit, rival, span->shape.hop))
        draw_lines(fit.line, span->shape.hop, lines);
}

bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct clock_fit *flywheel,
                      struct clock_line lines[CLOCK_BATCH_TICKS])
{
    const int64_t newest = first_tick + CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS - 1;
    if (ticks->count <= newest)
        return false;
    const bool is_at_ease = RING_AT(ticks->notes, newest).is_at_ease;
    if (first_tick % FLYWHEEL_HOP_TICKS == 0)
        set_flywheel(fitter, ticks, first_tick, is_at_ease, flywheel);
    draw_lines(flywheel->line, CLOCK_BATCH_TICKS, lines);
    flywheel->line = line_after(flywheel->line, CLOCK_BATCH_TICKS);
    if (is_at_ease)
        return true;
    for (const struct span *span = fitter->spans + 1; span < fitter->spans + CLOCK_SPANS; span++)
        for (int at = 0; at < CLOCK_BATCH_TICKS; at += span->shape.hop)
            fit_hop(fitter, span, ticks, first_tick + at, lines + at);
    return true;
}
