// The equalizer's adaptation control: from block to block it decides when to run CMA, where to
// start it, and whether to use the taps or to bypass them. These rules are our own. The CPU and the
// GPU both read this file. Each rule answers a known fault of CMA:
//
// - CMA can settle in a wrong minimum. After a disturbance it is also run from a fresh start, at
//   intervals that double, and the better taps are kept.
// - It lowers its cost by passing only a spectral line, or by cutting noise. Taps are used only if
//   they keep the whole signal, and do more than a noise filter would.
// - Its cost does not depend on delay, so the output's timing could drift or jump, and the clock
//   slip. The taps are tied to the input's delay, and are held through a fade.
// - Its work varies. A budget of iterations keeps any input within real time.
//
// The cost J and the occupancy are defined in cma_core.h. The limits are empirical, and each
// comment gives the cases that its limit has to lie between. `make ber-echoes` measures the
// outcome.
#pragma once

#include "dsp/equalizer/cma_core.h"

// Noise has an occupancy of 0.9, and a signal at an Eb/N0 of 7 dB under 0.8. One tone has 0.025,
// and tells nothing of other frequencies.
#define MOST_OCCUPANCY  0.8f
#define LEAST_OCCUPANCY 0.05f
// The share of a block that must have the signal. With less, the taps would fit the noise.
#define LEAST_DUTY_CYCLE 0.35f

// Taps that leave more than this cost must keep this much of the input's occupancy. Right ones keep
// over 0.7, and those that pass only the rims of a notch under 0.5.
#define DOUBTFUL_COST        0.09f
#define LEAST_OCCUPANCY_KEPT 0.6f
// The loss is what the input's frequencies lose on average, in dB, at the same power out as in.
// Undoing a short, deep reflection loses up to 3 dB, but leaves an occupancy of about 0.5. A comb
// that passes only repeating data leaves a narrow output, and as a rule loses over 2 dB.
#define MOST_LOSS_DB        3.2f
#define NARROW_OCCUPANCY    0.35f
#define MOST_NARROW_LOSS_DB 2.0f
#define LEAST_POWER_GAIN    1e-6f // it keeps a null's logarithm finite

// Two limits have hysteresis: one value to become active, and a looser one to stay so.
// More cost is left below about 5.5 and 4 dB, where half of a signal may look better than all.
#define MOST_COST(is_active) ((is_active) ? 0.125f : 0.105f)
// Cutting noise lowers the cost too, but the detector does that 0.5 dB better. Without multipath
// the taps' effect is under 0.025, and from about 0.05 up they save more errors than they add.
#define LEAST_EFFECT(is_active) ((is_active) ? 0.03f : 0.045f)

#define BETTER_COST_RATIO 0.95f // taps must win by this much, so that noise causes no switching
#define STALE_COST_RATIO  1.05f // against no taps: such taps were made for another channel
#define DISTURBANCE_COST  0.02f // above the usual; the cost's own noise is a tenth of that
#define USUAL_COST_GAIN   0.25f // the usual cost rises over four blocks, and falls at once
// The correlation of two outputs. Half a tap's delay leaves 0.91, and a wrong minimum under 0.85.
#define SAME_OUTPUT_CORRELATION 0.88f
// This much of the input, added to the taps before each update, holds the output's delay to that of
// the ray that it follows.
#define ANCHOR_GAIN    0.02
#define COST_OF_ANCHOR 0.002f // the most that this adds
#define WAKING_STEP    1.25f  // 1 dB of power; the block is then examined at once

enum {
    MOST_IDLE_BLOCKS = 7, // while bypassed, one block in eight is examined
    // 65,000 bits: as long as the timing recovery's flywheel can bridge a fade.
    MOST_UNCONFIRMED_BLOCKS = 32,
    // A fresh start is tried 1, 2, 4 and so on updates after a disturbance, and then at this
    // interval.
    UPDATES_PER_FRESH_START = 32,
    MOST_TRACKING_ITERATIONS = 6,
    MOST_FRESH_ITERATIONS = 14,
    // The budget is a leaky bucket. It drains by so many iterations a block, and no block is
    // examined while it overflows. At this rate a 2 Mb/s channel takes most of a fast core.
    ITERATIONS_PER_BLOCK = 4,
    MOST_OWED_ITERATIONS = 48,
};

// All zeros is a cold start. Every member of the thread group has its own copy.
struct adaptation {
    bool is_active;
    float power; // of the last block that was examined
    int idle_blocks, next_idle_blocks;
    int unconfirmed_blocks; // in a row, that have not shown the taps to be of use
    int updates_since_disturbance;
    float usual_cost; // of the taps in force, on a block that is new to them
    int owed_iterations;
};

