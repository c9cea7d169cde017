// Carrier recovery: refines the carrier offset f and the modulation index h that the carrier search
// found. It is a feedforward, decision-directed, delay-and-multiply frequency estimator. There is
// no phase-locked loop, because the detectors are noncoherent and need no phase.
//
// A short MSD decides the segment's bits a[k], and their modulation is stripped off. What is left
// is the residual z[k], one complex number for each bit. With the right f and h it is a constant in
// noise. With errors df and dh, its phase steps over two bits by
//
//     arg(z[k] conj(z[k - 2])) = 4 pi df + 2 pi dh u,    u = (a[k - 2] + 2 a[k - 1] + a[k]) / 4
//
// That is a straight line in u, whose intercept gives f and whose slope gives h. The line is fitted
// by weighted least squares, over four windows from 16,700 bits down to 96. As in timing recovery,
// a longer window's fit stands unless a shorter one's is clearly better. The two long windows also
// fit a drift of f, which follows a changing Doppler shift.
//
// There are two passes. The first decides the bits with the coarse f and h, and its wrong decisions
// bias the fit. The second decides them again with the first one's result.
//
// Under vibration, the coarse f may be too far off for any window. So the first pass measures a
// misfit (discriminator_core.h) again, at the carrier that a discriminator finds in that segment.
#pragma once

#include "dsp/base/iq_format.h"
#include "dsp/pcmfm/discriminator_core.h"

// The envelope variance at about 8 dB. Above it, the short MSD window makes too many errors.
#define VARIANCE_FOR_A_SHORT_WINDOW 0.45f
// A misfit's Re lag_1 falls short of the signal's share of the power by the greater of these, the
// second times the envelope variance. With 0.35 for that, a clean link at 7 dB had 2 % more errors.
#define MISFIT_COHERENCE              0.1f
#define MISFIT_COHERENCE_PER_VARIANCE 0.45f
// In place of the first, for the last pass to measure the eye. The lock detector's other tests fail
// from about here on a clean envelope, such as a limiter leaves.
#define SLIGHT_MISFIT_COHERENCE 0.025f
// The tapered window is sure from this times the ratio of noise to signal, which is an LLR of
// about 6. On a clean signal it must still have a tenth of its usual soft value.
#define SURE_SOFT_BIT_PER_NOISE 1.0f
#define LEAST_SURE_SOFT_BIT     0.1f
// |mean(x^2)| / mean(|x|^2) is 1 for a real signal. A tone at 0 Hz comes this near only from 15 dB,
// where its envelope variance is well under the second figure.
#define IMPROPER_SHARE_OF_AUDIO 0.97f
#define LEAST_VARIANCE_OF_AUDIO 0.3f
// MSD finds some order even in noise, so only the excess of |lag_1| over this is taken for signal.
// It is on the high side: at a fixed carrier and index, `make constants` gets a mean of 0.19.
#define LAG_1_ON_NOISE 0.3f
// These floors keep a segment's weight and its variance above 0 and finite. They are chosen by
// hand.
#define LEAST_EXCESS_LAG_1  0.02f
#define LEAST_INCOHERENCE   0.05f
#define LEAST_STEP_VARIANCE 0.03f
// By how many noise variances a shorter averaging window or a drift has to improve the fit: just
// over three standard deviations. Less would let noise into the estimate, and more would follow
// changes late.
#define FINE_FIT_MARGIN 10.0
// In bit rates, and in h: enough to reach the next point of the search grid. Further from the
// coarse estimate, wrong decisions would confirm a wrong fit.
#define FINE_CARRIER_REACH 0.12f
#define FINE_INDEX_REACH   0.15f
// A small ridge, as a share of the weight. It holds h still in a run, where only f +- h / 2 shows.
#define INDEX_RIDGE 0.003
// A window with less weight than this has no measured segment.
#define LEAST_WEIGHT 1e-6
// Two halves of a window whose centres of weight lie closer than this would give a wild drift.
#define LEAST_SEGMENTS_FOR_DRIFT 4.0

