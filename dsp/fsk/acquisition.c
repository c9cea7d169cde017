// The steps that acquisition.h lists, and the tests that a signal must pass to get lock.
#include "dsp/fsk/acquisition.h"

#include <float.h>
#include <string.h>

#include "dsp/base/numbers.h"
#include "dsp/base/segment.h"
#include "dsp/cpm/fill.h"

enum {
    BITS = MOST_DECIDED_BITS,
    LOOKS_PER_BIT = 6, // so that no harmonic of a signal at twice or three times the rate aliases
    RATE_STEPS = 12,   // either side of the nominal rate
    LEVEL_BITS = 16,   // a burst's level is that of its strongest stretch of this length
    FEWEST_BITS = 32,
    IDLE_BITS = 64, // twice the longest word of an idle pattern
    ROUNDS = 3,
};

// Rayleigh's statistic for the clock's line is 1 on average without one, and about 60 for strong
// random data. Chance exceeds the first at one of the rates about once in 2,000 searches.
static const float LEAST_LINE = 9, LEAST_LINE_TO_HOLD = 6, CLEAR_LINE = 35;
// The standard deviation of the clock's error, before anything is known.
static const double USUAL_CLOCK_ERROR = 0.005;
// The decided filter's power over its rival's is 3 on noise, and 1 + Eb/N0 on a signal. So these
// are about 6.5 and 5.5 dB.
static const float CONTRAST_TO_GAIN = 5.5f, CONTRAST_TO_HOLD = 4.5f;
// The M2M4 estimator gives about 2 on noise, since the decisions pick the stronger filter.
static const float EBN0_TO_GAIN = 4, EBN0_TO_HOLD = 2.8f;
// Behind a Gaussian filter, alternating bits show three quarters of the spacing.
static const float MOST_WIDENING = 1.35f, SPACING_STEP = 0.5f, LINE_SPACING_STEP = 0.7f;
// At this Eb/N0 the bits are safe, and a shorter aperture is not tried. One that is tried must gain
// the second figure, and hold the third in cycles of the tones' spacing.
static const float SAFE_EBN0 = 30, LEAST_GAIN = 1.2f, LEAST_APERTURE_CYCLES = 1.3f;
// A bit belongs to a burst if its amplitude is over this share of the burst's.
static const float BURST_THRESHOLD = 0.6f;
// Behind a very narrow filter, a wide signal also fits tones of half its spacing, on a clock that
// is half a bit off. The scatter of its amplitudes then shows more noise than the rival filters do:
// in trials 1.7 times as much or more, at up to 11 dB. On a true fit they agree within a third.
static const float NOISE_RATIO_TO_GAIN = 1.6f, NOISE_RATIO_TO_HOLD = 2;
static const float MOST_EBN0_OF_A_MISFIT = 13;
// What the Hann window must confirm of the filters' output: see is_more_than_leakage. A short
// aperture is for tones that are unsteady, and lose more in a long one.
static const float CONFIRMED_SHARE = 0.7f, CONFIRMED_SHARE_OF_A_SHORT_APERTURE = 0.2f;
static const float EDGES_BITS[] = {0.1f, 0.45f, 0.65f, 0.9f};

// The greatest difference between the amplitudes of a pattern and its inverse.
static float contrast_at(const struct matched_filters *filters, unsigned patterns, int64_t sample)
{
    float most = 0;
    for (unsigned pattern = 0; pattern < patterns; pattern++)
        most =
            larger(most, fabsf(matched_amplitude_at(filters, pattern, sample) -
                               matched_amplitude_at(filters, PATTERN_OF_ONES - pattern, sample)));
    return most;
}

// Each bit's share of the clock's line, counted on the signal's clock so far.
static void measure_line(const struct fsk_signal *signal, struct matched_filters *filters,
                         float complex line[BITS])
{
    // With sharp edges, the patterns hardly differ from the two tones.
    const unsigned patterns = signal->of[FSK_EDGE_BITS] < EDGES_BITS[1] / 2 ? 1 : PATTERNS / 2;
    matched_filters_design(filters, signal);
    memset(line, 0, BITS * sizeof *line);
    for (int look = 0; look < LOOKS_PER_BIT; look++) {
        const double late_bits = (double)look / LOOKS_PER_BIT;
        const float complex turn = phasor(late_bits);
        for (int bit = 0; bit < BITS; bit++)
            line[bit] +=
                turn * contrast_at(filters, patterns, fsk_bit_sample(signal, bit + late_bits));
    }
}

