// Follows the channel from one span to the next: it decides where to start CMA, and whether to use
// the taps or to bypass them. These rules are our own. The CPU and the GPU both read this file.
// Each rule answers a known fault of CMA:
//
// - It can settle in a wrong minimum. After a disturbance it is also run from a fresh start, at
//   intervals that double, and the better taps are kept.
// - It finds taps that lower its cost even where there is no multipath, or where the multipath
//   changes too fast to be followed. So they are used only if assessment_core.h finds them of use,
//   and only while they resemble those of the span before.
//
// On quarters it also estimates the slide, which equalizer_core.h defines.
//
// The cost J and the occupancy are defined in cma_core.h. The limits are empirical, and
// were set on links of the kinds in tests/programs/echoes.py. `make ber-echoes` measures the
// outcome.
#pragma once

#include "dsp/equalizer/assessment_core.h"

// As a share of the occupancy of noise. A signal at an Eb/N0 of 7 dB has less.
#define MOST_OCCUPANCY 0.89f
// One tone has 0.025, and tells nothing of other frequencies.
#define LEAST_OCCUPANCY 0.05f
// The share of a span that must have the signal. With less, the taps would fit the noise.
#define LEAST_DUTY_CYCLE 0.35f

// The correlation from one span's taps to the next, to go on filtering and to begin again. It is
// about the cosine of the angle by which a ray rotates in a span, and interpolating the taps adds
// errors from 70 degrees or so.
#define LEAST_CORRELATION(is_active) ((is_active) ? 0.3f : 0.4f)
#define CORRELATION_GAIN             0.25f // it is taken over about four spans

// Taps must win by this much, so that noise causes no switching.
#define BETTER_COST_RATIO(is_quarter) ((is_quarter) ? 0.85f : 0.95f)
// Above the usual. A block's cost has a tenth of that as noise, and a quarter's moves with the ray.
#define DISTURBANCE_COST(is_quarter) ((is_quarter) ? 0.1f : 0.02f)
#define STALE_COST_RATIO             1.05f // against no taps: such taps were made for another channel
#define USUAL_COST_GAIN              0.25f // the usual cost rises over four spans, and falls at once

#define SLIDE_MEMORY 0.85f // from one quarter to the next
// The taps have already taken up part of the slide's error, so a plain step falls short.
#define SLIDE_GAIN            2.0f
#define LEAST_SLIDE_CURVATURE 0.05f // about what a quarter without multipath has
#define MOST_SLIDE            0.16f // the chirp then takes the signal to the edges of the taps' band

enum {
    // The taps outlast a fade, so that the signal comes back with the timing that it had. This is
    // 65,000 bits: as long as the timing recovery's flywheel can bridge.
    MOST_UNCONFIRMED_QUARTERS = 32 * QUARTERS,
    // A span that has the signal and gains nothing counts as so many. It may be all fill.
    WEIGHT_OF_NO_GAIN = 8,
    // Less for a quarter: a ray with a short delay does no harm for half of each turn.
    QUARTERS_WEIGHT_OF_NO_GAIN = 3,
    // A fresh start is tried 1, 2, 4 and so on updates after a disturbance, and then at this
    // interval. Quarters come too fast for that, and leave out those from the second on.
    UPDATES_PER_FRESH_START = 32,
    MOST_TRACKING_ITERATIONS = 6,
    MOST_FRESH_ITERATIONS = 14,
    RATIONED_ITERATIONS = 4,
};

// All zeros is a cold start. Every member of the thread group has its own copy.
struct tracking {
    bool has_taps;            // which are refitted to every span
    bool is_active;           // and they filter the signal
    int unconfirmed_quarters; // in a row, that have not shown the taps to be of use
    int updates_since_disturbance;
    float usual_cost;                // of the taps, on a span that is new to them
    float mean_product, mean_energy; // of successive taps: their ratio is the correlation
    float slide, slide_curvature;    // from quarters alone
};

// What came of one span.
struct span_outcome {
    float input_cost;
    float start_cost; // of the last span's taps, or else the input's
    float cost;       // of the new taps, or else the input's
    bool is_random;   // the spectrum is as wide as that of random data
    bool do_taps_help;
};