enum {
    FINE_PASSES = 2,
    // A segment is decided alone, so its end bits serve only as neighbours.
    RESIDUAL_FIRST_BIT = 1,
    RESIDUAL_END_BIT = SEGMENT_BITS - 1,
    RESIDUAL_BITS = RESIDUAL_END_BIT - RESIDUAL_FIRST_BIT,
    RESIDUAL_STEPS = RESIDUAL_BITS - 2,
    RESIDUAL_LONGEST_WINDOW_BITS = 5, // it tolerates the carrier search's error, which 7 would not
    RESIDUAL_SHORT_WINDOW_BITS = 3,
    STEP_CLASSES = 5, // u is -1, -1/2, 0, 1/2 or 1
    MIDDLE_LAG_BITS = 4,
    LONG_LAG_BITS = 12,
    LONGEST_FIT_SEGMENTS = 512, // how far back that window reaches
};

// ---- The residual

// Where the tapered window and the longer ones decide a bit differently, they are taken to be
// wrong if it is sure. If it is not, and both differ from it, it is taken to be wrong itself.
struct window_errors {
    int of_tapered, of_short, of_longest;
};

// A segment's statistics, as means over its bits and as shares of its power. Lag n is the product
// z[k] conj(z[k - n]). Carrier recovery fits lag 2. The others show how coherent the signal is, and
// serve the lock detector and the choice of the detector's window.
struct residual {
    complex_float lag_2[STEP_CLASSES]; // split by u
    complex_float lag_1, lag_4;        // over the same k
    float lag_12;                      // its real part
    float power;                       // |z|^2, over the same pairs as lag_1
    float envelope_variance;           // of the samples, so it depends on no estimate or decision

    // From the last pass only.
    float transitions; // the transition detector's output at the bits' edges, less that mid-bit
    uint32_t bits;     // as they were decided, the earliest lowest
    struct eye_opening eye;      // where residual_needs_the_eye
    struct window_errors errors; // where the short window was tried
};

// What the first pass keeps of each bit, for incidental_fm_core.h.
struct segment_steps {
    // z[k] conj(z[k - 1]), times the segment's weight; 0 at the segment's ends.
    complex_float steps[SEGMENT_BITS];
    int8_t modulation[SEGMENT_BITS]; // (a[k - 1] + a[k]) / 2: what was stripped from each, in pi h
    struct signal_params signal;     // that was stripped; its carrier includes the AFC's offset
};

// Scales a segment's correlations so that a perfect match has a magnitude of 1.
PORTABLE float residual_gain(const struct timed_segment *segment)
{
    return 1 / ((float)SAMPLES_PER_BIT * sqrtf(segment->power));
}

// A discriminator's audio that is taken for IQ has all its samples on one line through zero. Behind
// a low-pass filter it fits h = 0.5 as well as a true signal at 4 dB does.
PORTABLE bool is_audio(const struct segment_samples *samples, float envelope_variance)
{
    if (envelope_variance < LEAST_VARIANCE_OF_AUDIO)
        return false;
    complex_float square = complex_of(0, 0);
    float power = 0;
    for (int bit = 0; bit < SEGMENT_BITS; bit += 2) {
        // At one fixed place in the bit, the samples of alternating bits would lie on a line too.
        const int row = bit % SAMPLES_PER_BIT;
        const complex_float sample = complex_of(samples->re[row][bit], samples->im[row][bit]);
        square += sample * sample;
        power += power_of(sample);
    }
    return power_of(square * (1 / (power + squared(SMALLEST_SAMPLE)))) >
           squared(IMPROPER_SHARE_OF_AUDIO);
}

// Of a segment's phase steps, for the canceller of incidental FM. Audio must not start that: its
// samples would be rotated off their line, and could then get lock.
PORTABLE float step_weight(const struct timed_segments *segments, int64_t index,
                           float envelope_variance)
{
    return is_audio(&RING_AT(segments->ring, index).samples, envelope_variance)
               ? 0
               : timed_segments_weight(segments, index);
}