// Moves the signal's clock to the best line near it, and returns Rayleigh's statistic for that.
static float fit_clock(struct fsk_signal *signal, struct matched_filters *filters)
{
    float complex line[BITS];
    measure_line(signal, filters, line);
    float power = FLT_MIN;
    for (int bit = 0; bit < BITS; bit++)
        power += power_of(line[bit]);

    const struct fsk_signal start = *signal;
    float best = 0;
    for (int step = -RATE_STEPS; step <= RATE_STEPS; step++) {
        const double longer = MOST_CLOCK_ERROR * step / (RATE_STEPS + 1);
        const float complex turn = phasor(-longer);
        float complex sum = 0;
        for (int bit = BITS - 1; bit >= 0; bit--)
            sum = sum * turn + line[bit];
        const float strength =
            power_of(sum / sqrtf(power)) - squared((float)(longer / USUAL_CLOCK_ERROR)) / 2;
        if (strength > best) {
            best = strength;
            signal->first_sample = fsk_bit_start(&start, cargf(sum) / (2 * PI_F));
            signal->samples_per_bit = start.samples_per_bit * (1 + longer);
        }
    }
    return best;
}

bool clock_has_line(struct fsk_signal signal, struct matched_filters *filters)
{
    return fit_clock(&signal, filters) > LEAST_LINE_TO_HOLD;
}

// A wide, filtered signal is on its tones so little that the line needs the edges too. So those are
// tried as well, with a few spacings. Returns false if there is no line.
static bool find_clock(struct fsk_signal *signal, struct matched_filters *filters)
{
    const struct fsk_signal seen = *signal;
    const int trials = (int)((MOST_WIDENING - 1) * seen.of[FSK_SPACING] / LINE_SPACING_STEP);
    float best = 0;
    for (int number = 0; number <= trials && best < CLEAR_LINE; number++) {
        struct fsk_signal trial = seen;
        trial.of[FSK_EDGE_BITS] = number == 0 ? EDGES_BITS[0] : (EDGES_BITS[1] + EDGES_BITS[2]) / 2;
        trial.of[FSK_SPACING] += larger((float)number - 0.5f, 0) * LINE_SPACING_STEP;
        const float strength = fit_clock(&trial, filters);
        if (strength > best) {
            best = strength;
            *signal = trial;
        }
    }
    return best > LEAST_LINE;
}

// Decides the bits, measures their powers, and returns where the burst lies among them.
static struct stretch decide(struct tracker *tracker, struct matched_filters *filters,
                             struct decisions *decisions)
{
    sequence_detect(filters, &tracker->signal, BITS, NULL, decisions);
    float level = 0, sum = 0;
    for (int bit = 0; bit < BITS; bit++) {
        sum += decisions->amplitudes[bit] -
               (bit < LEVEL_BITS ? 0 : decisions->amplitudes[bit - LEVEL_BITS]);
        level = larger(level, sum / LEVEL_BITS);
    }
    struct stretch burst = strongest_stretch(decisions, BURST_THRESHOLD * level);
    if (burst.end - burst.first > 2) // its outermost bits may be cut short
        burst = (struct stretch){burst.first + 1, burst.end - 1};
    tracker->powers = link_powers_over(decisions, burst);
    return burst;
}

// A neighbour adds to a pattern and its inverse alike, so it cannot draw the search to itself.
static float contrast_over(struct matched_filters *filters, const struct fsk_signal *signal,
                           const struct decisions *decisions, struct stretch burst)
{
    matched_filters_design(filters, signal);
    float sum = 0;
    for (int bit = burst.first; bit < burst.end; bit++) {
        const int64_t sample = fsk_bit_sample(signal, bit);
        sum += matched_amplitude_at(filters, decisions->patterns[bit], sample) -
               matched_amplitude_at(filters, PATTERN_OF_ONES - decisions->patterns[bit], sample);
    }
    return sum;
}

static void find_shape(struct fsk_signal *signal, float seen, struct matched_filters *filters,
                       const struct decisions *decisions, struct stretch burst)
{
    struct fsk_signal trial = *signal;
    const int steps = (int)((MOST_WIDENING - 1) * seen / SPACING_STEP);
    float best = 0;
    for (size_t edge = 0; edge < COUNT_OF(EDGES_BITS); edge++) {
        for (int step = -1; step <= steps; step++) {
            trial.of[FSK_EDGE_BITS] = EDGES_BITS[edge];
            trial.of[FSK_SPACING] = seen + (float)step * SPACING_STEP;
            const float fit = contrast_over(filters, &trial, decisions, burst);
            if (fit > best) {
                best = fit;
                *signal = trial;
            }
        }
    }
}

