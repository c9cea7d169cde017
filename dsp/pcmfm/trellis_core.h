// The arithmetic of the trellis detector for one state, for the CPU kernels and the CUDA kernel
// alike.
//
// A state is four consecutive bits, the newest lowest; its lowest three are the pattern of the bit
// being added. The carrier's phase is no part of it. Instead, the survivor at each state carries a
// reference: the sum of its own correlations so far, fading by a factor for each bit. A branch
// gains what it adds to that sum's magnitude.
//
// Each segment gets a run of its own, from cold, so segments can be decided side by side and in any
// blocks. A pass backwards over the run's choices then gives the margins.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/pcmfm/references.h"

enum {
    TRELLIS_STATES = 16,
    TRELLIS_OLDEST_BIT = TRELLIS_STATES / 2,
    TRELLIS_OWN_BIT = 2,
    // A run begins a whole segment early, to build its references, and goes on until the survivors
    // agree about its own segment.
    TRELLIS_LEAD_BITS = SEGMENT_BITS,
    TRELLIS_TRAIL_BITS = 12,
    TRELLIS_KEPT_STEPS = SEGMENT_BITS + TRELLIS_TRAIL_BITS,
};

// All zeros is the start of a run.
struct survivor {
    struct complex_lanes reference; // already faded, and turned to the start of the next bit
    lanes base;                     // the path's gains, less the magnitude of that
};

// How a reference is carried across one bit.
struct carry {
    lanes fade;
    struct complex_lanes faded_turn;
};

struct trellis_step {
    struct survivor survivor;
    lanes gains;
    lanes lead; // of the path whose dropped bit was 0 over the one where it was 1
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

// A memory of m bits is a fade of 1 - 1 / m.
KERNEL_INLINE struct carry trellis_carry(lanes memory_bits, struct complex_lanes turn)
{
    const lanes fade = 1.0f - 1.0f / memory_bits;
    const struct carry carry = {fade, complex_lanes_of(fade * turn.re, fade * turn.im)};
    return carry;
}

// Adds a bit to the two paths that meet at a state, and keeps the better.
KERNEL_INLINE struct trellis_step trellis_extend(struct survivor zero, struct survivor one,
                                                 struct complex_lanes correlation,
                                                 struct carry carry)
{
    const struct complex_lanes zero_sum = lanes_add(zero.reference, correlation);
    const struct complex_lanes one_sum = lanes_add(one.reference, correlation);
    const lanes zero_size = lanes_sqrt(lanes_power(zero_sum));
    const lanes one_size = lanes_sqrt(lanes_power(one_sum));
    const lanes zero_gains = zero.base + zero_size;
    const lanes one_gains = one.base + one_size;

    struct trellis_step step;
    step.lead = zero_gains - one_gains;
    step.gains = lanes_max(zero_gains, one_gains);
    step.survivor.base =
        step.gains - carry.fade * lanes_if_negative(step.lead, one_size, zero_size);
    step.survivor.reference =
        lanes_multiply(complex_lanes_of(lanes_if_negative(step.lead, one_sum.re, zero_sum.re),
                                        lanes_if_negative(step.lead, one_sum.im, zero_sum.im)),
                       carry.faded_turn);
    return step;
}

// Backwards: given the final gains of the best path through a state, those of the best one that
// came to it with `oldest`. Had that one lost there, it is taken to have gone on as the winner did.
KERNEL_INLINE lanes trellis_gains_from(int oldest, lanes gains_through, lanes lead)
{
    return gains_through - lanes_max(oldest ? lead : -lead, lanes_of(0));
}