PORTABLE bool residual_falls_short(const struct residual *residual, float least)
{
    const float variance = residual->envelope_variance;
    return can_discriminate(variance) &&
           signal_share_of(variance) - crealf(residual->lag_1) >
               larger(least, MISFIT_COHERENCE_PER_VARIANCE * variance);
}

PORTABLE bool residual_is_misfit(const struct residual *residual)
{
    return residual_falls_short(residual, MISFIT_COHERENCE);
}

PORTABLE bool residual_needs_the_eye(const struct residual *residual)
{
    return residual_falls_short(residual, SLIGHT_MISFIT_COHERENCE);
}

// The short MSD window tolerates incidental FM better. But it makes more errors, above all at a low
// index or behind a narrow filter. So it is tried only on a strong signal or a misfit, and its
// decisions are used only if they fit better. If a misfit is left, so is the tapered window.
PORTABLE bool residual_tries_short_window(const struct residual *residual)
{
    return residual->envelope_variance < VARIANCE_FOR_A_SHORT_WINDOW ||
           residual_is_misfit(residual);
}

// The soft bit from which the tapered window is sure, in the units of the correlations.
PORTABLE float residual_sure_soft_bit(const struct timed_segment *segment, float envelope_variance)
{
    const float share = signal_share_of(envelope_variance);
    return larger(SURE_SOFT_BIT_PER_NOISE * (1 - share) / share, LEAST_SURE_SOFT_BIT) /
           residual_gain(segment);
}

// The segment's end bits do not count, since the longer windows are cut short there.
PORTABLE struct window_errors window_errors_of(uint32_t sure, uint32_t tapered_bits,
                                               uint32_t short_bits, uint32_t longest_bits)
{
    const uint32_t inner = ((1U << RESIDUAL_BITS) - 1) << RESIDUAL_FIRST_BIT;
    const uint32_t short_differs = (short_bits ^ tapered_bits) & inner;
    const uint32_t longest_differs = (longest_bits ^ tapered_bits) & inner;
    return (struct window_errors){count_ones(~sure & short_differs & longest_differs),
                                  count_ones(sure & short_differs),
                                  count_ones(sure & longest_differs)};
}

// The carrier at which the first pass tries a misfit again, from the discriminator's two means. If
// those are close, they are one tone, which is taken to have stayed on its side of the carrier. If
// the decided `bits` are a run too, they are right as they are. The index may rise, since vibration
// on unbalanced data makes the search's too low.
PORTABLE struct signal_params residual_moved_signal(struct signal_params signal,
                                                    struct signal_params discriminated,
                                                    uint32_t bits)
{
    const float middle = discriminated.carrier_cycles_per_bit;
    const bool is_run = discriminated.mod_index < signal.mod_index / 2;
    const float to_carrier =
        copysignf(signal.mod_index / 2, signal.carrier_cycles_per_bit - middle);
    const float carrier = middle + (is_run ? to_carrier : 0);
    if (fabsf(carrier) > FURTHEST_CARRIER ||
        (is_run && minority_bits(count_ones(bits), SEGMENT_BITS) <= 1))
        return signal;
    return (struct signal_params){carrier, clamp(discriminated.mod_index, signal.mod_index,
                                                 signal.mod_index + FINE_INDEX_REACH)};
}

// A misfit's phase does move, and wrong decisions can make it seem to move less. So only the power
// that they capture counts.
PORTABLE bool residual_fits_better(const struct residual *one, const struct residual *other)
{
    return residual_is_misfit(other) ? one->power > other->power
                                     : power_of(one->lag_1) > power_of(other->lag_1);
}

// ---- The sums for least squares

// With w as a step's weight and y as its angle: the sums of w, w u, w u^2, w times the segment's
// number, w y, w y u, and the variance of w y.
enum fine_column {
    WEIGHT,
    WEIGHT_U,
    WEIGHT_UU,
    WEIGHT_SEGMENT,
    STEP,
    STEP_U,
    STEP_NOISE,
    FINE_COLUMNS
};

// The signal's whole phase step over two bits, in radians: at_zero + slope u.
struct step_line {
    double at_zero, slope; // 4 pi f and 2 pi h
    double drift;          // of at_zero, for each segment
};