// Each round takes the last one's estimates as rough guesses, so the samples count only once.
static void refine(struct tracker *tracker, struct matched_filters *filters,
                   const struct decisions *decisions, struct stretch burst)
{
    const double middle = (burst.first + burst.end) / 2.0;
    const double length_variance = USUAL_CLOCK_ERROR * USUAL_CLOCK_ERROR, middle_variance = 0.01;
    tracker->clock = (struct clock_covariance){middle_variance + middle * middle * length_variance,
                                               -middle * length_variance, length_variance};
    for (int first = burst.first; first < burst.end; first += SEGMENT_BITS) {
        const int end = first + SEGMENT_BITS < burst.end ? first + SEGMENT_BITS : burst.end;
        tracker_update_clock(tracker, filters, decisions, (struct stretch){first, end});
    }
    for (enum fsk_parameter parameter = 0; parameter < FSK_PARAMETERS; parameter++) {
        tracker->variances[parameter] = squared(0.25f / aperture_bits(tracker->signal.aperture));
        tracker_update(tracker, parameter, filters, decisions, burst);
    }
}

// A signal at a half or a fifth of the bit rate passes every other test, but never has a lone bit,
// as in 010 or 101. Half the runs of random data are lone bits.
static bool has_lone_bits(const struct decisions *decisions, struct stretch burst, float amplitude)
{
    int runs = 0, lone = 0;
    for (int bit = burst.first + 1; bit + 1 < burst.end; bit++) {
        const unsigned pattern = decisions->patterns[bit];
        const float *soft = decisions->soft + bit;
        const float least = smaller(fabsf(soft[0]), smaller(fabsf(soft[-1]), fabsf(soft[1])));
        if (least > amplitude / 4 && (pattern >> 2) != (pattern >> 1 & 1)) {
            runs++;
            lone += (pattern >> 2) == (pattern & 1);
        }
    }
    return lone >= 2 && 8 * lone >= runs;
}

// An idle pattern such as 1100 has no lone bits either, but unlike data it repeats.
static enum acquisition_result judge_bits(const struct tracker *tracker,
                                          const struct decisions *decisions, struct stretch burst)
{
    if (has_lone_bits(decisions, burst, sqrtf(tracker->powers.signal)))
        return ACQUIRED;
    const int count = burst.end - burst.first < IDLE_BITS ? burst.end - burst.first : IDLE_BITS;
    uint64_t bits = 0;
    for (int at = 0; at < count; at++)
        bits |= (uint64_t)(decisions->soft[burst.first + at] > 0) << at;
    return repeats_a_word(bits, count) ? ACQUIRED_ON_IDLE : ACQUISITION_FAILED;
}

enum acquisition_result judge_bits_ahead(struct tracker tracker, struct matched_filters *filters)
{
    struct decisions decisions;
    const struct stretch burst = decide(&tracker, filters, &decisions);
    return burst.end - burst.first >= FEWEST_BITS && powers_allow_lock(tracker.powers, false)
               ? judge_bits(&tracker, &decisions, burst)
               : ACQUISITION_FAILED;
}

// An aperture may pick single symbols out of a faster signal. Between two that are equal, that
// signal often has the other tone.
static bool has_unbroken_runs(const struct fsk_signal *signal,
                              const struct matched_filters *filters,
                              const struct decisions *decisions, struct stretch burst)
{
    int joins = 0, broken = 0;
    for (int bit = burst.first + 1; bit < burst.end; bit++) {
        const bool is_one = decisions->soft[bit] > 0;
        if (is_one != (decisions->soft[bit - 1] > 0))
            continue;
        const int64_t sample = fsk_bit_sample(signal, bit - 0.5);
        joins++;
        broken += is_one != (matched_amplitude_at(filters, PATTERN_OF_ONES, sample) >
                             matched_amplitude_at(filters, PATTERN_OF_ZEROS, sample));
    }
    return 16 * broken <= joins;
}

