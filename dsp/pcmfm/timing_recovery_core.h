// The bit clock's phase and rate are a line, fitted to the ticks over spans from long to short. A
// longer span's line stands unless a shorter one's is clearly better, so a weak, steady signal gets
// a long memory and a burst gets a line of its own.
#pragma once

#include "dsp/pcmfm/timing_estimator_core.h"

// The clock may be 1 % off, and this leaves a margin. Ticks can tell rates apart up to 3 % off, but
// one that far out has to be clearly better.
#define EXPECTED_RATE_ERROR 0.0125f
// Most clocks are within this. A rate further out has to earn its place, in noise variances for
// each factor of e, or else noise would pull the bit count about.
#define USUAL_RATE_ERROR 2e-4f
#define RATE_PRIOR       1.5f
// In noise variances. At any one rate, noise alone gains this much with a chance of e^-12.
#define CLEARLY_BETTER_CLOCK 12.0f
// Likewise. At whatever rate, noise gets this far less than once in 10^9 bits.
#define SHOWS_A_CLOCK 18.0f
// In bits. Lines further apart than this put the count at risk.
#define FAR_APART 0.2f
// A step of 6 dB in level is taken for another transmission.
#define CLOCK_LEVEL_STEP 4.0f

enum {
    CLOCK_SPANS = 4,
    // Lines are given out this many at a time, once the ticks reach this far past them.
    CLOCK_BATCH_TICKS = 16,
    CLOCK_AHEAD_TICKS = 56,
    // The longest span sets the flywheel.
    FLYWHEEL_BACK_TICKS = 1024,
    FLYWHEEL_HOP_TICKS = 2 * CLOCK_BATCH_TICKS,
    FLYWHEEL_BINS = 2048,
    LONGEST_SPAN_TICKS = FLYWHEEL_BACK_TICKS + CLOCK_BATCH_TICKS + CLOCK_AHEAD_TICKS,
    // The newest of that span's ticks, which show whether its line is still heard.
    HEARING_TICKS = 112,
};

// By a tick's middle, the transmitter has sent `lead_bits` more than the nominal rate would have,
// give or take whole bits.
struct clock_line {
    float lead_bits;
    float lead_bits_per_tick;
};

// A line's strength is its power in a window, in noise variances.
struct clock_fit {
    struct clock_line line;
    float strength;
};

struct span_shape {
    int back, hop, ahead;    // ticks: a window is fitted for the sake of the hop in its middle
    int bins;                // about twice the window, so that a peak can be interpolated
    bool needs_clear_signal; // too short for a weak one to beat the longer spans
};

// The part of a span that is fitted. No window reaches across a step in level, so a burst is fitted
// alone, and so is a fade.
struct clock_window {
    int64_t first_tick;
    int length;
    float noise_variance; // of the sum of its tapered ticks
    float greatest_sum;   // in magnitude, along any line
    int runs, measured;   // among its ticks
};

PORTABLE CONSTANT struct span_shape span_shape_of(int span)
{
    const struct span_shape shapes[CLOCK_SPANS] = {
        {FLYWHEEL_BACK_TICKS, FLYWHEEL_HOP_TICKS,
         LONGEST_SPAN_TICKS - FLYWHEEL_BACK_TICKS - FLYWHEEL_HOP_TICKS, FLYWHEEL_BINS, false},
        {96, CLOCK_BATCH_TICKS, CLOCK_AHEAD_TICKS, 512, false},
        {20, 4, 20, 128, true},
        {6, 1, 6, 32, true},
    };
    return shapes[span];
}

PORTABLE CONSTANT int span_length(struct span_shape shape)
{
    return shape.back + shape.hop + shape.ahead;
}

// Flatter ahead than behind: the little look-ahead there is should count in full.
PORTABLE float span_taper(struct span_shape shape, int at)
{
    const float half_hop = (float)shape.hop / 2;
    const float time = (float)(at - shape.back) + 0.5f - half_hop;
    return time < 0 ? 1 - squared(time / ((float)shape.back + half_hop + 1))
                    : 1 - squared(squared(time / ((float)shape.ahead + half_hop + 1)));
}

PORTABLE int signed_bin(int bin, int bins)
{
    return bin < bins / 2 ? bin : bin - bins;
}

// Against a bin's rate, in noise variances.
PORTABLE float span_prior(struct span_shape shape, int bin)
{
    const float rate_error =
        fabsf((float)signed_bin(bin, shape.bins)) / (float)(shape.bins * TICK_BITS);
    return RATE_PRIOR * log1pf(rate_error / USUAL_RATE_ERROR) +
           (rate_error > EXPECTED_RATE_ERROR ? CLEARLY_BETTER_CLOCK : 0);
}

// The anchor is the hop's strongest tick.
PORTABLE bool is_at_level(float power, float anchor_power)
{
    return power >= anchor_power / CLOCK_LEVEL_STEP && power <= anchor_power * CLOCK_LEVEL_STEP;
}

// From the sum of each tick's worth times the square of its taper.
PORTABLE float window_noise_variance(float tapered_worth)
{
    return TICK_NOISE_VARIANCE * tapered_worth + 1e-9f;
}

// The line some ticks later.
PORTABLE struct clock_line line_after(struct clock_line line, int64_t ticks)
{
    const float lead_bits = line.lead_bits + line.lead_bits_per_tick * (float)ticks;
    return (struct clock_line){lead_bits - rintf(lead_bits), line.lead_bits_per_tick};
}

// The best line at a rate, from the window's sum along the line at that rate that has no lead.
PORTABLE struct clock_fit fit_at_rate(float lead_bits_per_tick, complex_float sum,
                                      const struct clock_window *window)
{
    return (struct clock_fit){{cargf(sum) / (2 * PI_F), lead_bits_per_tick},
                              power_of(sum) / window->noise_variance};
}

// How strong a given line is, from the window's sum along it.
PORTABLE struct clock_fit fit_as_given(struct clock_line line, complex_float sum,
                                       const struct clock_window *window)
{
    return (struct clock_fit){line, squared(larger(0, crealf(sum))) / window->noise_variance};
}

// What it takes to overturn a rival that rests on more evidence.
PORTABLE float strength_to_beat(struct clock_fit rival)
{
    return larger(SHOWS_A_CLOCK, rival.strength + CLEARLY_BETTER_CLOCK);
}

// If not, the window need not be fitted.
PORTABLE bool could_overturn(const struct clock_window *window, struct clock_fit rival)
{
    return squared(window->greatest_sum) >= strength_to_beat(rival) * window->noise_variance;
}

// At the edge of a fade, a line can follow the signal on one side and the noise on the other, and
// the two multiply in its power. So one that strays far has to be clearly better in amplitude.
PORTABLE bool overturns(struct clock_fit fit, struct clock_fit rival, int hop_ticks)
{
    const float gap = fit.line.lead_bits - rival.line.lead_bits;
    const float first_gap = gap - rintf(gap);
    const float last_gap = first_gap + (float)hop_ticks * (fit.line.lead_bits_per_tick -
                                                           rival.line.lead_bits_per_tick);
    const bool strays = larger(fabsf(first_gap), fabsf(last_gap)) > FAR_APART;
    return fit.strength > strength_to_beat(rival) &&
           (!strays || squared(sqrtf(fit.strength) - sqrtf(rival.strength)) > CLEARLY_BETTER_CLOCK);
}
