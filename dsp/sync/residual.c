#include "dsp/sync/residual.h"

#include "dsp/numbers.h"

enum {
    LONGEST_WINDOW_BITS = 5, // bears the coarse search's error, which 7 would not
    // The cell's end bits serve only as neighbours.
    FIRST_BIT = 1,
    END_BIT = CELL_BITS - 1,
};

static void strip_modulation(const struct correlation_strip *strip,
                             const struct references *references, const int bits[CELL_BITS],
                             float gain, float complex z[CELL_BITS])
{
    float complex undo = gain;
    for (int k = FIRST_BIT; k < END_BIT; k++) {
        const int pattern = 4 * bits[k - 1] + 2 * bits[k] + bits[k + 1];
        const int turn = TURN_PHASORS + bits[k];
        z[k] = undo * complex_of(strip->re[pattern][STRIP_MIDDLE + k],
                                 strip->im[pattern][STRIP_MIDDLE + k]);
        undo *= complex_of(references->re[turn], -references->im[turn]);
    }
}

struct residual residual_measure(struct signal_model *model, const struct timed_cell *cell,
                                 int window_bits)
{
    struct correlation_strip *scratch = &model->scratch;
    struct references references;
    float margins[CELL_BITS];
    model->kernels->tune(&model->waveform, cell->tuning, &references);
    model->kernels->correlate(&cell->samples, &references, scratch, STRIP_MIDDLE);
    model->kernels->detect(scratch, &references,
                           window_bits < LONGEST_WINDOW_BITS ? window_bits : LONGEST_WINDOW_BITS,
                           margins);

    int bits[CELL_BITS];
    float complex z[CELL_BITS];
    for (int k = 0; k < CELL_BITS; k++)
        bits[k] = margins[k] > 0;
    strip_modulation(scratch, &references, bits, 1 / (SAMPLES_PER_BIT * sqrtf(cell->power)), z);

    struct residual residual = {.ripple = model->kernels->ripple(&cell->samples, cell->power),
                                .bends = crealf(model->kernels->bends(
                                    (const float *)cell->samples.re,
                                    (const float *)cell->samples.im, CELL_BITS, cell->power))};
    const float per_step = 1.0f / RESIDUAL_STEPS;
    for (int k = FIRST_BIT + 2; k < END_BIT; k++)
        residual.steps[bits[k - 2] + 2 * bits[k - 1] + bits[k]] +=
            per_step * z[k] * conjf(z[k - 2]);
    for (int k = FIRST_BIT + 1; k < END_BIT; k++) {
        residual.step_into[k] = z[k] * conjf(z[k - 1]);
        residual.turn_into[k] = (int8_t)(bits[k - 1] + bits[k] - 1);
    }
    const float per_bit = 1.0f / (END_BIT - FIRST_BIT - 4);
    for (int k = FIRST_BIT + 4; k < END_BIT; k++) {
        residual.after_one_bit += per_bit * residual.step_into[k];
        residual.after_four_bits += per_bit * z[k] * conjf(z[k - 4]);
        residual.power += per_bit * (power_of(z[k]) + power_of(z[k - 1])) / 2;
    }
    const float per_long_step = 1.0f / (END_BIT - FIRST_BIT - 12);
    for (int k = FIRST_BIT + 12; k < END_BIT; k++)
        residual.after_twelve_bits += per_long_step * z[k] * conjf(z[k - 12]);
    return residual;
}
