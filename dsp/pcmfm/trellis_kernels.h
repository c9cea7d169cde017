// The trellis detector in SIMD, with a segment in each lane. trellis_core.h explains the method.
#pragma once

#include "dsp/pcmfm/kernels.h"
#include "dsp/pcmfm/trellis_core.h"

// Takes every state across one bit. `column` is that bit's first correlation for the first lane.
// The survivors are not `restrict`: they swap between calls, which gcc overlooks once it inlines.
VECTOR_STEP void extend_survivors(const struct survivor *before, const float *restrict column,
                                  const struct psp_update *restrict updates, struct survivor *after,
                                  lanes *restrict differences, lanes *restrict metrics)
{
    UNROLLED
    for (int state = 0; state < TRELLIS_STATES; state++) {
        const struct trellis_step step = trellis_extend(
            before[trellis_state_before(state, 0)], before[trellis_state_before(state, 1)],
            msd_load(column, TRELLIS_BATCH_COLUMNS, state % PATTERNS),
            updates[(state & TRELLIS_OWN_BIT) != 0]);
        after[state] = step.survivor;
        differences[state] = step.difference;
        metrics[state] = step.metric;
    }
}

KERNEL_INLINE struct psp_update update_across(const struct trellis_batch *batch, int first_segment,
                                              int bit)
{
    return trellis_psp_update(lanes_load(&batch->memory_bits[first_segment]),
                              complex_lanes_of(lanes_load(&batch->advance_re[bit][first_segment]),
                                               lanes_load(&batch->advance_im[bit][first_segment])));
}

// Stores the metric differences from the start of each lane's own segment on, and the final
// metrics.
KERNEL_INLINE void pass_forwards(const struct trellis_batch *batch, int first_segment,
                                 lanes differences[TRELLIS_KEPT_STEPS][TRELLIS_STATES],
                                 lanes *metrics)
{
    struct survivor survivors[2][TRELLIS_STATES] = {0};
    for (int segment = first_segment, step = -TRELLIS_WARM_UP_BITS; step < TRELLIS_KEPT_STEPS;
         segment++) {
        const struct psp_update updates[2] = {update_across(batch, segment, 0),
                                              update_across(batch, segment, 1)};
        for (int bit = 0; bit < SEGMENT_BITS && step < TRELLIS_KEPT_STEPS; bit++, step++)
            extend_survivors(survivors[bit % 2], (const float *)batch->correlations[bit] + segment,
                             updates, survivors[(bit + 1) % 2], differences[step < 0 ? 0 : step],
                             metrics);
    }
}

// Returns the soft value of the step's own bit, and takes `metrics` back to the step before.
KERNEL_INLINE lanes step_backwards(const lanes *differences, lanes *metrics)
{
    lanes best[2] = {metrics[0], metrics[TRELLIS_OWN_BIT]};
    lanes earlier[TRELLIS_STATES];
    UNROLLED
    for (int state = 0; state < TRELLIS_STATES; state++) {
        const int own = (state & TRELLIS_OWN_BIT) != 0;
        const int oldest = state & TRELLIS_OLDEST_BIT;
        const int zero = trellis_state_after(state, 0);
        const int one = trellis_state_after(state, 1);
        best[own] = lanes_max(best[own], metrics[state]);
        earlier[state] = lanes_max(trellis_metric_from(oldest, metrics[zero], differences[zero]),
                                   trellis_metric_from(oldest, metrics[one], differences[one]));
    }
    memcpy(metrics, earlier, sizeof earlier);
    return best[1] - best[0];
}

static void trellis(const struct trellis_batch *batch, int segments, float *soft)
{
    for (int first = 0; first < segments; first += LANES) {
        lanes differences[TRELLIS_KEPT_STEPS][TRELLIS_STATES];
        lanes metrics[TRELLIS_STATES];
        pass_forwards(batch, first, differences, metrics);

        float by_bit[TRELLIS_KEPT_STEPS][LANES];
        for (int bit = TRELLIS_KEPT_STEPS - 1; bit >= 0; bit--)
            lanes_store(by_bit[bit], step_backwards(differences[bit], metrics));
        for (int lane = 0; lane < LANES && first + lane < segments; lane++)
            for (int bit = 0; bit < SEGMENT_BITS; bit++)
                soft[(first + lane) * SEGMENT_BITS + bit] = by_bit[bit][lane];
    }
}
