#include "dsp/diversity/delay_search.h"

#include "dsp/base/numbers.h"

// A further peak of step 1 is examined if it has this share of the highest, and if noise could not
// have made it. Noise gives coefficients of up to about 0.04.
static const float RIVAL_SHARE = 0.6f, LEAST_RIVAL_COEFFICIENT = 0.08f;
// Step 3's correlation must be this many standard deviations of noise, and so must its fall to
// either side. A bare carrier matches at any delay, and so has no such fall.
static const float MATCH_SIGMAS = 6;
static const float LEAST_FALL = 0.02f; // as a share of the top, for strong signals
// It must also be this share of what the two envelopes promise. Less is different data that has
// some fill in common.
static const float LEAST_EXPECTED_SHARE = 0.6f;
// By so many standard deviations a larger delay must beat a smaller one, and a drift beat none.
static const float BETTER_SIGMAS = 3, DRIFT_SIGMAS = 1;
// Ripple from the filters and the rounding of the delay, as a share of a block's correlation.
static const float LEAST_INCOHERENCE = 0.02f;
// A bit in which two signals differ turns their correlation by 2 pi h. So even a frame's counter
// shows, as a step from one block to the next. A squared step counts as far as it exceeds this many
// variances of noise, and a delay beats another if its sum is lower by the second.
static const float STEP_VARIANCES = 8, BETTER_STEPS = 6;
// A signal whose place in the probe has a standard deviation of less than this many pieces is a
// burst. One that fills the probe has 4.6, and one that fills half of it 2.3.
static const float BURST_PIECES = 2;
// Two antennas at 1 dB have this coherence. With less, the early-late correlator may lose its
// place.
static const float SOLID_COHERENCE = 0.14f;

enum {
    // Step 1 has two values a bit. Its lag turns the tones of h = 0.7 by 72 degrees either way.
    VALUES_PER_BIT = 2,
    PROBE_VALUES = VALUES_PER_BIT * PROBE_BITS,
    BLOCK_VALUES = VALUES_PER_BIT * BLOCK_BITS,
    DETECTOR_LAG = 4,
    // Step 2 sums this many bins, 1/128 of the bit rate, since fading widens the line.
    CARRIER_BINS = 64,
    // Step 3 tries every second delay within the margin, in each piece of the probe.
    TRIAL_STEP = 2,
    TRIALS = 2 * BLOCK_MARGIN / TRIAL_STEP + 1,
    PIECES = 16,
    PIECE_BLOCKS = PROBE_BLOCKS / PIECES,
    // The fitted line's grid: its steps to a trial's, and its drifts either way.
    FINE_STEPS = 8,
    DRIFT_STEPS = 24,
    MAX_CANDIDATES = 2 * (HIGHEST_PEAKS + NEAREST_PEAKS),
};

struct correlator_fft *delay_search_create(struct error *error)
{
    return correlator_fft_create(PROBE_VALUES, error);
}

// ---- Steps 1 and 2

// Two lines' samples, paired from these on. Value 0 of their product begins there.
struct line_pair {
    struct searched_line later, earlier;
    int width; // samples in each value
};

static int64_t sample_of_value(int64_t value)
{
    return (int64_t)floor((double)value * SAMPLES_PER_BIT / VALUES_PER_BIT);
}

static void multiply_block(const struct line_pair *pair, int64_t first,
                           float complex values[BLOCK_VALUES])
{
    const struct searched_line *lines[] = {&pair->later, &pair->earlier};
    struct block_samples blocks[2];
    for (size_t each = 0; each < COUNT_OF(lines); each++) {
        // What lies beyond the ends may be there or not, and must not change the result.
        if (first + BLOCK_SAMPLES > 0 ||
            !delay_line_read_mixed(lines[each]->line, lines[each]->end + first,
                                   (struct block_nco){0}, &blocks[each])) {
            memset(values, 0, BLOCK_VALUES * sizeof *values);
            return;
        }
    }
    float re[BLOCK_ROW], im[BLOCK_ROW];
    for (int at = 0; at < BLOCK_ROW; at++) {
        re[at] = blocks[0].re[at] * blocks[1].re[at] + blocks[0].im[at] * blocks[1].im[at];
        im[at] = blocks[0].im[at] * blocks[1].re[at] - blocks[0].re[at] * blocks[1].im[at];
    }
    for (int value = 0; value < BLOCK_VALUES; value++) {
        const int from = BLOCK_MARGIN + value * SAMPLES_PER_BIT / VALUES_PER_BIT;
        float complex sum = 0;
        for (int at = from; at < from + pair->width; at++)
            sum += complex_of(re[at], im[at]);
        values[value] = sum * (1 / (float)pair->width);
    }
}