// Whether a block of this power is to be examined.
PORTABLE bool adaptation_is_due(struct adaptation *state, float power)
{
    state->owed_iterations -= (int)fewer((size_t)state->owed_iterations, ITERATIONS_PER_BLOCK);
    if (power > state->power * WAKING_STEP || state->power > power * WAKING_STEP)
        state->idle_blocks = state->next_idle_blocks = 0;
    if (state->idle_blocks > 0 || state->owed_iterations > MOST_OWED_ITERATIONS) {
        state->idle_blocks -= state->idle_blocks > 0;
        return false;
    }
    state->power = power;
    return true;
}

// Whether the taps keep only a part of the signal. A spectral line is more constant than the whole,
// and so are the lines of a repeating fill word, and in much noise the rims of a deep notch.
GROUP_INLINE bool taps_drop_signal(struct cma *cma, const struct cma_solution *solution, float cost)
{
    const double *spectrum = cma->work->spectrum;
    double sum = 0;
    double squares = 0;
    double gains_db = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const double gain = power_gain_at(solution->response, bin);
        const double power = spectrum[bin] * gain;
        sum += power;
        squares += power * power;
        gains_db += spectrum[bin] * (double)(10 * log10f(larger((float)gain, LEAST_POWER_GAIN)));
    }
    sum = thread_group_sum(cma->group, sum);
    const float occupancy =
        (float)(sum * sum / thread_group_sum(cma->group, squares) / RESPONSE_BINS);
    const float loss_db = (float)(-thread_group_sum(cma->group, gains_db) / RESPONSE_BINS);
    return occupancy < LEAST_OCCUPANCY ||
           loss_db > (occupancy < NARROW_OCCUPANCY ? MOST_NARROW_LOSS_DB : MOST_LOSS_DB) ||
           (cost > DOUBTFUL_COST && occupancy < LEAST_OCCUPANCY_KEPT * cma->occupancy);
}

// The share of the output's power that no noise filter could give: what comes of shifting the
// phase, or of a gain above that at the signal's strongest frequencies.
GROUP_INLINE float taps_effect(struct cma *cma, const struct cma_solution *solution)
{
    const double *spectrum = cma->work->spectrum;
    const double *response = solution->response;
    double weights = 0;
    double gains = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const double weight = spectrum[bin] * spectrum[bin];
        weights += weight;
        gains += weight * sqrt(power_gain_at(response, bin));
    }
    weights = thread_group_sum(cma->group, weights);
    const double usual_gain = thread_group_sum(cma->group, gains) / weights;
    double power = 0;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const double beyond = response[bin] - fmin(fmax(response[bin], 0.0), usual_gain);
        const double quadrature = response[RESPONSE_BINS + bin];
        power += spectrum[bin] * (beyond * beyond + quadrature * quadrature);
    }
    return (float)(thread_group_sum(cma->group, power) / RESPONSE_BINS);
}

// Whether the tracked and the fresh taps give the same output but for a delay, by the two outputs'
// cross-correlation. To switch between them would then only slip the clock.
GROUP_INLINE bool taps_are_alike(struct cma *cma)
{
    struct cma_workspace *work = cma->work;
    const double *a = work->tracked.response;
    const double *b = work->fresh.response;
    double *cross_spectrum = work->right_side; // these two are free after the last iteration
    double *by_delay = work->gradient;
    FOR_SHARE (cma->group, re, RESPONSE_BINS) {
        const int im = RESPONSE_BINS + re;
        const double weight = work->spectrum[re] / RESPONSE_BINS;
        cross_spectrum[re] = weight * (a[re] * b[re] + a[im] * b[im]);
        cross_spectrum[im] = weight * (a[im] * b[re] - a[re] * b[im]);
    }
    cma_transform_back(cma, cross_spectrum, by_delay);
    double matches = 0;
    FOR_SHARE (cma->group, tap, TAPS)
        matches += (float)hypot(by_delay[tap], by_delay[TAPS + tap]) > SAME_OUTPUT_CORRELATION;
    return thread_group_sum(cma->group, matches) > 0;
}

// Tries the taps in force on the new block. It drops them if they are worse than none, and counts a
// disturbance if they are worse than usual.
GROUP_INLINE struct cma_result adaptation_try_tracked(struct adaptation *state, struct cma *cma,
                                                      struct correction *correction,
                                                      float input_cost)
{
    struct cma_solution *tracked = &cma->work->tracked;
    FOR_SHARE (cma->group, part, TAP_PARTS)
        tracked->taps[part] =
            (double)*tap_part(&correction->taps, part) + (part == MAIN_TAP ? ANCHOR_GAIN : 0);
    const struct cma_result result = cma_evaluate(cma, tracked);
    const float excess = result.cost - state->usual_cost;
    state->is_active = result.cost < STALE_COST_RATIO * input_cost + COST_OF_ANCHOR;
    const int updates = excess > DISTURBANCE_COST ? 0 : state->updates_since_disturbance + 1;
    state->updates_since_disturbance =
        updates == 2 * UPDATES_PER_FRESH_START ? UPDATES_PER_FRESH_START : updates;
    state->usual_cost += excess * (excess > 0 ? USUAL_COST_GAIN : 1);
    return result;
}

