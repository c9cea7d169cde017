// The trellis detector: noncoherent sequence detection by the Viterbi algorithm, with per-survivor
// processing (PSP; Raheli, Polydoros and Tzou, 1995) in place of a carrier loop.
//
// A state is four consecutive bits, the newest lowest. Its lowest three are the pattern of the bit
// being added. The carrier's phase is no part of the state, so any modulation index works. Instead
// each survivor carries its own phase reference R, the fading sum of its past correlations. With
// c[k] the correlation of bit k with the state's pattern, as MSD computes it,
//
//     branch metric = |R[k] + c[k]| - |R[k]|
//     R[k + 1]      = (1 - 1 / m) (R[k] + c[k]) exp(j (2 pi f + pi h a[k]))
//
// where m is the memory in bits, which detector_params_core.h fits to the phase noise.
//
// Soft bits come from a backward pass over the stored metric differences, as in the soft-output
// Viterbi algorithm: the best path metric with the bit 1, less the best with it 0.
//
// Each segment gets a pass of its own, from a cold start. That is 2.4 times the work of one
// unbroken pass, but lets segments be decided in parallel and in blocks of any length. This file
// has the arithmetic for one state, for the CPU's kernel (trellis_kernels.h) and for CUDA alike.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/pcmfm/references.h"

enum {
    TRELLIS_STATES = 16,
    TRELLIS_OLDEST_BIT = TRELLIS_STATES / 2,
    TRELLIS_OWN_BIT = 2,
    // A pass begins a whole segment early, to build up its references, and goes on past its own
    // segment until the survivors have merged.
    TRELLIS_WARM_UP_BITS = SEGMENT_BITS,
    TRELLIS_TAIL_BITS = 12,
    TRELLIS_KEPT_STEPS = SEGMENT_BITS + TRELLIS_TAIL_BITS,
};

// All zeros is the start of a pass.
struct survivor {
    struct complex_lanes reference; // R for the next bit
    lanes base;                     // the path metric, less |R|
};

// What takes a reference across one bit.
struct psp_update {
    lanes forgetting;            // 1 - 1 / m
    struct complex_lanes factor; // that, times the phase advance
};

struct trellis_step {
    struct survivor survivor;
    lanes metric;     // of the survivor's path
    lanes difference; // the metric of the path whose dropped bit was 0, less that where it was 1
};

// The state before `state`, if the bit that has been dropped since was `oldest`.
KERNEL_INLINE int trellis_state_before(int state, int oldest)
{
    return state >> 1 | (oldest ? TRELLIS_OLDEST_BIT : 0);
}

KERNEL_INLINE int trellis_state_after(int state, int newest)
{
    return (state << 1 | newest) & (TRELLIS_STATES - 1);
}

KERNEL_INLINE struct psp_update trellis_psp_update(lanes memory_bits, struct complex_lanes advance)
{
    const lanes forgetting = 1.0f - 1.0f / memory_bits;
    const struct psp_update update = {
        forgetting, complex_lanes_of(forgetting * advance.re, forgetting * advance.im)};
    return update;
}

// Add-compare-select: extends the two paths that meet at a state, and keeps the better.
KERNEL_INLINE struct trellis_step trellis_extend(struct survivor zero, struct survivor one,
                                                 struct complex_lanes correlation,
                                                 struct psp_update update)
{
    const struct complex_lanes zero_sum = lanes_add(zero.reference, correlation);
    const struct complex_lanes one_sum = lanes_add(one.reference, correlation);
    const lanes zero_size = lanes_sqrt(lanes_power(zero_sum));
    const lanes one_size = lanes_sqrt(lanes_power(one_sum));
    const lanes zero_metric = zero.base + zero_size;
    const lanes one_metric = one.base + one_size;

    struct trellis_step step;
    step.difference = zero_metric - one_metric;
    step.metric = lanes_max(zero_metric, one_metric);
    step.survivor.base =
        step.metric - update.forgetting * lanes_if_negative(step.difference, one_size, zero_size);
    step.survivor.reference = lanes_multiply(
        complex_lanes_of(lanes_if_negative(step.difference, one_sum.re, zero_sum.re),
                         lanes_if_negative(step.difference, one_sum.im, zero_sum.im)),
        update.factor);
    return step;
}

// For the backward pass. Given the final metric of the best path through a state, returns that of
// the best path that entered it with `oldest`. A path that lost there is assumed to go on as the
// winner did.
KERNEL_INLINE lanes trellis_metric_from(int oldest, lanes metric_through, lanes difference)
{
    return metric_through - lanes_max(oldest ? difference : -difference, lanes_of(0));
}
