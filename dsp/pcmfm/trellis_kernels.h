// The trellis detector, with a segment's run in each lane.
#pragma once

#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/msd_core.h"
#include "dsp/pcmfm/trellis_core.h"

// Takes every state across one bit. `column` is that bit's first correlation for the first lane.
// The survivors are not `restrict`: they swap between calls, which gcc overlooks once it inlines.
VECTOR_STEP void extend_survivors(const struct survivor *before, const float *restrict column,
                                  const struct carry *restrict carries, struct survivor *after,
                                  lanes *restrict leads, lanes *restrict gains)
{
    UNROLLED
    for (int state = 0; state < TRELLIS_STATES; state++) {
        const struct trellis_step step = trellis_extend(
            before[trellis_state_before(state, 0)], before[trellis_state_before(state, 1)],
            msd_load(column, TRELLIS_BATCH_COLUMNS, state % PATTERNS),
            carries[(state & TRELLIS_OWN_BIT) != 0]);
        after[state] = step.survivor;
        leads[state] = step.lead;
        gains[state] = step.gains;
    }
}

KERNEL_INLINE struct carry carry_across(const struct trellis_batch *batch, int first_segment,
                                        int bit)
{
    return trellis_carry(lanes_load(&batch->memory_bits[first_segment]),
                         complex_lanes_of(lanes_load(&batch->turn_re[bit][first_segment]),
                                          lanes_load(&batch->turn_im[bit][first_segment])));
}

// Leaves the leads from the start of the lanes' own segments on, and the gains at the run's end.
KERNEL_INLINE void run_forwards(const struct trellis_batch *batch, int first_segment,
                                lanes leads[TRELLIS_KEPT_STEPS][TRELLIS_STATES], lanes *gains)
{
    struct survivor survivors[2][TRELLIS_STATES] = {0};
    for (int segment = first_segment, step = -TRELLIS_LEAD_BITS; step < TRELLIS_KEPT_STEPS;
         segment++) {
        const struct carry carries[2] = {carry_across(batch, segment, 0),
                                         carry_across(batch, segment, 1)};
        for (int bit = 0; bit < SEGMENT_BITS && step < TRELLIS_KEPT_STEPS; bit++, step++)
            extend_survivors(survivors[bit % 2], (const float *)batch->correlations[bit] + segment,
                             carries, survivors[(bit + 1) % 2], leads[step < 0 ? 0 : step], gains);
    }
}

// Returns the margin of the step's own bit, and takes `gains` back to the step before.
KERNEL_INLINE lanes step_backwards(const lanes *leads, lanes *gains)
{
    lanes best[2] = {gains[0], gains[TRELLIS_OWN_BIT]};
    lanes earlier[TRELLIS_STATES];
    UNROLLED
    for (int state = 0; state < TRELLIS_STATES; state++) {
        const int own = (state & TRELLIS_OWN_BIT) != 0;
        const int oldest = state & TRELLIS_OLDEST_BIT;
        const int zero = trellis_state_after(state, 0);
        const int one = trellis_state_after(state, 1);
        best[own] = lanes_max(best[own], gains[state]);
        earlier[state] = lanes_max(trellis_gains_from(oldest, gains[zero], leads[zero]),
                                   trellis_gains_from(oldest, gains[one], leads[one]));
    }
    memcpy(gains, earlier, sizeof earlier);
    return best[1] - best[0];
}

static void trellis(const struct trellis_batch *batch, int segments, float *soft)
{
    for (int first = 0; first < segments; first += LANES) {
        lanes leads[TRELLIS_KEPT_STEPS][TRELLIS_STATES];
        lanes gains[TRELLIS_STATES];
        run_forwards(batch, first, leads, gains);

        float by_bit[TRELLIS_KEPT_STEPS][LANES];
        for (int bit = TRELLIS_KEPT_STEPS - 1; bit >= 0; bit--)
            lanes_store(by_bit[bit], step_backwards(leads[bit], gains));
        for (int lane = 0; lane < LANES && first + lane < segments; lane++)
            for (int bit = 0; bit < SEGMENT_BITS; bit++)
                soft[(first + lane) * SEGMENT_BITS + bit] = by_bit[bit][lane];
    }
}
