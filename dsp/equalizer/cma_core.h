// Finds the taps that give one span a constant envelope. The method is our own variant of Agee's
// least-squares CMA (1986), the block form of the constant modulus algorithm of Godard (1980) and
// of Treichler and Agee (1983). The CPU and the GPU both read this file.
//
// With X the span's input, w the taps and y = X w, the cost is the variance of the envelope as a
// share of the power:
//
//     J = 1 - E[|y|]^2 / E[|y|^2],   with both terms summed over sub-blocks of 128 bits.
//
// It is 0 for a clean signal, and 1 - pi / 4 = 0.215 for noise. Each iteration takes the output,
// scaled to a constant modulus, for what was sent. With e the modulus error, the difference of the
// two, it solves for the step d of the taps by least squares:
//
//     (X'X + ridge) d = X'e + r,   w += mu d.
//
// Agee's method takes X'X exactly, and mu = 1. Here X'X is approximated by F'SF, where F takes taps
// to their response in 64 bins and S is the input's spectrum. So the solver gets 64 complex
// equations in place of thousands. The gradient X'e is exact, so the approximation sets how fast
// the taps converge, but not to what. mu comes from a line search on the span itself.
//
// r is our own regularisation term. J also falls when the taps cut noise, so plain CMA shuts out
// every frequency at which the block has little signal. On repeating data that makes a comb, which
// ruins the few bits that do not repeat. With W the taps' response, N the noise's spectrum and B
// the response of a bypass, r is
//
//     F'(N B / 2 + lambda J (B - W)) / bins,
//
// less its part that would only change the gain. Noise adds -N W / 2 to the gradient, so the first
// term makes it draw W towards B, and not towards zero. The second holds W near B for as long as
// the output is far from constant, where neither signal nor noise would.
#pragma once

#include "dsp/equalizer/equalizer_core.h"

// The passes over a span's points, and the transform. Both files give the same names.
#ifndef __CUDACC__
#include "dsp/equalizer/cma_passes.h"
#endif

// 40 dB below the input's power. It keeps the taps from chasing frequencies where there is nothing.
#define CMA_RIDGE 1e-4f
// More for the solver's guess, which the missing taps would spoil where the spectrum is steep.
#define CMA_RIDGE_OF_GUESS 0.01f
// The next iteration corrects what the solver leaves, and a tighter solve gained nothing.
#define CMA_SOLVER_TOLERANCE(has_guess) ((has_guess) ? 0.3f : 0.1f)
#define CMA_MOST_SOLVER_ITERATIONS      32
// Each iteration's target keeps the output's phase, so its step falls short. Over-relaxation makes
// up for that, and converges with any factor under 2.
#define CMA_OVERRELAXATION 1.8f
// A first guess raises a notch in the spectrum by this power of its depth. A half would fill it,
// but noise and the spectrum's smoothing make it look shallower than it is.
#define CMA_NOTCH_EXPONENT 0.7f
// Random data has more occupancy under any multipath. With less, the spectrum's notches may be the
// data's own.
#define LEAST_RANDOM_OCCUPANCY 0.35f
#define CMA_COST_OF_NOISE      (1 - PI_F / 4)
// lambda. It is empirical: at 0.02 fast fading still leads to wild taps, and at 0.3 repeating data
// is no longer equalized in full.
#define CMA_LEAKAGE 0.1f
// What random data leaves empty, no data will use, and a weak signal gains by cutting the noise
// there. So the first term of r falls by this times the occupancy. It is empirical.
#define CMA_NOISE_TERM_RELIEF 0.7f
// Taps with less power than this times the cost say little of the slide. Far ones that are only
// noise would otherwise outweigh the few that a short delay needs. It is empirical.
#define CMA_NOISE_OF_A_TAP 0.4f

struct cma_solution {
    float taps[PARTS], response[PARTS];
};

