// Timing recovery: fits the bit clock's phase and rate to the timing estimates. There is no loop,
// so no bits are spent on pulling in. The interpolator then resamples the signal on the fitted
// clock.
//
// The estimates X[k] of timing_estimator_core.h are a complex tone in noise, whose phase is the
// timing offset and whose frequency is the error in the bit rate. The maximum-likelihood fit of a
// tone is the peak of its periodogram (Rife and Boorstyn, 1974), which an FFT finds:
//
//     S(r) = sum over k of w[k] X[k] exp(-2 pi j r k)
//     rate r = where |S| peaks,   offset = arg(S) / (2 pi),   SNR = |S|^2 / its variance on noise
//
// where w is a taper, and r is in bits of offset for each estimate. Three things are added to that:
//
// - Four windows are fitted, from 17,500 bits down to 200. A longer window's fit stands unless a
//   shorter one's SNR is clearly higher. So a weak, steady signal gets a long average, while a
//   burst or a jump in timing gets a fit of its own.
// - A flywheel keeps the longest window's last good fit, and runs on through fades and runs of
//   equal bits, so that the count of bits does not slip.
// - A frame may be mostly fill: a constant word, which can lack transitions. Its timing then shows
//   only in short bunches of data, and the periodogram has aliases whole bits a frame apart. If
//   noise chose among those, every frame would slip. So the rate in use stands unless another is
//   clearly better, or the timing's slope within the bunches refutes it.
#pragma once

#include "dsp/pcmfm/timing_estimator_core.h"

// SNRs and penalties here are all in units of the variance of S on noise, where |S|^2 exceeds x
// such units with a probability of exp(-x).

// By how much one fit must beat another. At any one rate, noise does so once in 160,000 times.
#define SNR_MARGIN 12.0f
// The least SNR that counts as a clock. Noise reaches it, at any rate, less than once in 10^9 bits.
#define CLOCK_DETECTION_SNR 18.0f
// The receiver promises to follow a clock that is 1 % off, and this leaves a margin. The estimates
// can show up to 3 %, but a rate beyond this has to win by SNR_MARGIN.
#define EXPECTED_RATE_ERROR 0.0125f
// A prior on the rate, without which noise would pull the bit count about. Most clocks are within
// 200 ppm, and beyond that a rate pays this penalty for each factor of e. Both are chosen by hand.
#define USUAL_RATE_ERROR 2e-4f
#define RATE_PRIOR       1.5f
// Going over to a fit that is further off than this risks a bit slip.
#define SLIP_RISK_BITS 0.2f
// A step of 6 dB in level is taken for another transmission, and ends a window.
#define WINDOW_LEVEL_STEP 4.0f

// Scalloping: a peak that lies between two bins keeps more than this share of its power in them.
#define LEAST_SHARE_IN_A_BIN 0.7f
// A peak is sharp if it keeps less than this share of its power a bin away. That takes estimates
// spread over a sixth of the FFT's length; one stray estimate in a run is not enough.
#define SHARP_SHARE 0.9f
// The data's pattern shifts each estimate a little, and by the same amount in every frame. In
// trials that made an alias stronger than the true rate by up to the first share on bunches of 100
// bits or more, and up to the second on bunches of 16 to 32 bits.
#define LEAST_PATTERN_SHARE 0.002f
#define MOST_PATTERN_SHARE  0.1f
// The pattern's shift from one end of a bunch to the other, in trials on bunches of 48 to 400 bits.
#define PATTERN_TIMING_ERROR_BITS 0.0075f
// The estimates' correlation at the slope's lag in bunches of 64 bits: 1 - 48 / 64.
#define CORRELATION_OF_LONG_BUNCHES 0.25f

