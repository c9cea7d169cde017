// Fits taps to one block, so that its envelope comes out constant, as it was sent.
//
// Each round takes the output, scaled to a constant magnitude, for what it should have been, and
// moves the taps towards that by least squares. The block's own 3,584 equations have nearly the
// same normal equations as 64 on the taps' response, each weighted by the input's spectrum. So the
// solver gets those, with the block's exact gradient: they set how fast the fit converges, but not
// to what.
#pragma once

#include "dsp/equalizer/cma_passes.h"
#include "dsp/equalizer/equalizer_core.h"
#include "dsp/linalg/cgls_core.h"

// Of the input's power. It keeps the taps from chasing frequencies where there is nothing.
#define FIT_RIDGE 1e-4
// The next round corrects what this leaves, and a tighter solve gained nothing.
#define FIT_TOLERANCE       0.1
#define FIT_MOST_ITERATIONS 32
// Each round's target lags, since it keeps the output's phase. Any factor under 2 converges.
#define FIT_OVERSHOOT 1.8
// The rounds end when one takes less than this share off the ripple.
#define FIT_LEAST_GAIN 0.015f
// A valley in the spectrum is raised by this power of its depth. A half would fill it, were it not
// that noise and the spectrum's smoothing make it look shallower than it is.
#define VALLEY_POWER 0.7f

struct candidate {
    double taps[TAP_PARTS];
    double response[BIN_PARTS];
};

// Nothing here lasts from one block to the next. Whoever has the samples fills in `input`.
struct cma_workspace {
    struct cma_points input;
    struct cma_points output, change, modulus_error;
    struct equalizer_taps rounded;  // as the passes take and give them
    double spectrum[RESPONSE_BINS]; // of the input; its mean is 1
    double weights[RESPONSE_BINS];
    double equations[BIN_PARTS * TAP_PARTS], right_side[BIN_PARTS];
    double gradient[TAP_PARTS], step[TAP_PARTS];
    double solver_scratch[2 * BIN_PARTS + 3 * TAP_PARTS];
    struct candidate kept, fresh;
};

struct fitter {
    struct thread_group *group;
    const struct equalizer_design *design;
    struct cma_workspace *fit;
    int middle_bin; // of the signal
    float width;    // the share of the band that the input fills, in effect
    int rounds;     // so far
};

struct fit_result {
    float ripple; // the envelope's variance, as a share of the power: 0.215 for noise
    float power;
};

GROUP_INLINE struct matrix matrix_of_bins(const double *elements)
{
    const struct matrix matrix = {elements, BIN_PARTS, TAP_PARTS};
    return matrix;
}

GROUP_INLINE void fit_transform(struct fitter *fitter, const double *taps, double *response)
{
    thread_group_wait(fitter->group);
    thread_group_multiply(fitter->group, matrix_of_bins(fitter->design->transform), taps, response);
}

// The reverse, but RESPONSE_BINS times too large.
GROUP_INLINE void fit_transform_back(struct fitter *fitter, const double *response, double *taps)
{
    thread_group_wait(fitter->group);
    thread_group_multiply_transposed(fitter->group, matrix_of_bins(fitter->design->transform),
                                     response, taps);
    thread_group_wait(fitter->group);
}

GROUP_INLINE float *part_of(struct equalizer_taps *taps, int part)
{
    return part < TAPS ? &taps->re[part] : &taps->im[part - TAPS];
}

GROUP_INLINE double power_at(const double *response, int bin)
{
    return response[bin] * response[bin] +
           response[RESPONSE_BINS + bin] * response[RESPONSE_BINS + bin];
}

// Returns the output's mean power.
GROUP_INLINE float fit_filter(struct fitter *fitter, const double *taps, struct cma_points *output)
{
    struct cma_workspace *fit = fitter->fit;
    FOR_SHARE (fitter->group, part, TAP_PARTS)
        *part_of(&fit->rounded, part) = (float)taps[part];
    thread_group_wait(fitter->group);
    return cma_convolve(fitter->group, &fit->input, &fit->rounded, output);
}

// Moves the output by so many times its change, and measures it.
GROUP_INLINE struct envelope_sums fit_level(struct fitter *fitter, float step)
{
    struct cma_workspace *fit = fitter->fit;
    return cma_step_output(fitter->group, &fit->change, step, &fit->output, &fit->modulus_error);
}