// Returns the cost of the fresh taps.
GROUP_INLINE float adaptation_start_afresh(struct cma *cma)
{
    struct cma_solution *fresh = &cma->work->fresh;
    cma_guess(cma, fresh);
    return cma_iterate(cma, fresh, cma_evaluate(cma, fresh), MOST_FRESH_ITERATIONS);
}

// Gives the best taps for the block, and their cost.
GROUP_INLINE const struct cma_solution *adaptation_solve(struct adaptation *state, struct cma *cma,
                                                         struct correction *correction,
                                                         float input_cost, float *cost)
{
    struct cma_workspace *work = cma->work;
    struct cma_result start = {0, 0};
    if (state->is_active)
        start = adaptation_try_tracked(state, cma, correction, input_cost);
    if (!state->is_active) {
        state->updates_since_disturbance = 0;
        *cost = state->usual_cost = adaptation_start_afresh(cma);
        return &work->fresh;
    }

    // Fast fading disturbs every block, and uses up the budget. A few iterations on each block then
    // follow it better than many on some.
    const bool is_rationed = state->owed_iterations > MOST_OWED_ITERATIONS / 2;
    *cost = cma_iterate(cma, &work->tracked, start,
                        is_rationed ? ITERATIONS_PER_BLOCK : MOST_TRACKING_ITERATIONS);
    const int updates = state->updates_since_disturbance;
    const bool is_fresh_start_due = (updates & (updates - 1)) == 0; // none, or a power of two
    if (is_rationed || !is_fresh_start_due)
        return &work->tracked;
    // After a sudden change of the channel, the tracked taps may well have converged on another
    // ray. Fresh ones find the strongest, as they did before.
    const float fresh_cost = adaptation_start_afresh(cma);
    const bool has_changed = updates <= 1 && fresh_cost < start.cost - DISTURBANCE_COST;
    if (!has_changed && (fresh_cost > BETTER_COST_RATIO * *cost || taps_are_alike(cma)))
        return &work->tracked;
    *cost = fresh_cost;
    return &work->fresh;
}

// The taps outlast a fade, so that the signal comes back with the timing that it had.
PORTABLE void adaptation_count_unconfirmed(struct adaptation *state)
{
    state->is_active = state->is_active && ++state->unconfirmed_blocks < MOST_UNCONFIRMED_BLOCKS;
}

// Runs CMA on the block, and puts the taps in force if they pass the tests.
GROUP_INLINE void adaptation_adapt(struct adaptation *state, struct cma *cma,
                                   struct correction *correction, float input_cost)
{
    cma_set_up_equations(cma);
    float cost;
    const struct cma_solution *best = adaptation_solve(state, cma, correction, input_cost, &cost);
    const bool is_sound = cost < MOST_COST(state->is_active) &&
                          (state->is_active || cost < BETTER_COST_RATIO * input_cost) &&
                          !taps_drop_signal(cma, best, cost);
    if (is_sound && taps_effect(cma, best) > LEAST_EFFECT(state->is_active)) {
        state->is_active = true;
        state->unconfirmed_blocks = 0;
    } else {
        adaptation_count_unconfirmed(state);
    }
    if (!is_sound || !state->is_active)
        return;
    FOR_SHARE (cma->group, part, TAP_PARTS)
        *tap_part(&correction->taps, part) = (float)best->taps[part];
    FOR_SHARE (cma->group, bin, RESPONSE_BINS)
        correction->power_gains[bin] = (float)power_gain_at(best->response, bin);
}

// Examines the block in the workspace's input, and updates the correction. The caller copies
// `is_active` from the state to that.
GROUP_INLINE void adaptation_update(struct thread_group *group,
                                    const struct equalizer_design *design,
                                    struct cma_workspace *work, struct adaptation *state,
                                    struct correction *correction)
{
    struct cma cma = {group, design, work, 0, 0, 0};
    const struct envelope_sums input = cma_begin(&cma);
    // The duty cycle is E[p]^2 / E[p^2], over the sub-blocks' powers p.
    if (squared(input.power) > LEAST_DUTY_CYCLE * (float)CMA_SUBBLOCKS * input.squared_power)
        cma_measure_spectrum(&cma);
    if (cma.occupancy > LEAST_OCCUPANCY && cma.occupancy < MOST_OCCUPANCY)
        adaptation_adapt(state, &cma, correction, cma_result_of(input).cost);
    else
        adaptation_count_unconfirmed(state);

    state->owed_iterations += cma.iterations;
    state->idle_blocks = state->is_active ? 0 : state->next_idle_blocks;
    state->next_idle_blocks =
        state->is_active ? 0 : (int)fewer((size_t)state->idle_blocks + 1, MOST_IDLE_BLOCKS);
    thread_group_wait(group);
}