// Nothing here lasts from one span to the next.
struct cma_workspace {
    alignas(64) float autocorrelation[PARTS]; // of the input, from lag 0
    float plain_gains[PARTS];                 // E[conj(x) y] for each tap alone
    float cepstrum[PARTS];                    // of the first guesses' gain
    float spectrum[RESPONSE_BINS];            // S; its mean is 1
    float weights[PARTS];                     // of the equations: sqrt(S / bins), twice over
    float gradient[PARTS], step[PARTS];
    float by_tap[PARTS], by_bin[PARTS]; // scratch
    float solver_scratch[4][PARTS];
    float last_response[PARTS];         // of the last span's taps
    struct cma_solution tracked, fresh; // from the last span's taps, and from a first guess
};

// The work on one span. Every member of the thread group has its own copy.
struct cma {
    struct thread_group *group;
    const struct equalizer_design *design;
    struct cma_workspace *work;
    struct cma_signals signals; // x, y, X d and e
    int middle_bin;             // of the signal
    float occupancy;            // the share of the band that the input fills: E[S]^2 / E[S^2]
    int iterations;             // so far
    float least_progress;       // they end when one takes less than this share off the cost
};

struct cma_result {
    float cost;
    float power;
};

GROUP_INLINE bool cma_is_on_a_quarter(const struct cma *cma)
{
    return cma->signals.points == QUARTER_POINTS;
}

// response = F taps. Until the next barrier, a member sees only its own share of it.
GROUP_INLINE void cma_transform(const struct cma *cma, const float *taps, float *response)
{
    cma_dft(&cma->design->to_bins, taps, response);
}

// taps = F'response, which is the inverse transform times RESPONSE_BINS. The padding gets zeros.
GROUP_INLINE void cma_transform_back(const struct cma *cma, const float *response, float *taps)
{
    cma_dft(&cma->design->to_taps, response, taps);
}

// The solver's matrix is A = weights F, so that A'A stands for X'X.
typedef float cgls_real;
typedef struct {
    const struct cma *cma;
    int rows, columns;
} cgls_matrix;

GROUP_INLINE float cgls_energy(struct thread_group *group, const float *vector, int count)
{
    return cma_dot(group, vector, vector, count);
}

GROUP_INLINE float cgls_multiply(struct thread_group *group, cgls_matrix a, const float *x,
                                 float *y)
{
    cma_transform(a.cma, x, y);
    FOR_SHARE (group, part, PARTS)
        y[part] *= a.cma->work->weights[part];
    return cgls_energy(group, y, PARTS);
}

GROUP_INLINE void cgls_multiply_transposed(struct thread_group *group, cgls_matrix a,
                                           const float *y, float *x)
{
    struct cma_workspace *work = a.cma->work;
    FOR_SHARE (group, part, PARTS)
        work->by_bin[part] = y[part] * work->weights[part];
    cma_transform_back(a.cma, work->by_bin, x);
}

#include "dsp/linalg/cgls_core.h"

GROUP_INLINE complex_float parts_at(const float *parts, int index)
{
    return complex_of(parts[index], parts[IMAGINARY + index]);
}

GROUP_INLINE float power_gain_at(const float *response, int bin)
{
    return squared(response[bin]) + squared(response[IMAGINARY + bin]);
}

GROUP_INLINE struct cma_result cma_result_of(const struct cma *cma, struct envelope_sums sums)
{
    const int subblocks = cma->signals.points / CMA_SUBBLOCK_POINTS;
    const struct cma_result result = {sums.power > 0 ? 1 - sums.squared_modulus / sums.power : 1,
                                      sums.power / (float)subblocks};
    return result;
}