// The AFC's offset is added back, so that the AFC's moves do not show.
PORTABLE struct step_line step_line_of(const struct timed_segment *segment)
{
    const double carrier =
        (double)segment->afc_offset_bit_rates + (double)segment->signal.carrier_cycles_per_bit;
    return (struct step_line){4 * M_PI * carrier, 2 * M_PI * (double)segment->signal.mod_index, 0};
}

// One segment's sums. The line that was stripped is added back to each step, so segments that were
// measured with different f and h can be summed.
PORTABLE struct sums fine_sums_of(const struct timed_segments *segments, int64_t index,
                                  const struct residual *residual)
{
    const struct step_line used = step_line_of(&RING_AT(segments->ring, index));
    // A segment weighs more the more signal it has, and the more coherent that is.
    const float lag_1_size = sqrtf(power_of(residual->lag_1));
    const float coherence = sqrtf(power_of(residual->lag_4)) / (residual->power + 1e-9f);
    const float weight = timed_segments_weight(segments, index) *
                         larger(lag_1_size - LAG_1_ON_NOISE, LEAST_EXCESS_LAG_1) /
                         larger(1 - coherence, LEAST_INCOHERENCE);

    // A class has few bits, and its own angle would be biased by noise. So it is linearised about
    // the angle of all classes together.
    complex_float all = complex_of(0, 0);
    for (int i = 0; i < STEP_CLASSES; i++)
        all += residual->lag_2[i];
    const double common = cargf(all);
    const complex_float undo_common = conjf(all) * (1 / (sqrtf(power_of(all)) + 1e-20f));

    struct sums sums = {{0}};
    for (int i = 0; i < STEP_CLASSES; i++) {
        const double u = i / 2.0 - 1;
        const double class_weight = weight * sqrtf(power_of(residual->lag_2[i]));
        const double step = class_weight * (used.at_zero + used.slope * u + common) +
                            (double)(weight * cimagf(residual->lag_2[i] * undo_common));
        sums.of[WEIGHT] += class_weight;
        sums.of[WEIGHT_U] += class_weight * u;
        sums.of[WEIGHT_UU] += class_weight * u * u;
        sums.of[STEP] += step;
        sums.of[STEP_U] += step * u;
    }
    sums.of[WEIGHT_SEGMENT] = sums.of[WEIGHT] * (double)index;
    sums.of[STEP_NOISE] = squared(weight) *
                          larger(lag_1_size * (1 - lag_1_size), LEAST_STEP_VARIANCE) /
                          (float)RESIDUAL_STEPS;
    return sums;
}

// ---- The fit

// The sums over a window, whose centre of weight lies `segments_ahead` of the segment being fitted.
struct step_window {
    double sums[FINE_COLUMNS];
    double segments_ahead;
};

PORTABLE struct step_window step_window_of(const struct running_sums *running,
                                           struct segment_range range, int64_t index)
{
    struct step_window window;
    running_sums_take(running, range, FINE_COLUMNS, window.sums);
    const double weight = window.sums[WEIGHT] > LEAST_WEIGHT ? window.sums[WEIGHT] : LEAST_WEIGHT;
    window.segments_ahead = window.sums[WEIGHT_SEGMENT] / weight - (double)index;
    return window;
}

// The line's intercept at the window's centre of weight.
PORTABLE double step_line_at_zero(const struct step_line *line, const struct step_window *window)
{
    return line->at_zero + line->drift * window->segments_ahead;
}

// The weighted sum of the steps' errors against the line.
PORTABLE double step_line_error(const struct step_line *line, const struct step_window *window)
{
    const double *sum = window->sums;
    return sum[STEP] - sum[WEIGHT] * step_line_at_zero(line, window) - sum[WEIGHT_U] * line->slope;
}

