// The equalizer's adaptation control: from block to block it decides whether to run CMA, and
// whether on the whole block or on each of its quarters. These rules are our own. The CPU and the
// GPU both read this file.
//
// Taps that are fitted to a quarter, and slide, follow a ray that moves fast, but have four times
// the noise. So the way that served the last block is tried first, and the other is tried against
// it only where it might win. The limits are empirical, as in tracking_core.h.
#pragma once

#include <stdlib.h>

#include "dsp/equalizer/tracking_core.h"

// Less would take more time for the last of the gain. A quarter has four times the noise to fit, so
// it stops sooner, once the slide has been found.
#define LEAST_PROGRESS(is_following_quarters) ((is_following_quarters) ? 0.08f : 0.015f)
// 1 dB of power; the block is then examined at once.
#define WAKING_STEP 1.25f
// The last taps cost this much more than the new ones, where noise alone makes 1.1.
#define MOVED_COST_RATIO 1.3f
// A rise in the cost since the last comparison, which may have come at a harmless part of a ray's
// turn.
#define WORSENED_COST_RATIO 1.4f
// Quarters' taps also fit their own noise, and the more so the more there is. So their cost J
// counts as J (the first + the second * J), to begin with them and to go on.
#define SPLIT_PENALTY(is_split)          ((is_split) ? 1.1f : 1.25f)
#define SPLIT_PENALTY_PER_COST(is_split) ((is_split) ? 3.0f : 4.0f)
// The share of what the last taps cost more that counts against a whole block's.
#define MOTION_CHARGE 0.5f
// That of noise at an Eb/N0 of about 17 dB. Quarters would save no errors there.
#define HARMLESS_COST 0.015f

enum {
    MOST_IDLE_BLOCKS = 7, // without taps, one block in eight is examined
    UPDATES_PER_COMPARISON = 16,
    // A ray with a short delay does no harm for half of each turn, and quarters then gain nothing.
    WINS_FOR_WHOLE_BLOCKS = 3,
    // A rival fit by quarters first goes out by so many and back, to find the slide.
    LEAD_IN_QUARTERS = 2,
    // The budget is a leaky bucket, which counts an iteration once for each quarter that it covers.
    // It drains by so much a block, and CMA is rationed while it overflows. Fast fading disturbs
    // every span, and a few iterations on each then follow it better than many on some.
    WORK_PER_BLOCK = RATIONED_ITERATIONS * QUARTERS,
    MOST_OWED_WORK = 6 * WORK_PER_BLOCK,
};

// All zeros is a cold start. Every member of the thread group has its own copy.
struct adaptation {
    struct tracking tracking;
    bool is_split;
    float power, cost; // of the last block that was examined
    int idle_blocks, next_idle_blocks;
    int updates_to_comparison;
    float compared_cost; // of the usual way, at the last comparison
    int wins_of_whole;   // in a row, while blocks are split
    int owed_work;
};

// Nothing here lasts from one block to the next.
struct adaptation_workspace {
    struct cma_workspace cma;
    float taps[PARTS]; // as they pass from span to span
    float whole_taps[PARTS], quarter_taps[QUARTERS][PARTS];
    float slides[QUARTERS];
};

// Whether a block of this power is to be examined.
PORTABLE bool adaptation_is_due(struct adaptation *state, float power)
{
    state->owed_work -= (int)fewer((size_t)state->owed_work, WORK_PER_BLOCK);
    if (power > state->power * WAKING_STEP || state->power > power * WAKING_STEP)
        state->idle_blocks = state->next_idle_blocks = 0;
    if (state->idle_blocks > 0) {
        state->idle_blocks--;
        return false;
    }
    state->power = power;
    return true;
}

// One way of fitting a block. The costs are means over its spans.
struct block_fit {
    struct tracking tracking;
    bool is_split;
    float start_cost, cost;
    bool is_random;    // in every span
    bool do_taps_help; // in any
};

// Moves the taps on by so many cycles for each tap from the main one.
GROUP_INLINE void adaptation_slide_taps(struct cma *cma, float *taps, float cycles)
{
    thread_group_wait(cma->group);
    FOR_SHARE (cma->group, vector, PADDED_TAPS / LANES) {
        const int first = vector * LANES;
        const struct complex_lanes slid = slid_taps(taps, first, cycles);
        lanes_store(taps + first, slid.re);
        lanes_store(taps + IMAGINARY + first, slid.im);
    }
}