GROUP_INLINE struct fit_result fit_result_of(struct envelope_sums envelope)
{
    const struct fit_result result = {envelope.power > 0 ? 1 - envelope.level_power / envelope.power
                                                         : 1,
                                      envelope.power / (float)CMA_SUBBLOCKS};
    return result;
}

// Scales the input to unit power, and measures it as it is. Silence gives zeros.
GROUP_INLINE struct envelope_sums fit_begin(struct fitter *fitter)
{
    struct cma_workspace *fit = fitter->fit;
    cma_normalise(fitter->group, &fit->input);
    FOR_SHARE (fitter->group, point, CMA_BLOCK_POINTS) {
        fit->output.re[point] = fit->input.re[point + MAIN_TAP];
        fit->output.im[point] = fit->input.im[point + MAIN_TAP];
        fit->change.re[point] = fit->change.im[point] = 0;
    }
    thread_group_wait(fitter->group);
    return fit_level(fitter, 0);
}

// The transform of the autocorrelation under a triangle.
GROUP_INLINE void fit_measure_spectrum(struct fitter *fitter)
{
    struct cma_workspace *fit = fitter->fit;
    cma_cross_correlate(fitter->group, &fit->input, &fit->input, &fit->rounded);
    const float cycles = -atan2f(fit->rounded.im[1], fit->rounded.re[1]) / (2 * PI_F);
    fitter->middle_bin = (int)rintf((cycles + 0.5f) * (float)RESPONSE_BINS);
    FOR_SHARE (fitter->group, part, TAP_PARTS) {
        const int lag = part % TAPS;
        const double both_sides = lag > 0 ? 2 : 1;
        fit->gradient[part] =
            (double)*part_of(&fit->rounded, part) * both_sides * (TAPS - lag) / TAPS;
    }
    fit_transform(fitter, fit->gradient, fit->right_side);

    double squares = 0;
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS) {
        // The transform counts from the main tap, and the lags from the first.
        const double *first = &fitter->design->transform[(size_t)bin * TAP_PARTS];
        const double power =
            fit->right_side[bin] * first[0] - fit->right_side[RESPONSE_BINS + bin] * first[TAPS];
        fit->spectrum[bin] = fmax(power, FIT_RIDGE);
        fit->weights[bin] = sqrt(fit->spectrum[bin] / RESPONSE_BINS);
        squares += fit->spectrum[bin] * fit->spectrum[bin];
    }
    fitter->width = (float)(RESPONSE_BINS / thread_group_sum(fitter->group, squares));
}

GROUP_INLINE void fit_set_up_equations(struct fitter *fitter)
{
    struct cma_workspace *fit = fitter->fit;
    FOR_SHARE (fitter->group, element, BIN_PARTS * TAP_PARTS)
        fit->equations[element] =
            fitter->design->transform[element] * fit->weights[element / TAP_PARTS % RESPONSE_BINS];
    thread_group_wait(fitter->group);
}

GROUP_INLINE struct fit_result fit_try(struct fitter *fitter, const struct candidate *candidate)
{
    fit_filter(fitter, candidate->taps, &fitter->fit->output);
    return fit_result_of(fit_level(fitter, 0));
}

// Finds the step of the taps and the change of the output; returns how many such steps to take.
GROUP_INLINE double fit_find_step(struct fitter *fitter)
{
    struct cma_workspace *fit = fitter->fit;
    struct thread_group *group = fitter->group;
    cma_cross_correlate(group, &fit->input, &fit->modulus_error, &fit->rounded);
    FOR_SHARE (group, part, TAP_PARTS) {
        fit->gradient[part] = (double)*part_of(&fit->rounded, part);
        fit->step[part] = 0;
    }
    fit_transform(fitter, fit->gradient, fit->right_side);
    FOR_SHARE (group, part, BIN_PARTS)
        fit->right_side[part] /= RESPONSE_BINS * fit->weights[part % RESPONSE_BINS];
    thread_group_wait(group);

    const struct solver_goal goal = {FIT_RIDGE, FIT_TOLERANCE, FIT_MOST_ITERATIONS, true};
    const struct solver_outcome outcome =
        cgls_solve(group, matrix_of_bins(fit->equations), fit->right_side, goal, fit->step,
                   fit->solver_scratch);
    if (outcome.status != SOLVER_SOLVED)
        return 0;

    // The spectrum is too smooth for a signal with lines, so the step's length comes from the
    // block.
    double slope = 0;
    FOR_SHARE (group, part, TAP_PARTS)
        slope += fit->step[part] * fit->gradient[part];
    slope = thread_group_sum(group, slope);
    const double curvature = (double)fit_filter(fitter, fit->step, &fit->change);
    return curvature > 0 ? FIT_OVERSHOOT * slope / curvature : 0;
}