GROUP_INLINE struct candidate tracking_fit(struct cma *cma, struct cma_solution *solution,
                                           struct cma_result start, int most_iterations)
{
    return assess_taps(cma, solution, cma_iterate(cma, solution, start, most_iterations));
}

// Starts from a bypass, or from a first guess that clearly costs less.
GROUP_INLINE struct candidate tracking_start_afresh(struct cma *cma, float input_cost,
                                                    int most_iterations)
{
    struct cma_solution *fresh = &cma->work->fresh;
    int best_side = 0;
    if (cma->occupancy > LEAST_RANDOM_OCCUPANCY) {
        cma_prepare_guesses(cma);
        float least_cost = BETTER_COST_RATIO(false) * input_cost;
        for (int side = -1; side <= 1; side += 2) {
            cma_guess(cma, fresh, side);
            const float cost = cma_evaluate(cma, fresh).cost;
            best_side = cost < least_cost ? side : best_side;
            least_cost = smaller(cost, least_cost);
        }
    }
    cma_guess(cma, fresh, best_side);
    cma->iterations++; // the guesses are about as much work
    return tracking_fit(cma, fresh, cma_evaluate(cma, fresh), most_iterations - 1);
}

// Tries the last taps on the new span, and counts a disturbance if they are worse than usual.
GROUP_INLINE struct cma_result tracking_try_last_taps(struct tracking *state, struct cma *cma,
                                                      const float *taps)
{
    struct cma_solution *tracked = &cma->work->tracked;
    FOR_SHARE (cma->group, part, PARTS)
        tracked->taps[part] = taps[part];
    cma_finish(cma, tracked, 1);
    FOR_SHARE (cma->group, part, PARTS)
        cma->work->last_response[part] = tracked->response[part];
    const struct cma_result result = cma_evaluate(cma, tracked);
    const float excess = result.cost - state->usual_cost;
    const int updates = excess > DISTURBANCE_COST(cma_is_on_a_quarter(cma))
                            ? 0
                            : state->updates_since_disturbance + 1;
    state->updates_since_disturbance =
        updates == 2 * UPDATES_PER_FRESH_START ? UPDATES_PER_FRESH_START : updates;
    state->usual_cost += excess * (excess > 0 ? USUAL_COST_GAIN : 1);
    return result;
}

// The best taps for the span. `tracked` is how the last ones did on it, if there are any.
GROUP_INLINE struct candidate tracking_solve(struct tracking *state, struct cma *cma,
                                             struct cma_result tracked, float input_cost,
                                             bool is_rationed)
{
    const bool can_track = state->has_taps && tracked.cost < STALE_COST_RATIO * input_cost;
    struct candidate best = {NULL, 1, 0, 1, {0, 0}};
    if (can_track) {
        best = tracking_fit(cma, &cma->work->tracked, tracked,
                            is_rationed ? RATIONED_ITERATIONS : MOST_TRACKING_ITERATIONS);
        const int updates = state->updates_since_disturbance;
        const bool is_skipped =
            cma_is_on_a_quarter(cma) && updates > 1 && updates < UPDATES_PER_FRESH_START;
        const bool is_fresh_start_due = (updates & (updates - 1)) == 0 && !is_skipped;
        if (is_rationed || !is_fresh_start_due)
            return best;
    }
    const struct candidate fresh = tracking_start_afresh(
        cma, input_cost, is_rationed ? RATIONED_ITERATIONS : MOST_FRESH_ITERATIONS);
    if (can_track)
        return fresh.cost * fresh.penalty <
                       BETTER_COST_RATIO(cma_is_on_a_quarter(cma)) * best.cost * best.penalty
                   ? fresh
                   : best;
    state->updates_since_disturbance = 0;
    state->usual_cost = fresh.cost;
    return fresh;
}

PORTABLE void tracking_count_unconfirmed(struct tracking *state, int quarters)
{
    state->unconfirmed_quarters += state->has_taps ? quarters : 0;
    state->has_taps = state->has_taps && state->unconfirmed_quarters < MOST_UNCONFIRMED_QUARTERS;
}

