#include "dsp/sync/clock_fit.h"

#include "dsp/memory.h"
#include "dsp/numbers.h"

// The clock may be 1 % off, and this leaves a margin. Ticks can tell rates apart up to 3 % off, but
// one that far out has to be clearly better.
#define EXPECTED_RATE_ERROR 0.0125f
// Most clocks are within this. A rate further out has to earn its place, in noise variances for
// each factor of e, or else noise would pull the bit count about.
#define USUAL_RATE_ERROR 2e-4f
#define RATE_PRIOR       1.5f
// In noise variances. At any one rate, noise alone gains this much with a chance of e^-12.
#define CLEARLY_BETTER 12.0f
// A step of 6 dB in level is taken for another transmission.
#define LEVEL_STEP 4.0f

enum {
    SPANS = 4,
    MAX_WINDOW_TICKS = 1024 + CLOCK_HOP_TICKS + 80,
    ENOUGH_TICKS = 24, // fewer, unless they are most of the window, leave its rate ambiguous
};

struct span_shape {
    int back, hop, ahead;    // ticks: a window is fitted for the sake of the hop in its middle
    int bins;                // about twice the window, so that a peak can be interpolated
    bool needs_clear_signal; // too short for a weak one to beat the longer spans
};

static const struct span_shape span_shapes[SPANS] = {
    {.back = 1024, .hop = CLOCK_HOP_TICKS, .ahead = 80, .bins = SPECTRUM_MAX_BINS},
    {.back = 96, .hop = 16, .ahead = 56, .bins = 512},
    {.back = 20, .hop = 4, .ahead = 20, .bins = 128, .needs_clear_signal = true},
    {.back = 6, .hop = 1, .ahead = 6, .bins = 32, .needs_clear_signal = true},
};

struct span {
    struct span_shape shape;
    int length;
    float taper[MAX_WINDOW_TICKS];
    float prior[SPECTRUM_MAX_BINS]; // against each rate, in noise variances
};

struct clock_fitter {
    float power[SPECTRUM_MAX_BINS];
    float re[MAX_WINDOW_TICKS + WIDEST_LANES], im[MAX_WINDOW_TICKS + WIDEST_LANES];
    const struct kernels *kernels;
    struct span spans[SPANS];
};

// The part of a span that is fitted. Its weighted ticks are in the fitter's scratch space.
struct window {
    int64_t first_tick;
    int length;
    float noise_variance; // of their sum
    float greatest_sum;   // in magnitude, along any line
};

static int signed_bin(int bin, int bins)
{
    return bin < bins / 2 ? bin : bin - bins;
}

static void design_span(struct span *span, struct span_shape shape)
{
    span->shape = shape;
    span->length = shape.back + shape.hop + shape.ahead;

    // Flatter ahead than behind: the little look-ahead there is should count in full.
    const float half_hop = (float)shape.hop / 2;
    for (int at = 0; at < span->length; at++) {
        const float time = (float)(at - shape.back) + 0.5f - half_hop;
        span->taper[at] = time < 0
                              ? 1 - squared(time / ((float)shape.back + half_hop + 1))
                              : 1 - squared(squared(time / ((float)shape.ahead + half_hop + 1)));
    }
    for (int bin = 0; bin < shape.bins; bin++) {
        const float rate_error =
            (float)abs(signed_bin(bin, shape.bins)) / (float)(shape.bins * TICK_BITS);
        span->prior[bin] = RATE_PRIOR * log1pf(rate_error / USUAL_RATE_ERROR) +
                           (rate_error > EXPECTED_RATE_ERROR ? CLEARLY_BETTER : 0);
    }
}

struct clock_fitter *clock_fitter_create(const struct kernels *kernels, struct error *error)
{
    struct clock_fitter *fitter = allocate_aligned(sizeof *fitter, error);
    if (!fitter)
        return NULL;
    fitter->kernels = kernels;
    for (int i = 0; i < SPANS; i++)
        design_span(&fitter->spans[i], span_shapes[i]);
    return fitter;
}

void clock_fitter_destroy(struct clock_fitter *fitter)
{
    free(fitter);
}

static bool has_enough_ticks(const struct span *span, const struct clock_ticks *ticks, int64_t hop)
{
    const int64_t before = hop - span->shape.back - 1;
    const uint32_t measured = RING_AT(ticks->ring, before + span->length).measured_so_far -
                              RING_AT(ticks->ring, before).measured_so_far;
    return measured >= ENOUGH_TICKS || measured > (uint32_t)span->length / 2;
}

// Walks from `from` towards `limit` while the level stays in range, and returns the last tick that
// did. Raises `*strongest` to the greatest power on the way.
static int64_t walk_level(const struct clock_ticks *ticks, int64_t from, int64_t limit,
                          float lowest, float highest, float *strongest)
{
    const int direction = limit < from ? -1 : 1;
    float most = *strongest;
    for (; from != limit; from += direction) {
        const float power = RING_AT(ticks->ring, from + direction).power;
        if (power < lowest || power > highest)
            break;
        most = larger(most, power);
    }
    *strongest = most;
    return from;
}