// Solves the normal equations, and moves the line if that lowers the squared error by more than
// `least_gain` noise variances.
PORTABLE void step_line_refit(struct step_line *line, const struct step_window *window,
                              bool moves_index, double least_gain)
{
    const double *sum = window->sums;
    const double error = step_line_error(line, window);
    const double error_u = sum[STEP_U] - sum[WEIGHT_U] * step_line_at_zero(line, window) -
                           sum[WEIGHT_UU] * line->slope;
    const double weight = sum[WEIGHT];
    const double weight_uu = sum[WEIGHT_UU] + INDEX_RIDGE * weight;

    const double slope_change = moves_index
                                    ? (weight * error_u - sum[WEIGHT_U] * error) /
                                          (weight * weight_uu - sum[WEIGHT_U] * sum[WEIGHT_U])
                                    : 0;
    const double zero_change = (error - sum[WEIGHT_U] * slope_change) / weight;
    if ((zero_change * error + slope_change * error_u) * weight > least_gain * sum[STEP_NOISE]) {
        line->at_zero += zero_change;
        line->slope += slope_change;
    }
}

// A long window lies mostly in the past, so its mean is out of date if the carrier drifts. If its
// two halves clearly differ, this extrapolates through them instead.
PORTABLE void step_line_follow_drift(struct step_line *line, const struct running_sums *running,
                                     struct segment_range range, int64_t index)
{
    const int64_t middle = (range.first + range.end) / 2;
    const struct step_window halves[2] = {
        step_window_of(running, (struct segment_range){range.first, middle}, index),
        step_window_of(running, (struct segment_range){middle, range.end}, index)};
    double errors[2];
    double variance = 0;
    for (int half = 0; half < 2; half++) {
        const double *sum = halves[half].sums;
        if (sum[WEIGHT] < LEAST_WEIGHT)
            return;
        errors[half] = step_line_error(line, &halves[half]) / sum[WEIGHT];
        variance += sum[STEP_NOISE] / (sum[WEIGHT] * sum[WEIGHT]);
    }
    const double rise = errors[1] - errors[0];
    const double segments_apart = halves[1].segments_ahead - halves[0].segments_ahead;
    if (rise * rise > FINE_FIT_MARGIN * variance && segments_apart > LEAST_SEGMENTS_FOR_DRIFT) {
        const double drift_change = rise / segments_apart;
        line->at_zero += errors[1] - drift_change * halves[1].segments_ahead;
        line->drift += drift_change;
    }
}

PORTABLE float within_reach(double value, float centre, float reach)
{
    return clamp((float)value, centre - reach, centre + reach);
}

struct fine_fit {
    struct signal_params signal;
    bool drifts; // the carrier clearly does
};

// The estimate for one segment. The sums must reach LOOK_AHEAD_SEGMENTS past it.
PORTABLE struct fine_fit fine_fit_of(const struct running_sums *running,
                                     const struct timed_segments *segments, int64_t index)
{
    // Each window is four to nine times as long as the next.
    const struct {
        int back, ahead; // in segments
        bool is_long;    // enough to show the index, and a drift
    } windows[] = {{LONGEST_FIT_SEGMENTS, LOOK_AHEAD_SEGMENTS, true},
                   {48, LOOK_AHEAD_SEGMENTS, true},
                   {6, 6, false},
                   {1, 1, false}};

    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    struct step_line line = step_line_of(segment);
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        const struct segment_range range =
            timed_segments_around(segments, index, windows[i].back, windows[i].ahead);
        const struct step_window whole = step_window_of(running, range, index);
        if (whole.sums[WEIGHT] < LEAST_WEIGHT)
            continue;
        step_line_refit(&line, &whole, windows[i].is_long, i == 0 ? 0 : FINE_FIT_MARGIN);
        if (windows[i].is_long)
            step_line_follow_drift(&line, running, range, index);
    }
    const struct signal_params coarse = segment->coarse_signal;
    const struct signal_params signal = {
        within_reach(line.at_zero / (4 * M_PI) - (double)segment->afc_offset_bit_rates,
                     coarse.carrier_cycles_per_bit, FINE_CARRIER_REACH),
        within_reach(line.slope / (2 * M_PI), coarse.mod_index, FINE_INDEX_REACH)};
    return (struct fine_fit){signal, line.drift != 0};
}
