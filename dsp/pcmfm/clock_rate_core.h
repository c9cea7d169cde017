// Chooses a window's rate from the peaks of its ticks' spectrum, and keeps the flywheel.
//
// Data that comes in bunches, as in frames that are mostly fill, fits nearly as well at rates that
// are whole bits a frame apart, and one bunch alone fits a wide range. If noise chose among those,
// every frame would slip. So the rate in use, or the peak nearest to it, stands unless another is
// clearly better.
#pragma once

#include "dsp/pcmfm/timing_recovery_core.h"

// A rate between two bins loses less than the rest of its power in them.
#define LEAST_SHARE_IN_A_BIN 0.7f
// A peak is sharp if it keeps less than this of its power a bin away, which takes ticks that spread
// over a sixth of the bins. A stray tick in a run makes a wide peak ripple by less.
#define SHARP_SHARE 0.9f
// The data's own pattern shifts each tick a little, and alike in every frame. That gave a wrong
// rate up to this share more strength than the true one, on bunches of 100 bits or more,
#define LEAST_PATTERN_SHARE 0.002f
// and up to this on those of 16 to 32 bits.
#define MOST_PATTERN_SHARE 0.1f
// The correlation of the ticks over the slope's lag, in bunches of 64 bits. It is 0 under 48 bits.
#define CORRELATION_OF_LONG_BUNCHES 0.25f
// The pattern's shift from one end of a bunch to the other, in bits. Measured on bunches of 48 to
// 400 bits.
#define PATTERN_TIMING_ERROR_BITS 0.0075f
// In deviations. A signal at -3 dB mostly reaches it.
#define HEARD 2.5f
// Halved in 70,000 bits, so that in the end a weak signal is taken up as at a cold start.
#define FLYWHEEL_KEPT_PER_HOP 0.995f
// A million bits, which at 10 dB tell rates a bit in 4,000 apart from bunches of 100 bits.
#define SLOPE_MEMORY_HOPS 2048.0f

enum {
    SLOPE_LAG_TICKS = 3 // half the shortest usual bunch; a clock 1 % off turns by just under a half
};

PORTABLE bool window_has_runs(const struct clock_window *window)
{
    return 4 * window->runs > window->measured;
}

// Where the parabola through three amplitudes has its top, in their steps from the middle one.
PORTABLE float parabola_top(float below, float middle, float above, float reach)
{
    const float bend = 2 * middle - below - above;
    return bend > 0 ? clamp((above - below) / (2 * bend), -reach, reach) : 0;
}

struct spectral_peak {
    float lead_bits_per_tick, power;
    bool is_sharp;
};

// Interpolated between a bin and its neighbours.
PORTABLE struct spectral_peak peak_at(const float *power, int bins, int bin)
{
    const float own = sqrtf(power[bin]);
    const float below = sqrtf(power[(bin - 1) & (bins - 1)]);
    const float above = sqrtf(power[(bin + 1) & (bins - 1)]);
    const float between = parabola_top(below, own, above, 0.5f);
    return (struct spectral_peak){((float)signed_bin(bin, bins) + between) / (float)bins,
                                  squared(own + (above - below) * between / 4),
                                  squared((above + below) / 2) < SHARP_SHARE * power[bin]};
}

// Whether a bin is the top of a peak that may rival the one whose bin has `top_power`.
PORTABLE bool is_strong_peak(const float *power, int bins, int bin, float top_power)
{
    return power[bin] >= LEAST_SHARE_IN_A_BIN * top_power &&
           power[bin] >= larger(power[(bin - 1) & (bins - 1)], power[(bin + 1) & (bins - 1)]);
}

// Ticks cannot tell rates apart that differ by whole bits.
PORTABLE float rate_distance(float one, float other)
{
    return fabsf(one - other - rintf(one - other));
}

// Two bunches at the ends of a window give peaks too narrow for the bins. So where there are runs,
// a peak is found again from its strengths at three rates that are this far apart.
PORTABLE float rate_step(int bins)
{
    return 0.25f / (float)bins;
}

PORTABLE float rate_trial(float rate, int bins, int trial)
{
    return rate + (float)(trial - 1) * rate_step(bins);
}

PORTABLE float rate_refined(float rate, int bins, const float strengths[3])
{
    const float steps =
        parabola_top(sqrtf(strengths[0]), sqrtf(strengths[1]), sqrtf(strengths[2]), 2);
    return rate + steps * rate_step(bins);
}

// Noise has no rate that is worth keeping.
PORTABLE bool window_may_hold_a_clock(const struct clock_window *window,
                                      struct spectral_peak likeliest)
{
    return window_has_runs(window) || likeliest.power > SHOWS_A_CLOCK * window->noise_variance;
}

PORTABLE bool peak_is_in_use(struct spectral_peak peak, float rate_in_use, int bins)
{
    return peak.is_sharp && rate_distance(peak.lead_bits_per_tick, rate_in_use) * (float)bins < 1;
}

// If not, the peak is the rate in use or is noise, and its fit is the window's.
PORTABLE bool rate_needs_choosing(const struct clock_window *window, struct spectral_peak likeliest,
                                  float rate_in_use, int bins)
{
    return !peak_is_in_use(likeliest, rate_in_use, bins) &&
           window_may_hold_a_clock(window, likeliest);
}

