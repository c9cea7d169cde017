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
// Likewise. At whatever rate, noise gets this far less than once in 10^9 bits.
#define SHOWS_A_CLOCK 18.0f
// In deviations. A signal at -3 dB mostly reaches it.
#define HEARD 2.5f
// Halved in 70,000 bits, so that in the end a weak signal is taken up as at a cold start.
#define FLYWHEEL_KEPT_PER_HOP 0.995f
// In bits. Lines further apart than this put the count at risk.
#define FAR_APART 0.2f
// A step of 6 dB in level is taken for another transmission.
#define LEVEL_STEP 4.0f

enum {
    SPANS = 4,
    CALM_SETS_FLYWHEEL_ONE_IN = 4, // hops; still a small part of its span
    MAX_WINDOW_TICKS = 1024 + CLOCK_HOP_TICKS + 80,
    ENOUGH_TICKS = 24, // fewer, unless they are most of the window, leave its rate ambiguous
};

struct span_shape {
    int back, hop, ahead;    // ticks: a window is fitted for the sake of the hop in its middle
    int bins;                // about twice the window, so that a peak can be interpolated
    bool needs_clear_signal; // too short for a weak one to beat the longer spans
};

static const struct span_shape span_shapes[SPANS] = {
    {.back = 1024, .hop = CLOCK_HOP_TICKS, .ahead = 80, .bins = PEAK_MAX_BINS},
    {.back = 96, .hop = 16, .ahead = 56, .bins = 512},
    {.back = 20, .hop = 4, .ahead = 20, .bins = 128, .needs_clear_signal = true},
    {.back = 6, .hop = 1, .ahead = 6, .bins = 32, .needs_clear_signal = true},
};

struct span {
    struct span_shape shape;
    int length;
    float taper[MAX_WINDOW_TICKS];
    float prior[PEAK_MAX_BINS]; // against each rate, in noise variances
};

