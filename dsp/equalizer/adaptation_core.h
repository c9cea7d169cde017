// What the equalizer does from block to block: when it fits, and whether it uses the result.
#pragma once

#include "dsp/equalizer/cma_core.h"

// The share of the band that a block fills. Noise has 0.9, and a signal of 7 dB under 0.8. One
// tone has 0.025, and tells nothing of other frequencies.
#define WIDEST_SIGNAL    0.8f
#define NARROWEST_SIGNAL 0.05f
// Taps that leave more than this ripple must keep this much of the input's width. Right ones keep
// over 0.7, and those that pass only the rims of a notch under 0.5.
#define DOUBTFUL_RIPPLE  0.09f
#define LEAST_WIDTH_KEPT 0.6f
// The loss is what the input's frequencies lose on average, in dB, at the same power out as in.
// Undoing a short, deep echo loses up to 3 dB, but leaves a signal about 0.5 wide. A comb that
// passes only repeating data leaves a narrow one, and as a rule loses over 2.
#define MOST_LOSS_DB(width) ((width) < 0.35f ? 2.0f : 3.2f)
#define LEAST_GAIN          1e-6f // in power; it keeps a null's logarithm finite
// The share of a block that has the signal, in effect. Taps would fit the noise in less.
#define SHORTEST_SIGNAL 0.35f

// Each of these pairs is for becoming active, and for staying so.
// More ripple is left below about 5.5 and 4 dB, where half of a signal may look better than all.
#define MOST_RIPPLE(is_active) ((is_active) ? 0.125f : 0.105f)
// The taps also lower the ripple by cutting noise, which the detector does 0.5 dB better. With no
// echo their effect is under 0.025, and from about 0.05 up they save more errors than they add.
#define LEAST_EFFECT(is_active) ((is_active) ? 0.03f : 0.045f)

#define STALE_RIPPLE      1.05f // times the input's: such taps were made for another echo
#define UPSETTING_RIPPLE  0.02f // more than usual; the estimate's own noise is a tenth of that
#define USUAL_RIPPLE_GAIN 0.25f
#define BETTER_RIPPLE     0.95f
#define SAME_OUTPUT       0.88f // half a tap's delay leaves 0.91, and a wrong fit under 0.85
// The output's delay does not change the ripple, so it would wander. This much of the input, added
// before each fit, holds it to the ray that the output follows.
#define ANCHOR_GAIN      0.02
#define RIPPLE_OF_ANCHOR 0.002f // the most that this adds
#define LEVEL_STEP       1.25f  // in power; it ends a rest

enum {
    LONGEST_REST_BLOCKS = 7,
    MOST_DOUBTS = 32, // 65,000 bits: as long as the clock's flywheel can bridge a fade
    // The taps in force may be in a wrong minimum, so a fresh start challenges them: 1, 2, 4 and so
    // on fits after anything has upset them, and then at this interval.
    FITS_PER_CHALLENGE = 32,
    MOST_KEPT_ROUNDS = 6,
    MOST_FRESH_ROUNDS = 14,
    ROUNDS_PER_BLOCK = 4, // the budget, which keeps any input within real time
    MOST_OWED_ROUNDS = 48,
};

// All zeros is a cold start. Every member of the gang has its own copy.
struct adaptation {
    bool is_active;
    float power; // of the last block that was examined
    int rest_blocks, next_rest_blocks;
    int doubts; // blocks in a row that have not shown the taps to be of use
    int fits_since_upset;
    float usual_ripple; // of the taps in force, on a block that is new to them
    int owed_rounds;
};

// Whether a block of this power is to be examined.
PORTABLE bool adaptation_is_due(struct adaptation *adaptation, float power)
{
    adaptation->owed_rounds -= (int)fewer((size_t)adaptation->owed_rounds, ROUNDS_PER_BLOCK);
    if (power > adaptation->power * LEVEL_STEP || adaptation->power > power * LEVEL_STEP)
        adaptation->rest_blocks = adaptation->next_rest_blocks = 0;
    if (adaptation->rest_blocks > 0 || adaptation->owed_rounds > MOST_OWED_ROUNDS) {
        adaptation->rest_blocks -= adaptation->rest_blocks > 0;
        return false;
    }
    adaptation->power = power;
    return true;
}

// The taps outlast a fade, so that the signal comes back with the timing that it had.
PORTABLE void course_doubt(struct adaptation *adaptation)
{
    adaptation->is_active = adaptation->is_active && ++adaptation->doubts < MOST_DOUBTS;
}