// A far stronger neighbour at the same bit rate leaks through the filters' sidelobes, and passes
// for two steady tones. A Hann window of a whole bit has far lower sidelobes, and the same gain for
// a true tone. So its output is projected on theirs, which gives 1 for a signal and 0 for leakage.
static bool is_more_than_leakage(const struct fsk_signal *signal, struct matched_filters *filters,
                                 const struct decisions *decisions, struct stretch burst)
{
    float complex outputs[BITS];
    matched_filters_design(filters, signal);
    for (int bit = burst.first; bit < burst.end; bit++)
        outputs[bit] =
            matched_filter_at(filters, decisions->patterns[bit], fsk_bit_sample(signal, bit));

    struct fsk_signal windowed = *signal;
    windowed.aperture = 1;
    matched_filters_design(filters, &windowed);
    float confirmed = 0, power = 0;
    for (int bit = burst.first; bit < burst.end; bit++) {
        confirmed +=
            crealf(conjf(outputs[bit]) * matched_filter_at(filters, decisions->patterns[bit],
                                                           fsk_bit_sample(signal, bit)));
        power += power_of(outputs[bit]);
    }
    matched_filters_design(filters, signal);
    return confirmed >
           power * (signal->aperture == 0 ? CONFIRMED_SHARE : CONFIRMED_SHARE_OF_A_SHORT_APERTURE);
}

bool powers_allow_lock(struct link_powers powers, bool locked)
{
    if (powers.noise > (locked ? NOISE_RATIO_TO_HOLD : NOISE_RATIO_TO_GAIN) * powers.rival &&
        powers.signal < MOST_EBN0_OF_A_MISFIT * powers.noise)
        return false;
    return powers.signal > (locked ? EBN0_TO_HOLD : EBN0_TO_GAIN) * powers.noise &&
           powers.signal + powers.noise >
               (locked ? CONTRAST_TO_HOLD : CONTRAST_TO_GAIN) * powers.rival;
}

static enum acquisition_result try_aperture(struct tracker *tracker,
                                            struct matched_filters *filters,
                                            const struct tone_limits *limits)
{
    struct fsk_signal *signal = &tracker->signal;
    const float *of = signal->of;
    const double first_sample = signal->first_sample;
    const float seen_spacing = of[FSK_SPACING];
    signal->samples_per_bit = (double)filters->bit_samples;
    if (!find_clock(signal, filters))
        return ACQUISITION_FAILED;

    struct decisions decisions;
    struct stretch burst = decide(tracker, filters, &decisions);
    find_shape(signal, seen_spacing, filters, &decisions, burst);
    for (int round = 0; round < ROUNDS; round++) {
        refine(tracker, filters, &decisions, burst);
        tracker_align(tracker, first_sample);
        if (of[FSK_SPACING] < limits->least_spacing - (round + 1 < ROUNDS ? SPACING_STEP / 2 : 0))
            return ACQUISITION_TOO_NARROW;
        burst = decide(tracker, filters, &decisions);
    }
    if (of[FSK_SPACING] > limits->most_spacing ||
        !is_within_range(limits, of[FSK_CARRIER], of[FSK_SPACING]) ||
        burst.end - burst.first < FEWEST_BITS || !powers_allow_lock(tracker->powers, false))
        return ACQUISITION_FAILED;
    if ((signal->aperture > 0 && !has_unbroken_runs(signal, filters, &decisions, burst)) ||
        !is_more_than_leakage(signal, filters, &decisions, burst))
        return ACQUISITION_FAILED;
    return judge_bits(tracker, &decisions, burst);
}

// The rival counts for less, since tones that are close leak into each other's filters unharmed.
static float quality_of(struct link_powers powers)
{
    return powers.signal / larger(powers.noise, powers.rival / 4);
}

enum acquisition_result acquire(struct tracker *tracker, struct matched_filters *filters,
                                const struct tone_limits *limits)
{
    const struct tracker rough = *tracker;
    enum acquisition_result result = try_aperture(tracker, filters, limits);
    for (int aperture = 1; aperture < APERTURES && result != ACQUISITION_TOO_NARROW; aperture++) {
        const float to_beat = is_acquired(result) ? quality_of(tracker->powers) : 0;
        if (to_beat > SAFE_EBN0 ||
            rough.signal.of[FSK_SPACING] * aperture_bits(aperture) < LEAST_APERTURE_CYCLES)
            break;
        struct tracker trial = rough;
        trial.signal.aperture = aperture;
        const enum acquisition_result of_trial = try_aperture(&trial, filters, limits);
        if (is_acquired(of_trial) && quality_of(trial.powers) > LEAST_GAIN * to_beat) {
            *tracker = trial;
            result = of_trial;
        } else if (is_acquired(result) && aperture > 1) {
            break;
        }
    }
    return result;
}