// The values are counted back from the lines' ends, so all are negative.
static void read_products(const void *context, int64_t first, size_t count, float complex *values)
{
    for (size_t done = 0, length; done < count; done += length) {
        const int64_t value = first + (int64_t)done;
        const int64_t skipped = (value % BLOCK_VALUES + BLOCK_VALUES) % BLOCK_VALUES;
        float complex block[BLOCK_VALUES];
        multiply_block(context, sample_of_value(value - skipped), block);
        length = fewer(count - done, (size_t)(BLOCK_VALUES - skipped));
        memcpy(values + done, block + skipped, length * sizeof *values);
    }
}

static struct line_pair delay_and_multiply(struct searched_line line)
{
    const struct searched_line earlier = {line.line, line.end - DETECTOR_LAG};
    return (struct line_pair){line, earlier, SAMPLES_PER_BIT - 2};
}

struct candidate {
    int64_t delay; // of the other antenna, in samples
    float coefficient;
};

struct candidate_list {
    size_t count;
    struct candidate each[MAX_CANDIDATES];
};

// Looks for the newest samples of one antenna in the past of the other, which would be ahead.
static void seek_behind(struct correlator_fft *correlator, struct searched_line behind,
                        struct searched_line ahead, int64_t reach_bits, int sign,
                        struct candidate_list *list)
{
    const struct line_pair probe = delay_and_multiply(behind), past = delay_and_multiply(ahead);
    const struct peak_list found = correlator_fft_search(
        correlator, &(struct lag_search){.probe = {read_products, &probe},
                                         .within = {read_products, &past},
                                         .probe_first = -PROBE_VALUES,
                                         .first_lag = -PROBE_VALUES - VALUES_PER_BIT * reach_bits,
                                         .last_lag = -PROBE_VALUES,
                                         .expected_lag = -PROBE_VALUES});
    for (const struct correlation_peak *peak = found.peaks; peak < found.peaks + found.count;
         peak++)
        list->each[list->count++] = (struct candidate){
            sign * sample_of_value(-PROBE_VALUES - peak->lag), peak->coefficient};
}

static int compare_nearness(const void *first, const void *second)
{
    const long long one = llabs(((const struct candidate *)first)->delay);
    const long long other = llabs(((const struct candidate *)second)->delay);
    return (one > other) - (one < other);
}

// The highest peak and its rivals, from the least delay to the greatest.
static struct candidate_list list_candidates(struct correlator_fft *correlator,
                                             struct searched_line reference,
                                             struct searched_line other, int64_t reach_bits)
{
    struct candidate_list all = {0}, kept = {0};
    seek_behind(correlator, other, reference, reach_bits, 1, &all);
    seek_behind(correlator, reference, other, reach_bits, -1, &all);
    float highest = 0;
    for (size_t at = 0; at < all.count; at++)
        highest = larger(highest, all.each[at].coefficient);
    const float least = smaller(highest, larger(RIVAL_SHARE * highest, LEAST_RIVAL_COEFFICIENT));
    qsort(all.each, all.count, sizeof *all.each, compare_nearness);
    for (const struct candidate *each = all.each; each < all.each + all.count; each++) {
        bool is_kept = each->coefficient >= least;
        for (size_t at = 0; at < kept.count; at++)
            is_kept &= llabs(each->delay - kept.each[at].delay) > SAMPLES_PER_BIT;
        if (is_kept)
            kept.each[kept.count++] = *each;
    }
    return kept;
}

static double find_carrier(struct correlator_fft *correlator, struct searched_line reference,
                           struct searched_line other)
{
    const struct line_pair pair = {other, reference, SAMPLES_PER_BIT / VALUES_PER_BIT};
    const float *powers =
        correlator_fft_spectrum(correlator, (struct series){read_products, &pair}, -PROBE_VALUES);
    double sum = 0, best = 0;
    int last_bin = 0;
    for (int bin = 0; bin < PROBE_VALUES + CARRIER_BINS; bin++) {
        sum += (double)powers[bin % PROBE_VALUES];
        sum -= bin >= CARRIER_BINS ? (double)powers[bin - CARRIER_BINS] : 0;
        if (sum > best) {
            best = sum;
            last_bin = bin;
        }
    }
    const double cycles_per_value = (last_bin - (CARRIER_BINS - 1) / 2.0) / PROBE_VALUES;
    return VALUES_PER_BIT * (cycles_per_value - rint(cycles_per_value));
}

// ---- Step 3