// Multiplies `count` complex numbers, whose real parts all come first, by re + j im.
GROUP_INLINE void fit_scale(struct fitter *fitter, double *parts, int count, double re, double im)
{
    FOR_SHARE (fitter->group, i, count) {
        const double scaled_re = parts[i] * re - parts[count + i] * im;
        parts[count + i] = parts[i] * im + parts[count + i] * re;
        parts[i] = scaled_re;
    }
    thread_group_wait(fitter->group);
}

// Works out the response, and gives the output the input's power and phase. The ripple depends on
// neither, and a glide between taps of opposite phase would pass through silence.
GROUP_INLINE void fit_finish(struct fitter *fitter, struct candidate *candidate, float power)
{
    fit_transform(fitter, candidate->taps, candidate->response);
    double re = 0;
    double im = 0;
    FOR_SHARE (fitter->group, bin, RESPONSE_BINS) {
        re += fitter->fit->spectrum[bin] * candidate->response[bin];
        im += fitter->fit->spectrum[bin] * candidate->response[RESPONSE_BINS + bin];
    }
    re = thread_group_sum(fitter->group, re);
    im = thread_group_sum(fitter->group, im);
    const double size = sqrt((re * re + im * im) * (double)power);
    const double gain = size > 0 ? 1 / size : 0;
    fit_scale(fitter, candidate->taps, TAPS, gain * re, -gain * im);
    fit_scale(fitter, candidate->response, RESPONSE_BINS, gain * re, -gain * im);
}

// Goes on from fit_try's result; returns the ripple that is left.
GROUP_INLINE float fit_refine(struct fitter *fitter, struct candidate *candidate,
                              struct fit_result result, int most_rounds)
{
    for (int round = 0; round < most_rounds; round++) {
        fitter->rounds++;
        const double steps = fit_find_step(fitter);
        if (steps == 0)
            break;
        FOR_SHARE (fitter->group, part, TAP_PARTS)
            candidate->taps[part] += steps * fitter->fit->step[part];
        const float last_ripple = result.ripple;
        result = fit_result_of(fit_level(fitter, (float)steps));
        if (result.ripple > last_ripple * (1 - FIT_LEAST_GAIN))
            break;
    }
    fit_finish(fitter, candidate, result.power);
    return result.ripple;
}

// Taps to start from, which fill the valleys of the spectrum up to their lower rims. From taps that
// do nothing, a notch in mid-band leads the fit to keep one half of the signal and drop the other.
GROUP_INLINE void fit_guess(struct fitter *fitter, struct candidate *candidate)
{
    const double *spectrum = fitter->fit->spectrum;
    const int edge_bin = fitter->middle_bin + RESPONSE_BINS / 2;
    FOR_SHARE (fitter->group, place, RESPONSE_BINS) {
        float below = 0;
        float above = 0;
        for (int other = 0; other < RESPONSE_BINS; other++) {
            const float power = (float)spectrum[(edge_bin + other) % RESPONSE_BINS];
            below = other <= place ? larger(below, power) : below;
            above = other >= place ? larger(above, power) : above;
        }
        const int bin = (edge_bin + place) % RESPONSE_BINS;
        const float depth = smaller(below, above) / (float)spectrum[bin];
        candidate->response[bin] = (double)powf(depth, VALLEY_POWER) / RESPONSE_BINS;
        candidate->response[RESPONSE_BINS + bin] = 0;
    }
    fit_transform_back(fitter, candidate->response, candidate->taps);
}