// No window reaches into a weaker stretch, so a burst is fitted alone. Only the longest reaches
// into a stronger one, and then all but ignores the weak ticks: a fade is bridged from its sides.
// Once the weak stretch is known to hold a signal, it is no fade.
static struct window gather(struct clock_fitter *fitter, const struct span *span,
                            const struct clock_ticks *ticks, int64_t hop)
{
    int64_t anchor = hop;
    for (int64_t tick = hop + 1; tick < hop + span->shape.hop; tick++)
        if (RING_AT(ticks->ring, tick).power > RING_AT(ticks->ring, anchor).power)
            anchor = tick;

    const bool bridges =
        span == &fitter->spans[0] && RING_AT(ticks->ring, anchor).activity != LINK_STEADY;
    float strongest = RING_AT(ticks->ring, anchor).power;
    const float lowest = strongest / LEVEL_STEP;
    const float highest = bridges ? INFINITY : strongest * LEVEL_STEP;
    const int64_t start = hop - span->shape.back;
    const int64_t first = walk_level(ticks, anchor, start, lowest, highest, &strongest);
    const int64_t last =
        walk_level(ticks, anchor, start + span->length - 1, lowest, highest, &strongest);

    struct window window = {.first_tick = first, .length = (int)(last - first + 1)};
    const float *taper = &span->taper[first - start];
    const float per_power = 2 / strongest;
    float worth = 0;
    for (int at = 0; at < window.length; at++) {
        const struct tick *tick = &RING_AT(ticks->ring, first + at);
        const float weight =
            taper[at] * (bridges ? squared(smaller(1, tick->power * per_power)) : 1);
        fitter->re[at] = weight * crealf(tick->line);
        fitter->im[at] = weight * cimagf(tick->line);
        window.greatest_sum += weight * tick->strength;
        worth += squared(weight) * tick->worth;
    }
    memset(fitter->re + window.length, 0, WIDEST_LANES * sizeof(float));
    memset(fitter->im + window.length, 0, WIDEST_LANES * sizeof(float));
    window.noise_variance = TICK_NOISE_VARIANCE * worth + 1e-9f;
    return window;
}

// The window's ticks summed along a line that is given at `tick`.
static float complex sum_along(const struct clock_fitter *fitter, const struct window *window,
                               struct clock_line line, int64_t tick)
{
    const size_t padded = ((size_t)window->length + WIDEST_LANES - 1) / WIDEST_LANES * WIDEST_LANES;
    const float first_lead =
        line.lead_bits + line.lead_bits_per_tick * (float)(window->first_tick - tick);
    return fitter->kernels->project(fitter->re, fitter->im, padded, first_lead,
                                    line.lead_bits_per_tick);
}

static float likeliest_rate(struct clock_fitter *fitter, const struct span *span,
                            const struct window *window)
{
    const int bins = span->shape.bins;
    const float *power = fitter->power;
    fitter->kernels->power_spectrum(fitter->re, fitter->im, (size_t)window->length, (size_t)bins,
                                    fitter->power);
    const int peak =
        (int)fitter->kernels->find_peak(power, span->prior, window->noise_variance, (size_t)bins);

    // The top of the parabola through the peak and its neighbours.
    const float below = sqrtf(power[(bins + peak - 1) % bins]);
    const float above = sqrtf(power[(peak + 1) % bins]);
    const float bend = 2 * sqrtf(power[peak]) - below - above;
    const float between = bend > 0 ? clamp((above - below) / (2 * bend), -0.5f, 0.5f) : 0;
    return ((float)signed_bin(peak, bins) + between) / (float)bins;
}

// Fits one hop. Unless the span is the longest, `lines` hold the longer spans' fit on entry.
static void fit_hop(struct clock_fitter *fitter, const struct span *span,
                    const struct clock_ticks *ticks, int64_t hop, struct clock_line *lines)
{
    const bool has_rival = span != &fitter->spans[0];
    if (span->shape.needs_clear_signal && RING_AT(ticks->ring, hop).activity == LINK_QUIET)
        return;
    if (has_rival && !has_enough_ticks(span, ticks, hop))
        return;
    const struct window window = gather(fitter, span, ticks, hop);
    const float to_beat =
        has_rival ? squared(larger(0, crealf(sum_along(fitter, &window, *lines, hop)))) +
                        CLEARLY_BETTER * window.noise_variance
                  : 0;
    if (squared(window.greatest_sum) < to_beat)
        return;
    struct clock_line line = {.lead_bits_per_tick = likeliest_rate(fitter, span, &window)};
    const float complex sum = sum_along(fitter, &window, line, hop);
    if (power_of(sum) < to_beat)
        return;

    line.lead_bits = cargf(sum) / (2 * PI_F);
    for (int at = 0; at < span->shape.hop; at++) {
        lines[at] = line;
        line.lead_bits += line.lead_bits_per_tick;
    }
}

bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct clock_line lines[CLOCK_HOP_TICKS])
{
    if (ticks->count < first_tick + CLOCK_HOP_TICKS + span_shapes[0].ahead)
        return false;
    for (const struct span *span = fitter->spans; span < fitter->spans + SPANS; span++)
        for (int at = 0; at < CLOCK_HOP_TICKS; at += span->shape.hop)
            fit_hop(fitter, span, ticks, first_tick + at, lines + at);
    return true;
}