// Adds a span to the fit, and keeps its taps.
GROUP_INLINE void adaptation_record(struct block_fit *fit, struct cma *cma,
                                    struct adaptation_workspace *work, struct cma_span span,
                                    struct span_outcome outcome)
{
    const float share = (float)span.quarters / (float)QUARTERS;
    fit->start_cost += share * outcome.start_cost;
    fit->cost += share * outcome.cost;
    fit->is_random = fit->is_random && outcome.is_random;
    fit->do_taps_help = fit->do_taps_help || outcome.do_taps_help;
    float *kept = fit->is_split ? work->quarter_taps[span.first_quarter] : work->whole_taps;
    FOR_SHARE (cma->group, part, PARTS)
        kept[part] = fit->tracking.has_taps ? work->taps[part] : (float)(part == MAIN_TAP);
    FOR_SHARE (cma->group, once, fit->is_split)
        work->slides[span.first_quarter] = span.slide;
}

// A whole block's taps are interpolated over a long way, so they are charged for having moved. The
// limit keeps a sudden change of the channel from counting as motion.
PORTABLE float charged_cost(const struct adaptation *state, const struct block_fit *whole)
{
    const float excess = state->tracking.has_taps ? whole->start_cost - whole->cost : 0;
    return whole->cost + MOTION_CHARGE * clamp(excess, 0, whole->cost);
}

PORTABLE bool is_split_cheaper(bool is_split, float split_cost, float whole_cost)
{
    const float penalty = SPLIT_PENALTY(is_split) + SPLIT_PENALTY_PER_COST(is_split) * split_cost;
    return larger(split_cost * penalty, HARMLESS_COST) < whole_cost;
}

// Takes `work->taps` through the block's spans. A rival is the way that did not serve the last
// block, and `cost_to_beat` is then that of the way that did.
GROUP_INLINE struct block_fit adaptation_try(struct adaptation *state, struct cma *cma,
                                             struct adaptation_workspace *work,
                                             const struct cma_source *source, bool is_rival,
                                             float cost_to_beat)
{
    const bool is_split = state->is_split != is_rival;
    struct block_fit fit = {state->tracking, is_split, 0, 0, true, false};
    const int lead_in = is_rival && is_split ? LEAD_IN_QUARTERS : 0;
    if (lead_in > 0)
        fit.tracking.mean_product = fit.tracking.mean_energy = fit.tracking.slide_curvature = 0;
    int last_quarter = is_rival ? 0 : -1;
    float lead_in_cost = 0;
    for (int turn = -2 * lead_in; turn < (is_split ? QUARTERS : 1); turn++) {
        const struct cma_span span = {turn >= 0 ? turn : lead_in - abs(turn + lead_in),
                                      is_split ? 1 : QUARTERS, is_split ? fit.tracking.slide : 0};
        adaptation_slide_taps(cma, work->taps,
                              span.slide * (float)(span.first_quarter - last_quarter));
        last_quarter = span.first_quarter;
        cma_gather(&cma->signals, source, span, cma->design->tap_spacing);
        cma->iterations = 0;
        cma->least_progress = LEAST_PROGRESS(is_split && !is_rival);
        const bool is_rationed = state->owed_work > MOST_OWED_WORK || (is_rival && !is_split);
        const struct span_outcome outcome =
            tracking_update(&fit.tracking, cma, is_rationed, work->taps);
        state->owed_work += cma->iterations * span.quarters;
        if (turn >= 0)
            adaptation_record(&fit, cma, work, span, outcome);
        // The way out shows whether the rest is worth the work.
        lead_in_cost += outcome.cost / (float)(lead_in + 1);
        if (lead_in > 0 && turn == -lead_in && !is_split_cheaper(true, lead_in_cost, cost_to_beat))
            break;
    }
    return fit;
}