// The newest estimates must show the clock by this many standard deviations for a fit to set the
// flywheel. A signal at -3 dB mostly does.
#define PRESENCE_SIGMAS 2.5f
// This halves the flywheel's SNR in 70,000 bits, so that it cannot keep a new, weak signal out.
#define FLYWHEEL_KEPT_PER_HOP 0.995f
// A million bits. At 10 dB and with bunches of 100 bits, that separates rates 1 in 4,000 apart.
#define SLOPE_MEMORY_HOPS 2048.0f
// How many standard deviations off the slope must be, to refute the rate in use.
#define SLOPE_SIGMAS 4

enum {
    TIMING_WINDOWS = 4,
    // Timings are given out in batches, once the estimates reach this far past a batch.
    TIMING_BATCH_ESTIMATES = 16,
    TIMING_AHEAD_ESTIMATES = 56,
    // The longest window, which sets the flywheel.
    FLYWHEEL_BACK_ESTIMATES = 1024,
    FLYWHEEL_HOP_ESTIMATES = 2 * TIMING_BATCH_ESTIMATES,
    FLYWHEEL_BINS = 2048,
    FLYWHEEL_WINDOW_ESTIMATES =
        FLYWHEEL_BACK_ESTIMATES + TIMING_BATCH_ESTIMATES + TIMING_AHEAD_ESTIMATES,
    // The newest estimates of that window, which show whether its clock is still present.
    PRESENCE_ESTIMATES = 112,
    // Half the shortest usual bunch. Over this lag, a clock that is 1 % off moves under half a bit.
    SLOPE_LAG_ESTIMATES = 3,
};

// The bit clock at one estimate's middle. The transmitter has sent `offset_bits` more than it would
// have at the nominal rate, give or take whole bits.
struct bit_timing {
    float offset_bits;
    float offset_per_estimate; // r, called the rate here: the error in the bit rate, times 16 bits
};

struct timing_fit {
    struct bit_timing timing;
    float snr;
};

PORTABLE struct bit_timing timing_after(struct bit_timing timing, int64_t estimates)
{
    const float offset_bits = timing.offset_bits + timing.offset_per_estimate * (float)estimates;
    return (struct bit_timing){offset_bits - rintf(offset_bits), timing.offset_per_estimate};
}

// ---- The windows

// A window gives the timing of `hop` estimates, from those, the `back` before them and the `ahead`
// after them. It then moves on by `hop`. Each estimate stands for 16 bits.
struct window_shape {
    int back, hop, ahead; // in estimates
    int bins;             // of the FFT: about twice the length, so that a peak can be interpolated
    bool needs_clear_signal; // it is too short to win on a weak one
};

// The part of a window that is fitted. It stops at a step in level, so a burst is fitted alone.
struct timing_window {
    int64_t first_estimate;
    int length;
    float noise_variance; // of S
    float greatest_sum;   // a bound on |S| at any rate
    int runs, measured;   // among its estimates
};

// The columns are back, hop, ahead, bins and needs_clear_signal. The windows are about 17,500,
// 2,400, 700 and 200 bits long.
PORTABLE CONSTANT struct window_shape window_shape_of(int window)
{
    const struct window_shape shapes[TIMING_WINDOWS] = {
        {FLYWHEEL_BACK_ESTIMATES, FLYWHEEL_HOP_ESTIMATES,
         FLYWHEEL_WINDOW_ESTIMATES - FLYWHEEL_BACK_ESTIMATES - FLYWHEEL_HOP_ESTIMATES,
         FLYWHEEL_BINS, false},
        {96, TIMING_BATCH_ESTIMATES, TIMING_AHEAD_ESTIMATES, 512, false},
        {20, 4, 20, 128, true},
        {6, 1, 6, 32, true},
    };
    return shapes[window];
}

PORTABLE CONSTANT int window_shape_length(struct window_shape shape)
{
    return shape.back + shape.hop + shape.ahead;
}

// A parabola behind the hop. It is flatter ahead, so that the short look-ahead counts in full.
PORTABLE float window_taper(struct window_shape shape, int at)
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