struct clock_fitter {
    _Alignas(CACHE_LINE_BYTES) float scratch[SPECTRUM_SCRATCH_PER_BIN * PEAK_MAX_BINS];
    float power[PEAK_MAX_BINS];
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

// Walks from `from` towards `limit` as far as a step in level, and returns the last tick before it.
static int64_t walk_level(const struct clock_ticks *ticks, int64_t from, int64_t limit)
{
    const int direction = limit < from ? -1 : 1;
    const float lowest = RING_AT(ticks->ring, from).power / LEVEL_STEP;
    const float highest = RING_AT(ticks->ring, from).power * LEVEL_STEP;
    for (; from != limit; from += direction) {
        const float power = RING_AT(ticks->ring, from + direction).power;
        if (power < lowest || power > highest)
            break;
    }
    return from;
}

// No window reaches across a step in level, so a burst is fitted alone, and so is a fade.
static struct window gather(struct clock_fitter *fitter, const struct span *span,
                            const struct clock_ticks *ticks, int64_t hop)
{
    int64_t anchor = hop;
    for (int64_t tick = hop + 1; tick < hop + span->shape.hop; tick++)
        if (RING_AT(ticks->ring, tick).power > RING_AT(ticks->ring, anchor).power)
            anchor = tick;
    const int64_t start = hop - span->shape.back;
    const int64_t first = walk_level(ticks, anchor, start);
    const int64_t last = walk_level(ticks, anchor, start + span->length - 1);

    struct window window = {.first_tick = first, .length = (int)(last - first + 1)};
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

// The top of the parabola through a peak of the spectrum and its neighbours.
static float rate_at_peak(const float *power, int bins, int peak)
{
    const float below = sqrtf(power[(bins + peak - 1) % bins]);
    const float above = sqrtf(power[(peak + 1) % bins]);
    const float bend = 2 * sqrtf(power[peak]) - below - above;
    const float between = bend > 0 ? clamp((above - below) / (2 * bend), -0.5f, 0.5f) : 0;
    return ((float)signed_bin(peak, bins) + between) / (float)bins;
}

// A line's strength is its power in a window, in noise variances.
struct fit {
    struct clock_line line;
    float strength;
};

// Lines are given at `hop`.
static struct fit fit_peak(const struct clock_fitter *fitter, const struct span *span,
                           const struct window *window, int peak, int64_t hop)
{
    struct clock_line line = {.lead_bits_per_tick =
                                  rate_at_peak(fitter->power, span->shape.bins, peak)};
    const float complex sum = sum_along(fitter, window, line, hop);
    line.lead_bits = cargf(sum) / (2 * PI_F);
    return (struct fit){line, power_of(sum) / window->noise_variance};
}

// The window's likeliest line. Its spectrum is left in the fitter.
static struct fit fit_line(struct clock_fitter *fitter, const struct span *span,
                           const struct window *window, int64_t hop)
{
    const size_t bins = (size_t)span->shape.bins;
    fitter->kernels->power_spectrum(fitter->re, fitter->im, (size_t)window->length, bins,
                                    fitter->scratch, fitter->power);
    const size_t peak =
        fitter->kernels->find_peak(fitter->power, span->prior, window->noise_variance, bins);
    return fit_peak(fitter, span, window, (int)peak, hop);
}

// From the same spectrum, the best line at about the rate of another.
static struct fit fit_near(const struct clock_fitter *fitter, const struct span *span,
                           const struct window *window, struct clock_line other, int64_t hop)
{
    const int bins = span->shape.bins;
    const int below = ((int)floorf(other.lead_bits_per_tick * (float)bins) + bins) % bins;
    const int above = (below + 1) % bins;
    return fit_peak(fitter, span, window,
                    fitter->power[above] > fitter->power[below] ? above : below, hop);
}

static struct fit try_line(const struct clock_fitter *fitter, const struct window *window,
                           struct clock_line line, int64_t hop)
{
    const float along = larger(0, crealf(sum_along(fitter, window, line, hop)));
    return (struct fit){line, squared(along) / window->noise_variance};
}

// What it takes to overturn a rival that rests on more evidence.
static float strength_to_beat(struct fit rival)
{
    return larger(SHOWS_A_CLOCK, rival.strength + CLEARLY_BETTER);
}

// At the edge of a fade, a line can follow the signal on one side and the noise on the other, and
// the two multiply in its power. So one that strays far has to be clearly better in amplitude.
static bool overturns(struct fit fit, struct fit rival, int hop_ticks)
{
    const float first_gap = remainderf(fit.line.lead_bits - rival.line.lead_bits, 1);
    const float last_gap = first_gap + (float)hop_ticks * (fit.line.lead_bits_per_tick -
                                                           rival.line.lead_bits_per_tick);
    const bool strays = larger(fabsf(first_gap), fabsf(last_gap)) > FAR_APART;
    return fit.strength > strength_to_beat(rival) &&
           (!strays || squared(sqrtf(fit.strength) - sqrtf(rival.strength)) > CLEARLY_BETTER);
}

// Whether the ticks from `hop` on lie along the line too. If not, it is living on its past.
static bool is_still_heard(const struct clock_ticks *ticks, int64_t hop, struct clock_line line)
{
    const float complex step = cexpf(complex_of(0, -2 * PI_F * line.lead_bits_per_tick));
    float complex undo = cexpf(complex_of(0, -2 * PI_F * line.lead_bits));
    float sum = 0;
    float worth = 0;
    for (int at = 0; at < CLOCK_HOP_TICKS + span_shapes[0].ahead; at++, undo *= step) {
        sum += crealf(RING_AT(ticks->ring, hop + at).line * undo);
        worth += RING_AT(ticks->ring, hop + at).worth;
    }
    return sum > HEARD * sqrtf(TICK_NOISE_VARIANCE * worth / 2);
}

// Data that comes in bunches, as in frames that are mostly fill, fits nearly as well at rates a
// whole bit a frame apart. So the flywheel's rate is kept unless another is clearly better. And a
// fit that is much weaker than the flywheel's last has to overturn it.
static void set_flywheel(struct clock_fitter *fitter, const struct clock_ticks *ticks, int64_t hop,
                         struct flywheel *flywheel)
{
    const struct span *span = &fitter->spans[0];
    flywheel->strength *= FLYWHEEL_KEPT_PER_HOP;
    if (RING_AT(ticks->ring, hop + CLOCK_HOP_TICKS).activity != LINK_CHANGING &&
        hop / CLOCK_HOP_TICKS % CALM_SETS_FLYWHEEL_ONE_IN != 0)
        return;
    const struct window window = gather(fitter, span, ticks, hop);
    struct fit fit = fit_line(fitter, span, &window, hop);
    const struct fit kept = fit_near(fitter, span, &window, flywheel->line, hop);
    if (kept.strength > larger(SHOWS_A_CLOCK, fit.strength - CLEARLY_BETTER))
        fit = kept;
    if ((fit.strength > flywheel->strength / 2 ||
         overturns(fit, try_line(fitter, &window, flywheel->line, hop), CLOCK_HOP_TICKS)) &&
        is_still_heard(ticks, hop, fit.line))
        *flywheel = (struct flywheel){fit.line, fit.strength};
}

// Returns the line for the tick after them.
static struct clock_line draw_lines(struct clock_line line, int count, struct clock_line *lines)
{
    for (int at = 0; at < count; at++) {
        lines[at] = line;
        line.lead_bits += line.lead_bits_per_tick;
    }
    line.lead_bits -= rintf(line.lead_bits);
    return line;
}

// On entry, `lines` hold the longer spans' fit.
static void fit_hop(struct clock_fitter *fitter, const struct span *span,
                    const struct clock_ticks *ticks, int64_t hop, struct clock_line *lines)
{
    if (span->shape.needs_clear_signal && RING_AT(ticks->ring, hop).activity == LINK_QUIET)
        return;
    if (!has_enough_ticks(span, ticks, hop))
        return;
    const struct window window = gather(fitter, span, ticks, hop);
    const struct fit rival = try_line(fitter, &window, *lines, hop);
    if (squared(window.greatest_sum) < strength_to_beat(rival) * window.noise_variance)
        return;
    const struct fit fit = fit_line(fitter, span, &window, hop);
    if (overturns(fit, rival, span->shape.hop))
        draw_lines(fit.line, span->shape.hop, lines);
}

bool clock_fitter_run(struct clock_fitter *fitter, const struct clock_ticks *ticks,
                      int64_t first_tick, struct flywheel *flywheel,
                      struct clock_line lines[CLOCK_HOP_TICKS])
{
    if (ticks->count < first_tick + CLOCK_HOP_TICKS + span_shapes[0].ahead)
        return false;
    set_flywheel(fitter, ticks, first_tick, flywheel);
    flywheel->line = draw_lines(flywheel->line, CLOCK_HOP_TICKS, lines);
    for (const struct span *span = fitter->spans + 1; span < fitter->spans + SPANS; span++)
        for (int at = 0; at < CLOCK_HOP_TICKS; at += span->shape.hop)
            fit_hop(fitter, span, ticks, first_tick + at, lines + at);
    return true;
}