// Whether the other way is to be tried too. Repeating data shows too little of the channel for
// quarters to be tried.
PORTABLE bool adaptation_has_doubts(const struct adaptation *state, const struct block_fit *usual)
{
    const bool is_due =
        state->updates_to_comparison == 0 || !usual->tracking.has_taps ||
        (!usual->is_split && usual->cost > WORSENED_COST_RATIO * state->compared_cost);
    const bool has_moved = usual->start_cost > MOVED_COST_RATIO * usual->cost;
    const bool is_content = usual->tracking.is_active && usual->do_taps_help && !has_moved;
    return is_due &&
           (usual->is_split || (usual->is_random && !is_content && usual->cost > HARMLESS_COST));
}

// Whether the rival takes over. It also sets when the next comparison is due.
PORTABLE bool adaptation_compare(struct adaptation *state, const struct block_fit *usual,
                                 const struct block_fit *rival)
{
    state->compared_cost = usual->cost;
    state->updates_to_comparison = state->tracking.has_taps ? UPDATES_PER_COMPARISON : 0;
    if (rival->is_split) {
        const bool wins = rival->do_taps_help && rival->is_random && rival->tracking.is_active &&
                          is_split_cheaper(false, rival->cost, charged_cost(state, usual));
        state->wins_of_whole = 0;
        state->updates_to_comparison = wins ? UPDATES_PER_COMPARISON : state->updates_to_comparison;
        return wins;
    }
    const bool has_failed = !usual->tracking.has_taps;
    const bool wins =
        has_failed || !is_split_cheaper(true, usual->cost, charged_cost(state, rival));
    state->wins_of_whole = wins ? state->wins_of_whole + 1 : 0;
    state->updates_to_comparison = wins ? 0 : state->updates_to_comparison;
    return has_failed || state->wins_of_whole >= WINS_FOR_WHOLE_BLOCKS;
}

GROUP_INLINE void adaptation_publish(struct cma *cma, const struct adaptation_workspace *work,
                                     const struct block_fit *best, struct correction *correction)
{
    for (int set = best->is_split ? 0 : QUARTERS - 1; set < QUARTERS; set++)
        FOR_SHARE (cma->group, part, PARTS)
            correction->taps[set][part] =
                best->is_split ? work->quarter_taps[set][part] : work->whole_taps[part];
    cma_transform(cma, correction->taps[QUARTERS - 1], cma->work->by_bin);
    thread_group_wait(cma->group);
    FOR_SHARE (cma->group, bin, RESPONSE_BINS)
        correction->power_gains[bin] = power_gain_at(cma->work->by_bin, bin);
    FOR_SHARE (cma->group, set, QUARTERS)
        correction->slides[set] = best->is_split ? work->slides[set] : 0;
    FOR_SHARE (cma->group, once, 1) {
        correction->is_active = best->tracking.is_active;
        correction->is_split = best->is_split;
    }
    thread_group_wait(cma->group);
}

// Examines a block. `correction` comes in as the last block's, and goes out as this one's.
GROUP_INLINE void adaptation_update(struct adaptation *state, struct cma *cma,
                                    struct adaptation_workspace *work,
                                    const struct cma_source *source, struct correction *correction)
{
    struct block_fit best = {state->tracking, state->is_split, 0, 0, false, false};
    state->updates_to_comparison -= state->updates_to_comparison > 0;
    // As a loop, so that a GPU's kernel holds only one copy of all that it inlines.
    for (int is_rival = 0; is_rival <= 1; is_rival++) {
        FOR_SHARE (cma->group, part, PARTS)
            work->taps[part] = correction->taps[QUARTERS - 1][part];
        const struct block_fit fit =
            adaptation_try(state, cma, work, source, is_rival, charged_cost(state, &best));
        if (!is_rival || adaptation_compare(state, &best, &fit))
            best = fit;
        if (!is_rival && !adaptation_has_doubts(state, &best))
            break;
    }
    adaptation_publish(cma, work, &best, correction);
    state->tracking = best.tracking;
    state->is_split = best.is_split;
    state->cost = best.cost;
    state->idle_blocks = best.tracking.has_taps ? 0 : state->next_idle_blocks;
    state->next_idle_blocks =
        best.tracking.has_taps ? 0 : (int)fewer((size_t)state->idle_blocks + 1, MOST_IDLE_BLOCKS);
}