// With c as a block's correlation coefficient, its coherence is |c|^2. Noise alone gives that 1 /
// n, for n independent samples, but adds nothing to the product of two blocks' c.
struct coherences {
    float pieces[PIECES][TRIALS];        // the sums of |c|^2 - 1 / n
    float complex lag_product;           // at the middle trial; its angle is the carrier's error
    float complex middles[PROBE_BLOCKS]; // each block's c there
    float blocks, expected;              // the count, and the sum that the two envelopes promise
    float on_noise;                      // 1 / n
};

static float sure_signal_share(struct searched_line line, int64_t first)
{
    const struct signal_evidence evidence =
        delay_line_evidence(line.line, line.end + first, PIECE_BLOCKS);
    return sqrtf(larger(evidence.share_squared - 2 * evidence.deviation, 0));
}

static struct coherences measure(struct searched_line reference, struct searched_line other,
                                 double carrier_bit_rates)
{
    const struct diversity_kernels *kernels = reference.line->kernels;
    struct coherences sums = {.on_noise = 1 / (BLOCK_BITS * reference.line->noise_width_bit_rates)};
    const double cycles_per_sample = -carrier_bit_rates / SAMPLES_PER_BIT;
    float complex last = 0;
    float expected = 0;
    for (int block = 0; block < PROBE_BLOCKS; block++) {
        const int64_t first = (int64_t)(block - PROBE_BLOCKS) * BLOCK_SAMPLES;
        if (block % PIECE_BLOCKS == 0)
            expected = sure_signal_share(reference, first) * sure_signal_share(other, first);
        const double cycles = cycles_per_sample * (double)first;
        const struct block_nco nco = {(float)(cycles - rint(cycles)), (float)cycles_per_sample};
        struct block_samples own, mixed;
        if (!delay_line_read_mixed(reference.line, reference.end + first, (struct block_nco){0},
                                   &own) ||
            !delay_line_read_mixed(other.line, other.end + first, nco, &mixed))
            continue;
        for (int trial = 0; trial < TRIALS; trial++) {
            const float complex c =
                kernels->correlate(&mixed, &own, trial * TRIAL_STEP - BLOCK_MARGIN);
            sums.pieces[block / PIECE_BLOCKS][trial] += power_of(c) - sums.on_noise;
            if (trial == TRIALS / 2) {
                sums.lag_product += c * conjf(last);
                last = sums.middles[block] = c;
            }
        }
        sums.blocks++;
        sums.expected += expected;
    }
    return sums;
}

// The parabola through the three trials nearest to a place, which is counted from the middle one.
static float between_trials(const float trials[TRIALS], float place)
{
    const float reach = (TRIALS - 1) / 2.0f;
    place = clamp(place, -reach, reach);
    const float nearest = clamp(rintf(place), 1 - reach, reach - 1), u = place - nearest;
    const float *y = &trials[(int)(nearest + reach)];
    return y[0] + u * (y[1] - y[-1]) / 2 + u * u * (y[1] + y[-1] - 2 * y[0]) / 2;
}

// A straight line through the table of trials.
struct delay_fit {
    float place, slope; // in trials: at the centre, and for each piece
    float sum;          // of the coherences along it
};

static struct delay_fit fit_at_slope(const struct coherences *sums, float centre, float slope)
{
    struct delay_fit best = {.sum = -HUGE_VALF};
    const int reach = FINE_STEPS * (TRIALS / 2 - 1);
    for (int step = -reach; step <= reach; step++) {
        struct delay_fit fit = {(float)step / FINE_STEPS, slope, 0};
        for (int piece = 0; piece < PIECES; piece++)
            fit.sum +=
                between_trials(sums->pieces[piece], fit.place + slope * ((float)piece - centre));
        best = fit.sum > best.sum ? fit : best;
    }
    return best;
}

static float sum_steps(const struct coherences *sums)
{
    const float complex turn = phasor((double)cargf(sums->lag_product) / (2 * M_PI));
    float excess = 0;
    for (const float complex *c = sums->middles + 1; c < sums->middles + PROBE_BLOCKS; c++) {
        const float incoherence =
            larger(2 - power_of(c[0]) - power_of(c[-1]), 0) + 2 * LEAST_INCOHERENCE;
        if (c[0] != 0 && c[-1] != 0)
            excess += larger(
                power_of(c[0] - turn * c[-1]) / (incoherence * sums->on_noise) - STEP_VARIANCES, 0);
    }
    return excess;
}

struct examination {
    struct delay_match match;
    float coherence, deviation; // its mean over the blocks, and the noise in that
    float steps;
};