// The Blackman-Tukey estimate: the transform of the autocorrelation under a triangular window.
GROUP_INLINE void cma_measure_spectrum(struct cma *cma)
{
    struct cma_workspace *work = cma->work;
    const float *by_lag = work->autocorrelation;
    cma_autocorrelate(cma->signals, work->autocorrelation);
    const float cycles = -cargf(parts_at(by_lag, 1)) / (2 * PI_F);
    cma->middle_bin = (int)rintf((cycles + 0.5f) * (float)RESPONSE_BINS);
    FOR_SHARE (cma->group, tap, PADDED_TAPS) {
        const float window =
            (float)(tap < TAPS ? TAPS - tap : 0) * (tap > 0 ? 2.0f : 1.0f) / (float)TAPS;
        work->by_tap[tap] = by_lag[tap] * window;
        work->by_tap[IMAGINARY + tap] = by_lag[IMAGINARY + tap] * window;
        const int lag = tap > MAIN_TAP ? tap - MAIN_TAP : MAIN_TAP - tap;
        work->plain_gains[tap] = by_lag[lag];
        work->plain_gains[IMAGINARY + tap] =
            (tap > MAIN_TAP ? -1.0f : 1.0f) * by_lag[IMAGINARY + lag];
    }
    cma_transform(cma, work->by_tap, work->by_bin);
    thread_group_wait(cma->group);
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        // F counts time from the main tap, and the lags from the first: this undoes that delay.
        const float *delay = cma->design->first_tap_response;
        const float power =
            work->by_bin[bin] * delay[bin] + work->by_bin[IMAGINARY + bin] * delay[IMAGINARY + bin];
        work->spectrum[bin] = larger(power, CMA_RIDGE);
        work->weights[bin] = work->weights[IMAGINARY + bin] =
            sqrtf(work->spectrum[bin] / (float)RESPONSE_BINS);
    }
    cma->occupancy =
        (float)RESPONSE_BINS / cma_dot(cma->group, work->spectrum, work->spectrum, RESPONSE_BINS);
}

GROUP_INLINE struct cma_result cma_evaluate(struct cma *cma, const struct cma_solution *solution)
{
    cma_convolve(cma->signals, solution->taps, cma->signals.output);
    return cma_result_of(cma, cma_step_output(cma->signals, 0));
}

// E[conj(x) y]: the plain gain that comes nearest to the taps on this span. S is too smooth to
// give it for a signal with spectral lines.
GROUP_INLINE complex_float cma_plain_gain(struct cma *cma, const float *taps)
{
    return cma_complex_dot(cma->group, taps, cma->work->plain_gains);
}

// The power of the input's noise, if the cost that the taps leave is all due to that. Half of weak
// noise is in the envelope. The cubic fits how its effect on the gradient falls as the signal sinks
// into it, by Rice's distribution.
GROUP_INLINE float cma_noise_power(struct cma *cma, const float *response, struct cma_result result)
{
    float *gains = cma->work->by_bin;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS)
        gains[bin] = power_gain_at(response, bin);
    const float gain = cma_dot(cma->group, gains, cma->design->noise_spectrum, RESPONSE_BINS) /
                       (float)RESPONSE_BINS;
    const float share = smaller(result.cost / CMA_COST_OF_NOISE, 0.9f);
    return 2 * result.cost * result.power * (1 - share * squared(share)) / (gain + CMA_RIDGE);
}

// N. A filter in the radio may have removed the noise at the edges.
GROUP_INLINE float cma_noise_at(const struct cma *cma, float noise_power, int bin)
{
    return smaller(noise_power * cma->design->noise_spectrum[bin], cma->work->spectrum[bin]);
}

// Works out X'e + r. The part of r that only changes the gain is a multiple of X'y, so that is
// taken off through the modulus error.
GROUP_INLINE void cma_find_gradient(struct cma *cma, struct cma_solution *solution,
                                    struct cma_result result)
{
    struct cma_workspace *work = cma->work;
    const float *response = solution->response;
    cma_transform(cma, solution->taps, solution->response);
    const complex_float plain = cma_plain_gain(cma, solution->taps);
    const complex_float bypass = plain * sqrtf(result.power / (power_of(plain) + FLT_MIN));
    const float noise_power = cma_noise_power(cma, response, result);
    const float noise_share = (1 - CMA_NOISE_TERM_RELIEF * cma->occupancy) / 2;
    const float leakage = CMA_LEAKAGE * result.cost;
    float *term = work->by_bin;
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const float pull = noise_share * cma_noise_at(cma, noise_power, bin) + leakage;
        term[bin] = (pull * crealf(bypass) - leakage * response[bin]) / (float)RESPONSE_BINS;
        term[IMAGINARY + bin] =
            (pull * cimagf(bypass) - leakage * response[IMAGINARY + bin]) / (float)RESPONSE_BINS;
    }
    cma_transform_back(cma, term, work->gradient);
    const float gain_change = cma_dot(cma->group, term, response, PARTS) / result.power;
    cma_correlate_error(cma->signals, gain_change, work->by_tap);
    FOR_SHARE (cma->group, part, PARTS)
        work->gradient[part] += part % IMAGINARY < TAPS ? work->by_tap[part] : 0;
}