GROUP_INLINE void tracking_correlate(struct tracking *state, struct cma *cma, const float *response)
{
    const float *last = cma->work->last_response;
    const float product = response_covariance(cma, last, response);
    const float energy = response_covariance(cma, last, last);
    state->mean_product += CORRELATION_GAIN * (product - state->mean_product);
    state->mean_energy += CORRELATION_GAIN * (energy - state->mean_energy);
}

// Recursive least squares: each quarter counts by how much it shows of the slide.
PORTABLE void tracking_correct_slide(struct tracking *state, struct slide_sums sums)
{
    state->slide_curvature = SLIDE_MEMORY * state->slide_curvature + sums.curvature;
    const float step = SLIDE_GAIN * sums.slope / (state->slide_curvature + LEAST_SLIDE_CURVATURE);
    state->slide = clamp(state->slide + step, -MOST_SLIDE, MOST_SLIDE);
}

// Runs CMA on the span, and keeps the taps unless they have gained nothing for too long, or harm.
GROUP_INLINE void tracking_adapt(struct tracking *state, struct cma *cma, bool is_rationed,
                                 float *taps, struct span_outcome *outcome)
{
    struct cma_result tracked = {outcome->input_cost, 0};
    if (state->has_taps)
        tracked = tracking_try_last_taps(state, cma, taps);
    const struct candidate best =
        tracking_solve(state, cma, tracked, outcome->input_cost, is_rationed);
    if (state->has_taps)
        tracking_correlate(state, cma, best.solution->response);
    if (cma_is_on_a_quarter(cma))
        tracking_correct_slide(state, best.slide);
    const enum verdict verdict = judge_taps(cma, best, state->has_taps);
    if (verdict == TAPS_HELP) {
        state->has_taps = true;
        state->unconfirmed_quarters = 0;
    } else {
        const int unconfirmed =
            cma_is_on_a_quarter(cma) ? QUARTERS_WEIGHT_OF_NO_GAIN : WEIGHT_OF_NO_GAIN * QUARTERS;
        tracking_count_unconfirmed(state,
                                   verdict == TAPS_HARM ? MOST_UNCONFIRMED_QUARTERS : unconfirmed);
    }
    outcome->start_cost = tracked.cost;
    outcome->do_taps_help = verdict == TAPS_HELP;
    outcome->cost = best.cost;
    if (!state->has_taps)
        return;
    FOR_SHARE (cma->group, part, PARTS)
        taps[part] = best.solution->taps[part];
}

// Examines the span that has been gathered, and updates `taps`. A member needs to see only its own
// share of those. `is_rationed` allows only a few iterations, and no fresh start that can wait.
GROUP_INLINE struct span_outcome tracking_update(struct tracking *state, struct cma *cma,
                                                 bool is_rationed, float *taps)
{
    const struct envelope_sums input = cma_measure_input(cma->signals);
    const float input_cost = cma_result_of(cma, input).cost;
    // The duty cycle is E[p]^2 / E[p^2], over the sub-blocks' powers p.
    const int subblocks = cma->signals.points / CMA_SUBBLOCK_POINTS;
    cma->occupancy = 0;
    if (squared(input.power) > LEAST_DUTY_CYCLE * (float)subblocks * input.squared_power)
        cma_measure_spectrum(cma);
    const bool has_signal = cma->occupancy > LEAST_OCCUPANCY &&
                            cma->occupancy < MOST_OCCUPANCY * cma->design->noise_occupancy;
    struct span_outcome outcome = {input_cost, input_cost, input_cost,
                                   has_signal && cma->occupancy > LEAST_RANDOM_OCCUPANCY, false};
    if (has_signal)
        tracking_adapt(state, cma, is_rationed, taps, &outcome);
    else
        tracking_count_unconfirmed(state, cma->signals.points / QUARTER_POINTS);
    state->is_active =
        state->has_taps &&
        state->mean_product >= LEAST_CORRELATION(state->is_active) * state->mean_energy;
    return outcome;
}