// Whether the taps keep a mere part of the signal. A line in its spectrum is more constant than the
// whole, and so are the lines of a repeating fill word, and in much noise the rims of a deep notch.
GROUP_INLINE bool course_drops_signal(struct fitter *fitter, const struct candidate *candidate,
                                      float ripple)
{
    const double *spectrum = fitter->fit->spectrum;
    double sum = 0;
    double squares = 0;
    double gains_db = 0;
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS) {
        const double gain = power_at(candidate->response, bin);
        const double power = spectrum[bin] * gain;
        sum += power;
        squares += power * power;
        gains_db += spectrum[bin] * (double)(10 * log10f(larger((float)gain, LEAST_GAIN)));
    }
    sum = thread_group_sum(fitter->group, sum);
    const float width =
        (float)(sum * sum / thread_group_sum(fitter->group, squares) / RESPONSE_BINS);
    const float loss_db = (float)(-thread_group_sum(fitter->group, gains_db) / RESPONSE_BINS);
    return width < NARROWEST_SIGNAL || loss_db > MOST_LOSS_DB(width) ||
           (ripple > DOUBTFUL_RIPPLE && width < LEAST_WIDTH_KEPT * fitter->width);
}

// The share of the output that no noise filter could give: what comes of turning the phase, or of
// a gain above that at the signal's strongest frequencies.
GROUP_INLINE float course_effect(struct fitter *fitter, const struct candidate *candidate)
{
    const double *spectrum = fitter->fit->spectrum;
    const double *response = candidate->response;
    double weights = 0;
    double gains = 0;
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS) {
        const double weight = spectrum[bin] * spectrum[bin];
        weights += weight;
        gains += weight * sqrt(power_at(response, bin));
    }
    weights = thread_group_sum(fitter->group, weights);
    const double usual_gain = thread_group_sum(fitter->group, gains) / weights;
    double power = 0;
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS) {
        const double beyond = response[bin] - fmin(fmax(response[bin], 0.0), usual_gain);
        const double turned = response[RESPONSE_BINS + bin];
        power += spectrum[bin] * (beyond * beyond + turned * turned);
    }
    return (float)(thread_group_sum(fitter->group, power) / RESPONSE_BINS);
}

// Whether the two candidates give the same output, but for a delay. To change would then be a slip.
GROUP_INLINE bool course_are_alike(struct fitter *fitter)
{
    struct cma_workspace *fit = fitter->fit;
    const double *a = fit->kept.response;
    const double *b = fit->fresh.response;
    FOR_SHARE (fitter->group, re, RESPONSE_BINS) {
        const int im = RESPONSE_BINS + re;
        const double weight = fit->spectrum[re] / RESPONSE_BINS;
        fit->right_side[re] = weight * (a[re] * b[re] + a[im] * b[im]);
        fit->right_side[im] = weight * (a[im] * b[re] - a[re] * b[im]);
    }
    double *by_delay = fit->gradient;
    fit_transform_back(fitter, fit->right_side, by_delay);
    double matches = 0;
    FOR_SHARE (fitter->group, tap, TAPS)
        matches += (float)hypot(by_delay[tap], by_delay[TAPS + tap]) > SAME_OUTPUT;
    return thread_group_sum(fitter->group, matches) > 0;
}

GROUP_INLINE void course_adopt(struct fitter *fitter, const struct candidate *candidate,
                               struct correction *correction)
{
    FOR_SHARE (fitter->group, part, TAP_PARTS)
        *part_of(&correction->taps, part) = (float)candidate->taps[part];
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS)
        correction->power_gains[bin] = (float)power_at(candidate->response, bin);
}

// Tries the taps in force on the block. It drops them if they are worse than none, and counts it as
// an upset if they are worse than usual.
GROUP_INLINE struct fit_result course_try_kept(struct fitter *fitter, struct adaptation *adaptation,
                                               struct correction *correction, float input_ripple)
{
    struct candidate *kept = &fitter->fit->kept;
    FOR_SHARE (fitter->group, part, TAP_PARTS)
        kept->taps[part] =
            (double)*part_of(&correction->taps, part) + (part == MAIN_TAP ? ANCHOR_GAIN : 0);
    const struct fit_result result = fit_try(fitter, kept);
    const float excess = result.ripple - adaptation->usual_ripple;
    adaptation->is_active = result.ripple < STALE_RIPPLE * input_ripple + RIPPLE_OF_ANCHOR;
    adaptation->fits_since_upset = excess > UPSETTING_RIPPLE ? 0 : adaptation->fits_since_upset + 1;
    if (adaptation->fits_since_upset == 2 * FITS_PER_CHALLENGE)
        adaptation->fits_since_upset = FITS_PER_CHALLENGE;
    adaptation->usual_ripple += excess * (excess > 0 ? USUAL_RIPPLE_GAIN : 1);
    return result;
}