// Solves for the step d. Dividing by the spectrum would do that if there were as many taps as bins,
// so for random data it is the solver's guess, and an iteration or two are then enough. Repeating
// data starts from zero, since the solver is then slow to move the taps where there is no signal.
GROUP_INLINE void cma_solve(struct cma *cma)
{
    struct cma_workspace *work = cma->work;
    const bool can_guess = cma_is_on_a_quarter(cma) || cma->occupancy > LEAST_RANDOM_OCCUPANCY;
    float(*scratch)[PARTS] = work->solver_scratch;
    struct cgls run = {{cma, PARTS, PARTS}, CMA_RIDGE,  scratch[0], scratch[1],
                       scratch[2],          scratch[3], 0,          0};
    // The right side is the b for which A'b is the gradient.
    cma_transform(cma, work->gradient, run.residual);
    FOR_SHARE (cma->group, part, PARTS) {
        const float bins = (float)RESPONSE_BINS;
        const float spectrum = bins * squared(work->weights[part]);
        work->by_bin[part] =
            can_guess ? run.residual[part] / (bins * (spectrum + CMA_RIDGE_OF_GUESS)) : 0;
        run.residual[part] /= bins * work->weights[part];
    }
    cma_transform_back(cma, work->by_bin, work->step);
    cma_transform(cma, work->step, run.image);
    FOR_SHARE (cma->group, part, PARTS)
        run.residual[part] -= run.image[part] * work->weights[part];
    cgls_update_gradient(cma->group, &run, work->step);
    const float goal_energy =
        squared(CMA_SOLVER_TOLERANCE(can_guess)) * cgls_energy(cma->group, work->gradient, PARTS);
    cgls_iterate(cma->group, &run, work->step, goal_energy, CMA_MOST_SOLVER_ITERATIONS);
}

struct cma_step {
    float mu;       // 0 if there is no step
    float progress; // roughly what it takes off J E[|y|^2]
};

// Goes on from cma_find_gradient. Finds the step d and the change of the output X d. S is too
// smooth for a signal with spectral lines, so the step's length comes from the span: d'(X'e + r) /
// |X d|^2.
GROUP_INLINE struct cma_step cma_find_step(struct cma *cma)
{
    struct cma_workspace *work = cma->work;
    cma_solve(cma);
    const float slope = cma_dot(cma->group, work->step, work->gradient, PARTS);
    const float curvature = cma_convolve(cma->signals, work->step, cma->signals.change);
    const float mu = curvature >= FLT_MIN ? CMA_OVERRELAXATION * slope / curvature : 0;
    const struct cma_step found = {mu, mu * slope};
    return found;
}

GROUP_INLINE void cma_scale(struct cma *cma, float *parts, complex_float factor)
{
    FOR_SHARE (cma->group, i, IMAGINARY) {
        const float re = parts[i];
        const float im = parts[IMAGINARY + i];
        parts[i] = re * crealf(factor) - im * cimagf(factor);
        parts[IMAGINARY + i] = re * cimagf(factor) + im * crealf(factor);
    }
}

// Gives the output the input's power and phase, and works out the response. The cost depends on
// neither, and interpolating between taps of opposite phase would pass through silence.
GROUP_INLINE void cma_finish(struct cma *cma, struct cma_solution *solution, float power)
{
    thread_group_wait(cma->group);
    const complex_float plain = cma_plain_gain(cma, solution->taps);
    const float size = sqrtf(power_of(plain) * power);
    cma_scale(cma, solution->taps, conjf(plain) * (size >= FLT_MIN ? 1 / size : 0));
    cma_transform(cma, solution->taps, solution->response);
    thread_group_wait(cma->group);
}