// The penalty on a bin's rate.
PORTABLE float window_rate_prior(struct window_shape shape, int bin)
{
    const float rate_error =
        fabsf((float)signed_bin(bin, shape.bins)) / (float)(shape.bins * ESTIMATE_BITS);
    return RATE_PRIOR * log1pf(rate_error / USUAL_RATE_ERROR) +
           (rate_error > EXPECTED_RATE_ERROR ? SNR_MARGIN : 0);
}

// The anchor is the hop's strongest estimate.
PORTABLE bool is_at_level(float power, float anchor_power)
{
    return power >= anchor_power / WINDOW_LEVEL_STEP && power <= anchor_power * WINDOW_LEVEL_STEP;
}

// From the sum of each estimate's weight times the square of its taper.
PORTABLE float window_noise_variance(float tapered_weight)
{
    return ESTIMATE_NOISE_VARIANCE * tapered_weight + 1e-9f;
}

// Whether over a quarter of its estimates are runs, so that its data may come in bunches.
PORTABLE bool window_has_runs(const struct timing_window *window)
{
    return 4 * window->runs > window->measured;
}

// ---- Fits, and the contest between windows

// The best fit at a given rate, from S at that rate.
PORTABLE struct timing_fit fit_at_rate(float offset_per_estimate, complex_float sum,
                                       const struct timing_window *window)
{
    return (struct timing_fit){{cargf(sum) / (2 * PI_F), offset_per_estimate},
                               power_of(sum) / window->noise_variance};
}

// How well a given rate and offset fit, from S with both taken off. Only the real part agrees.
PORTABLE struct timing_fit fit_at_timing(struct bit_timing timing, complex_float sum,
                                         const struct timing_window *window)
{
    return (struct timing_fit){timing, squared(larger(0, crealf(sum))) / window->noise_variance};
}

// Here and below, the `rival` is the timing from a longer window, tried on this one's estimates.
PORTABLE float snr_to_beat(struct timing_fit incumbent)
{
    return larger(CLOCK_DETECTION_SNR, incumbent.snr + SNR_MARGIN);
}

// If not, the window needs no FFT.
PORTABLE bool window_could_beat(const struct timing_window *window, struct timing_fit incumbent)
{
    return squared(window->greatest_sum) >= snr_to_beat(incumbent) * window->noise_variance;
}

// At the edge of a fade, a fit can follow the signal on one side and the noise on the other, and
// their cross term inflates its SNR. So a fit that risks a slip has to win in amplitude as well.
PORTABLE bool fit_beats(struct timing_fit fit, struct timing_fit incumbent, int hop_estimates)
{
    const float gap = fit.timing.offset_bits - incumbent.timing.offset_bits;
    const float rate_gap = fit.timing.offset_per_estimate - incumbent.timing.offset_per_estimate;
    const float first_gap = gap - rintf(gap);
    const float last_gap = first_gap + (float)hop_estimates * rate_gap;
    const bool risks_a_slip = larger(fabsf(first_gap), fabsf(last_gap)) > SLIP_RISK_BITS;
    return fit.snr > snr_to_beat(incumbent) &&
           (!risks_a_slip || squared(sqrtf(fit.snr) - sqrtf(incumbent.snr)) > SNR_MARGIN);
}

// ---- The periodogram's peaks

struct spectral_peak {
    float offset_per_estimate, power;
    bool is_sharp;
};

// Where the parabola through three amplitudes has its top, in steps from the middle one.
PORTABLE float parabola_top(float below, float middle, float above, float reach)
{
    const float curvature = 2 * middle - below - above;
    return curvature > 0 ? clamp((above - below) / (2 * curvature), -reach, reach) : 0;
}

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