GROUP_INLINE float course_start_afresh(struct fitter *fitter)
{
    struct candidate *fresh = &fitter->fit->fresh;
    fit_guess(fitter, fresh);
    return fit_refine(fitter, fresh, fit_try(fitter, fresh), MOST_FRESH_ROUNDS);
}

// Gives the best taps for the block, and their ripple.
GROUP_INLINE const struct candidate *course_choose(struct fitter *fitter,
                                                   struct adaptation *adaptation,
                                                   struct correction *correction,
                                                   float input_ripple, float *ripple)
{
    struct cma_workspace *fit = fitter->fit;
    struct fit_result start = {0, 0};
    if (adaptation->is_active)
        start = course_try_kept(fitter, adaptation, correction, input_ripple);
    if (!adaptation->is_active) {
        adaptation->fits_since_upset = 0;
        *ripple = adaptation->usual_ripple = course_start_afresh(fitter);
        return &fit->fresh;
    }

    // A fast echo upsets every fit. Lean fits of every block follow it better than full ones of
    // some.
    const bool is_lean = adaptation->owed_rounds > MOST_OWED_ROUNDS / 2;
    *ripple = fit_refine(fitter, &fit->kept, start, is_lean ? ROUNDS_PER_BLOCK : MOST_KEPT_ROUNDS);
    const int fits = adaptation->fits_since_upset;
    const bool is_challenge_due = (fits & (fits - 1)) == 0; // none, or a power of two
    if (is_lean || !is_challenge_due)
        return &fit->kept;
    // After a sudden change of the echo, the kept taps may well have found their way to another
    // ray. Fresh ones find the strongest, as they did before.
    const float fresh_ripple = course_start_afresh(fitter);
    const bool has_changed = fits <= 1 && fresh_ripple < start.ripple - UPSETTING_RIPPLE;
    if (!has_changed && (fresh_ripple > BETTER_RIPPLE * *ripple || course_are_alike(fitter)))
        return &fit->kept;
    *ripple = fresh_ripple;
    return &fit->fresh;
}

GROUP_INLINE void course_fit(struct fitter *fitter, struct adaptation *adaptation,
                             struct correction *correction, float input_ripple)
{
    fit_set_up_equations(fitter);
    float ripple;
    const struct candidate *best =
        course_choose(fitter, adaptation, correction, input_ripple, &ripple);
    const bool is_sound = ripple < MOST_RIPPLE(adaptation->is_active) &&
                          (adaptation->is_active || ripple < BETTER_RIPPLE * input_ripple) &&
                          !course_drops_signal(fitter, best, ripple);
    if (is_sound && course_effect(fitter, best) > LEAST_EFFECT(adaptation->is_active)) {
        adaptation->is_active = true;
        adaptation->doubts = 0;
    } else {
        course_doubt(adaptation);
    }
    if (is_sound && adaptation->is_active)
        course_adopt(fitter, best, correction);
}

// Takes the block in the fit's input, and brings the correction up to date, but for `is_active`.
GROUP_INLINE void adaptation_update(struct thread_group *group,
                                    const struct equalizer_design *design,
                                    struct cma_workspace *fit, struct adaptation *adaptation,
                                    struct correction *correction)
{
    struct fitter fitter = {group, design, fit, 0, 0, 0};
    const struct envelope_sums input = fit_begin(&fitter);
    const bool is_long =
        squared(input.power) > SHORTEST_SIGNAL * (float)CMA_SUBBLOCKS * input.squared_power;
    if (is_long)
        fit_measure_spectrum(&fitter);
    if (fitter.width > NARROWEST_SIGNAL && fitter.width < WIDEST_SIGNAL)
        course_fit(&fitter, adaptation, correction, fit_result_of(input).ripple);
    else
        course_doubt(adaptation);

    adaptation->owed_rounds += fitter.rounds;
    adaptation->rest_blocks = adaptation->is_active ? 0 : adaptation->next_rest_blocks;
    adaptation->next_rest_blocks =
        adaptation->is_active
            ? 0
            : (int)fewer((size_t)adaptation->rest_blocks + 1, LONGEST_REST_BLOCKS);
    thread_group_wait(group);
}