struct rate_choices {
    struct clock_fit likeliest, nearest, unchanged;
    bool nearest_is_sharp;
    complex_float lag_product; // of the window's ticks, over the slope's lag
    float energy;              // of the same
};

PORTABLE float pattern_share(const struct rate_choices *choices, const struct clock_window *window)
{
    if (!window_has_runs(window))
        return LEAST_PATTERN_SHARE;
    const float shortfall =
        squared(CORRELATION_OF_LONG_BUNCHES * (choices->energy - window->noise_variance)) /
        (power_of(choices->lag_product) + 1e-9f);
    return clamp(LEAST_PATTERN_SHARE * shortfall, LEAST_PATTERN_SHARE, MOST_PATTERN_SHARE);
}

// The errors in a run are not Gaussian, and reach further than noise does.
PORTABLE struct clock_fit rate_choose(struct rate_choices choices,
                                      const struct clock_window *window)
{
    const float enough = (1 - pattern_share(&choices, window)) * choices.likeliest.strength -
                         (window_has_runs(window) ? SHOWS_A_CLOCK : CLEARLY_BETTER_CLOCK);
    const bool nearest_will_do = choices.nearest.strength > enough;
    if (choices.unchanged.strength > enough && !(nearest_will_do && choices.nearest_is_sharp))
        return choices.unchanged;
    return nearest_will_do ? choices.nearest : choices.likeliest;
}

// How the ticks turn within the bunches, by Fitz's lag product. That is far less exact than a line
// through them all, but has no aliases, and so in time shows which of those is the true one.
struct tick_slope {
    complex_float product;
    float variance; // of its imaginary part
    float energy; // of the ticks, less noise. What the product lacks of it is at the bunches' ends
};

PORTABLE struct tick_slope tick_slope_of(const struct tick *earlier, const struct tick *later)
{
    return (struct tick_slope){
        later->line * conjf(earlier->line),
        TICK_NOISE_VARIANCE / 2 *
            (earlier->worth * squared(later->strength) + later->worth * squared(earlier->strength)),
        squared(earlier->strength) - TICK_NOISE_VARIANCE * earlier->worth};
}

// The flywheel is the longest span's last good fit. It runs on by itself for as long as no clock is
// heard, which keeps the count of bits through a fade or a run. All zeros is the nominal rate.
struct flywheel {
    struct clock_fit fit;
    struct tick_slope slope; // for as long as there have been runs
};

// `hop` is the sum over one hop's ticks.
PORTABLE void flywheel_take_slope(struct flywheel *flywheel, struct tick_slope hop, bool has_runs)
{
    const float kept = 1 - 1 / SLOPE_MEMORY_HOPS;
    const struct tick_slope sum = {kept * flywheel->slope.product + hop.product,
                                   kept * kept * flywheel->slope.variance + hop.variance,
                                   kept * flywheel->slope.energy + hop.energy};
    flywheel->slope = has_runs ? sum : (struct tick_slope){complex_of(0, 0), 0, 0};
}

// The rate to fit the next window from: its own, unless the slope is further off that than
// four deviations and the pattern's bias, which is large for short bunches.
PORTABLE float flywheel_rate(const struct flywheel *flywheel)
{
    const float own = flywheel->fit.line.lead_bits_per_tick;
    const struct tick_slope slope = flywheel->slope;
    if (power_of(slope.product) <= SHOWS_A_CLOCK * slope.variance)
        return own;
    const float per_radian = 1 / (2 * PI_F * SLOPE_LAG_TICKS);
    const float off = cargf(slope.product * phasor(-own * SLOPE_LAG_TICKS)) * per_radian;
    const float deviation = sqrtf(slope.variance / power_of(slope.product)) * per_radian;
    const float bias = PATTERN_TIMING_ERROR_BITS / (float)SLOPE_LAG_TICKS *
                       larger(0, slope.energy / sqrtf(power_of(slope.product)) - 1);
    return fabsf(off) > 4 * deviation + bias ? own + off : own;
}

// A fit that is not has to overturn the flywheel's line.
PORTABLE bool flywheel_is_matched(const struct flywheel *flywheel, struct clock_fit fit)
{
    return fit.strength > flywheel->fit.strength / 2;
}

// From the newest ticks' sum along a line. One that is not heard is living on its past.
PORTABLE bool line_is_heard(float sum_along, float worth)
{
    return sum_along > HEARD * sqrtf(TICK_NOISE_VARIANCE * worth / 2);
}

// Once a hop, before the flywheel is weighed against a new fit.
PORTABLE void flywheel_decay(struct flywheel *flywheel)
{
    flywheel->fit.strength *= FLYWHEEL_KEPT_PER_HOP;
}

// What the flywheel runs on from a hop: the longest window's `best` fit, or what it had.
PORTABLE struct clock_fit flywheel_choose(const struct flywheel *flywheel, struct clock_fit best,
                                          struct clock_fit own, bool best_is_present)
{
    const bool wins =
        flywheel_is_matched(flywheel, best) || overturns(best, own, FLYWHEEL_HOP_TICKS);
    return wins && best_is_present ? best : flywheel->fit;
}