// Whether a bin is a local maximum that, once interpolated, might exceed the one with `top_power`.
PORTABLE bool is_strong_peak(const float *power, int bins, int bin, float top_power)
{
    return power[bin] >= LEAST_SHARE_IN_A_BIN * top_power &&
           power[bin] >= larger(power[(bin - 1) & (bins - 1)], power[(bin + 1) & (bins - 1)]);
}

// Two bunches at the ends of a window give peaks too narrow for the bins. So in a window with runs,
// a peak is found again from its SNR at three trial rates, a quarter of a bin apart.
PORTABLE float rate_trial(float rate, int bins, int trial)
{
    return rate + (float)(trial - 1) * (0.25f / (float)bins);
}

PORTABLE float rate_refined(float rate, int bins, const float snrs[3])
{
    const float steps = parabola_top(sqrtf(snrs[0]), sqrtf(snrs[1]), sqrtf(snrs[2]), 2);
    return rate + steps * (0.25f / (float)bins);
}

// ---- Choosing among aliases

// The estimates cannot tell rates apart that differ by whole bits for each estimate.
PORTABLE float rate_distance(float one, float other)
{
    return fabsf(one - other - rintf(one - other));
}

PORTABLE bool peak_is_in_use(struct spectral_peak peak, float rate_in_use, int bins)
{
    return peak.is_sharp && rate_distance(peak.offset_per_estimate, rate_in_use) * (float)bins < 1;
}

// If not, it is noise, which has no rate worth keeping.
PORTABLE bool window_may_hold_a_clock(const struct timing_window *window,
                                      struct spectral_peak likeliest)
{
    return window_has_runs(window) ||
           likeliest.power > CLOCK_DETECTION_SNR * window->noise_variance;
}

// If not, the likeliest peak gives the window's fit, and rate_choose is not needed.
PORTABLE bool rate_needs_choosing(const struct timing_window *window,
                                  struct spectral_peak likeliest, float rate_in_use, int bins)
{
    return !peak_is_in_use(likeliest, rate_in_use, bins) &&
           window_may_hold_a_clock(window, likeliest);
}

struct rate_choices {
    // The fits at the strongest peak, at the peak nearest to the rate in use, and at that rate.
    struct timing_fit likeliest, nearest, unchanged;
    bool nearest_is_sharp;
    // Of the window's estimates. Their ratio falls as the bunches get shorter.
    complex_float lag_product;
    float energy;
};

// By what share the data's pattern could have favoured an alias.
PORTABLE float pattern_share(const struct rate_choices *choices, const struct timing_window *window)
{
    if (!window_has_runs(window))
        return LEAST_PATTERN_SHARE;
    const float shortness =
        squared(CORRELATION_OF_LONG_BUNCHES * (choices->energy - window->noise_variance)) /
        (power_of(choices->lag_product) + 1e-9f);
    return clamp(LEAST_PATTERN_SHARE * shortness, LEAST_PATTERN_SHARE, MOST_PATTERN_SHARE);
}

// Takes the choice closest to the rate in use that is not clearly worse than the likeliest. The
// margin is wider with runs, because the errors in a run have longer tails than Gaussian noise.
PORTABLE struct timing_fit rate_choose(struct rate_choices choices,
                                       const struct timing_window *window)
{
    const float enough = (1 - pattern_share(&choices, window)) * choices.likeliest.snr -
                         (window_has_runs(window) ? CLOCK_DETECTION_SNR : SNR_MARGIN);
    const bool nearest_will_do = choices.nearest.snr > enough;
    if (choices.unchanged.snr > enough && !(nearest_will_do && choices.nearest_is_sharp))
        return choices.unchanged;
    return nearest_will_do ? choices.nearest : choices.likeliest;
}

// The rate within the bunches, from the angle of one lag product X[k + L] conj(X[k]). That is far
// less exact than the periodogram, but has no aliases, and so in time shows which peak is true.
struct timing_slope {
    complex_float product;
    float variance; // of its imaginary part
    float energy;   // of the estimates, less noise; it exceeds |product| by the bunches' ends
};