static struct examination examine(struct correlator_fft *correlator, struct searched_line reference,
                                  struct searched_line other)
{
    const double coarse_bit_rates = find_carrier(correlator, reference, other);
    const struct coherences sums = measure(reference, other, coarse_bit_rates);
    if (sums.blocks < PIECE_BLOCKS / 2.0f)
        return (struct examination){0};
    float moment = 0, second_moment = 0, weight = 1e-9f, flanks = 0;
    for (int piece = 0; piece < PIECES; piece++) {
        const float *trials = sums.pieces[piece];
        weight += squared(trials[TRIALS / 2]);
        moment += squared(trials[TRIALS / 2]) * (float)piece;
        second_moment += squared(trials[TRIALS / 2] * (float)piece);
        flanks += (trials[0] + trials[TRIALS - 1]) / 2;
    }
    const float centre = moment / weight; // of the signal
    const bool is_burst = second_moment / weight - squared(centre) < squared(BURST_PIECES);
    struct delay_fit fit = fit_at_slope(&sums, centre, 0);
    const float coherence = clamp(fit.sum / sums.blocks, sums.on_noise / 2, 1);
    const float deviation = sqrtf(2 * coherence * sums.on_noise * sums.blocks) *
                            larger(1 - coherence, LEAST_INCOHERENCE);
    const float slope_per_drift = (float)PIECE_BLOCKS * BLOCK_SAMPLES / TRIAL_STEP;
    const float slope_step = (float)MOST_DRIFT * slope_per_drift / DRIFT_STEPS;
    float to_beat = fit.sum + DRIFT_SIGMAS * deviation;
    for (int step = -DRIFT_STEPS; step <= DRIFT_STEPS && !is_burst; step++) {
        const struct delay_fit tried = fit_at_slope(&sums, centre, slope_step * (float)step);
        fit = tried.sum > to_beat ? tried : fit;
        to_beat = larger(to_beat, tried.sum);
    }

    const float least = MATCH_SIGMAS * sums.on_noise * sqrtf(sums.blocks);
    const struct delay_match match = {
        .is_found = cabsf(sums.lag_product) > least &&
                    fit.sum - flanks > larger(least / 2, LEAST_FALL * fit.sum) &&
                    fit.sum > LEAST_EXPECTED_SHARE * sums.expected,
        .is_weak = !is_burst && coherence < SOLID_COHERENCE,
        .is_burst = is_burst,
        .at = (double)reference.end + ((double)centre + 0.5 - PIECES) * PROBE_SAMPLES / PIECES,
        .shift = (double)(other.end - reference.end) + (double)fit.place * TRIAL_STEP,
        .drift = fit.slope / slope_per_drift,
        .carrier_bit_rates =
            coarse_bit_rates + (double)cargf(sums.lag_product) / (2 * M_PI * BLOCK_BITS)};
    return (struct examination){match, fit.sum / sums.blocks, deviation / sums.blocks,
                                sum_steps(&sums)};
}

// Above 1 if the first is clearly the better, and below -1 if the second is.
static float lead_of(const struct examination *first, const struct examination *second)
{
    const float by_coherence = (first->coherence - second->coherence) /
                               (BETTER_SIGMAS * hypotf(first->deviation, second->deviation) +
                                LEAST_INCOHERENCE * first->coherence);
    const float by_steps =
        (second->steps - first->steps) / (BETTER_STEPS + smaller(first->steps, second->steps) / 2);
    return fabsf(by_coherence) > 1 ? by_coherence : by_steps;
}

struct delay_match delay_search(struct correlator_fft *correlator, struct searched_line reference,
                                struct searched_line other, int64_t reach_bits)
{
    const struct candidate_list list = list_candidates(correlator, reference, other, reach_bits);
    // All are judged on the same samples of the reference, so that no fade favours one.
    int64_t greatest_delay = 0;
    for (size_t at = 0; at < list.count; at++)
        greatest_delay =
            list.each[at].delay > greatest_delay ? list.each[at].delay : greatest_delay;
    reference.end -= greatest_delay;
    other.end -= greatest_delay;

    struct examination best = {0};
    for (const struct candidate *each = list.each; each < list.each + list.count; each++) {
        const struct searched_line delayed = {other.line, other.end + each->delay};
        const struct examination tried = examine(correlator, reference, delayed);
        if (!tried.match.is_found)
            continue;
        if (!best.match.is_found || lead_of(&tried, &best) > 1)
            best = tried;
        else
            best.match.is_ambiguous |= lead_of(&tried, &best) > -1;
    }
    const struct delay_match match = best.match;
    best.match.carrier_bit_rates +=
        (double)(delay_line_facts(other.line, (int64_t)(match.at + match.shift))
                     .afc_offset_bit_rates -
                 delay_line_facts(reference.line, (int64_t)match.at).afc_offset_bit_rates);
    return best.match;
}