// Goes on from cma_evaluate's result. The taps are then still to be finished.
GROUP_INLINE struct cma_result cma_iterate(struct cma *cma, struct cma_solution *solution,
                                           struct cma_result result, int most_iterations)
{
    for (int iteration = 0; iteration < most_iterations; iteration++) {
        cma->iterations++;
        cma_find_gradient(cma, solution, result);
        const struct cma_step step = cma_find_step(cma);
        if (step.mu == 0)
            break;
        FOR_SHARE (cma->group, part, PARTS)
            solution->taps[part] += step.mu * cma->work->step[part];
        result = cma_result_of(cma, cma_step_output(cma->signals, step.mu));
        if (step.progress < cma->least_progress * result.cost * result.power)
            break;
    }
    return result;
}

// Goes on from cma_iterate, on a quarter. More slide would add t X (2 pi j m w) to the output, with
// t the time from the quarter's middle and m a tap's place from the main one. This gives the sums
// for a Gauss-Newton step along that.
GROUP_INLINE struct slide_sums cma_measure_slide(struct cma *cma, const float *taps,
                                                 struct cma_result result)
{
    float *turned = cma->work->by_tap;
    const float noise = CMA_NOISE_OF_A_TAP * result.cost * result.power + FLT_MIN;
    FOR_SHARE (cma->group, tap, PADDED_TAPS) {
        const float power = power_gain_at(taps, tap);
        const float factor = 2 * PI_F * (float)(tap - MAIN_TAP) * power / (power + noise);
        turned[tap] = -factor * taps[IMAGINARY + tap];
        turned[IMAGINARY + tap] = factor * taps[tap];
    }
    cma_convolve(cma->signals, turned, cma->signals.change);
    const struct slide_sums sums = cma_regress_on_time(cma->signals);
    const float gain = 1 / (result.power + FLT_MIN);
    const struct slide_sums at_unit_power = {sums.slope * gain, sums.curvature * gain};
    return at_unit_power;
}

// The first guesses fill each notch of the spectrum up to its lower rim. From a bypass, a notch in
// mid-band leads CMA to keep one half of the signal and drop the other. This finds the cepstrum of
// that gain: the inverse transform of its logarithm.
GROUP_INLINE void cma_prepare_guesses(struct cma *cma)
{
    const float *spectrum = cma->work->spectrum;
    float *logarithm = cma->work->by_bin;
    const int edge_bin = cma->middle_bin + RESPONSE_BINS / 2;
    FOR_SHARE (cma->group, place, RESPONSE_BINS) {
        float below = 0;
        float above = 0;
        for (int other = 0; other < RESPONSE_BINS; other++) {
            const float power = spectrum[(edge_bin + other) % RESPONSE_BINS];
            below = other <= place ? larger(below, power) : below;
            above = other >= place ? larger(above, power) : above;
        }
        const int bin = (edge_bin + place) % RESPONSE_BINS;
        const float depth = smaller(below, above) / spectrum[bin];
        logarithm[bin] = CMA_NOTCH_EXPONENT * logf(depth) / (float)RESPONSE_BINS;
        logarithm[IMAGINARY + bin] = 0;
    }
    cma_transform_back(cma, logarithm, cma->work->cepstrum);
}

// The inverse of two rays has minimum phase if the late one is the weaker, and maximum phase if
// not. Either follows from the gain, by folding its cepstrum on to one side of the main tap. `side`
// is -1 or 1, or 0 for a bypass.
GROUP_INLINE void cma_guess(struct cma *cma, struct cma_solution *solution, int side)
{
    FOR_SHARE (cma->group, part, PARTS) {
        const int away = (part % IMAGINARY - MAIN_TAP) * side;
        solution->taps[part] =
            side == 0 ? (float)(part == MAIN_TAP)
                      : cma->work->cepstrum[part] * (float)(1 + (away > 0) - (away < 0));
    }
    if (side == 0)
        return;
    float *response = solution->response;
    cma_transform(cma, solution->taps, response);
    thread_group_wait(cma->group);
    FOR_SHARE (cma->group, bin, RESPONSE_BINS) {
        const float gain = expf(response[bin]) / (float)RESPONSE_BINS;
        const float radians = response[IMAGINARY + bin];
        response[bin] = gain * cosf(radians);
        response[IMAGINARY + bin] = gain * sinf(radians);
    }
    cma_transform_back(cma, response, solution->taps);
}