PORTABLE struct timing_slope timing_slope_of(const struct timing_estimate *earlier,
                                             const struct timing_estimate *later)
{
    return (struct timing_slope){later->harmonic * conjf(earlier->harmonic),
                                 ESTIMATE_NOISE_VARIANCE / 2 *
                                     (earlier->weight * squared(later->magnitude) +
                                      later->weight * squared(earlier->magnitude)),
                                 squared(earlier->magnitude) -
                                     ESTIMATE_NOISE_VARIANCE * earlier->weight};
}

// ---- The flywheel
//
// At each hop of the longest window: flywheel_decay and flywheel_take_slope, then a fit of the
// window from flywheel_rate, and last flywheel_choose.

// All zeros is the nominal rate.
struct flywheel {
    struct timing_fit fit;
    struct timing_slope slope; // averaged for as long as there have been runs
};

PORTABLE void flywheel_decay(struct flywheel *flywheel)
{
    flywheel->fit.snr *= FLYWHEEL_KEPT_PER_HOP;
}

// `hop_slope` is the sum over one hop's estimates.
PORTABLE void flywheel_take_slope(struct flywheel *flywheel, struct timing_slope hop_slope,
                                  bool has_runs)
{
    const float kept = 1 - 1 / SLOPE_MEMORY_HOPS;
    const struct timing_slope sum = {kept * flywheel->slope.product + hop_slope.product,
                                     kept * kept * flywheel->slope.variance + hop_slope.variance,
                                     kept * flywheel->slope.energy + hop_slope.energy};
    flywheel->slope = has_runs ? sum : (struct timing_slope){complex_of(0, 0), 0, 0};
}

// The rate in use for the next fit. It is the flywheel's own, unless the slope differs from that by
// more than noise and the data's pattern can explain. The pattern's bias is large in short bunches.
PORTABLE float flywheel_rate(const struct flywheel *flywheel)
{
    const float own = flywheel->fit.timing.offset_per_estimate;
    const struct timing_slope slope = flywheel->slope;
    if (power_of(slope.product) <= CLOCK_DETECTION_SNR * slope.variance)
        return own;
    const float per_radian = 1 / (2 * PI_F * SLOPE_LAG_ESTIMATES);
    const float off = cargf(slope.product * phasor(-own * SLOPE_LAG_ESTIMATES)) * per_radian;
    const float deviation = sqrtf(slope.variance / power_of(slope.product)) * per_radian;
    const float bias = PATTERN_TIMING_ERROR_BITS / (float)SLOPE_LAG_ESTIMATES *
                       larger(0, slope.energy / sqrtf(power_of(slope.product)) - 1);
    return fabsf(off) > SLOPE_SIGMAS * deviation + bias ? own + off : own;
}

// From the newest estimates' sum along a timing, and their weight. A long window still fits a clock
// that has faded, but that fit is only getting worse.
PORTABLE bool clock_is_present(float sum_along, float weight)
{
    return sum_along > PRESENCE_SIGMAS * sqrtf(ESTIMATE_NOISE_VARIANCE * weight / 2);
}

// A fit with half the flywheel's SNR is taken to be of the same signal.
PORTABLE bool flywheel_is_matched(const struct flywheel *flywheel, struct timing_fit fit)
{
    return fit.snr > flywheel->fit.snr / 2;
}

// The fit that the flywheel goes on with: the window's `best`, or else the one that it has. `own`
// is the flywheel's timing, tried on the same window. A much weaker fit has to beat that.
PORTABLE struct timing_fit flywheel_choose(const struct flywheel *flywheel, struct timing_fit best,
                                           struct timing_fit own, bool best_is_present)
{
    const bool wins =
        flywheel_is_matched(flywheel, best) || fit_beats(best, own, FLYWHEEL_HOP_ESTIMATES);
    return wins && best_is_present ? best : flywheel->fit;
}
