#include "dsp/sync/residual.h"

static void strip_modulation(const struct correlation_strip *strip,
                             const struct references *references, const int bits[CELL_BITS],
                             float gain, float complex z[CELL_BITS])
{
    float complex undo = gain;
    for (int k = RESIDUAL_FIRST_BIT; k < RESIDUAL_END_BIT; k++) {
        const int pattern = 4 * bits[k - 1] + 2 * bits[k] + bits[k + 1];
        const int turn = TURN_PHASORS + bits[k];
        z[k] = undo * complex_of(strip->re[pattern][STRIP_MIDDLE + k],
                                 strip->im[pattern][STRIP_MIDDLE + k]);
        undo *= complex_of(references->re[turn], -references->im[turn]);
    }
}

static void sum_lags(const float complex z[CELL_BITS], const int bits[CELL_BITS],
                     struct residual *residual)
{
    const float per_step = 1.0f / RESIDUAL_STEPS;
    for (int k = RESIDUAL_FIRST_BIT + 2; k < RESIDUAL_END_BIT; k++)
        residual->steps[bits[k - 2] + 2 * bits[k - 1] + bits[k]] +=
            per_step * z[k] * conjf(z[k - 2]);
    const float per_bit = 1.0f / (RESIDUAL_BITS - 4);
    for (int k = RESIDUAL_FIRST_BIT + 4; k < RESIDUAL_END_BIT; k++) {
        residual->after_one_bit += per_bit * z[k] * conjf(z[k - 1]);
        residual->after_four_bits += per_bit * z[k] * conjf(z[k - 4]);
        residual->power += per_bit * (power_of(z[k]) + power_of(z[k - 1])) / 2;
    }
    const float per_long_step = 1.0f / (RESIDUAL_BITS - 12);
    for (int k = RESIDUAL_FIRST_BIT + 12; k < RESIDUAL_END_BIT; k++)
        residual->after_twelve_bits += per_long_step * crealf(z[k] * conjf(z[k - 12]));
}

struct residual residual_measure(struct signal_model *model, const struct timed_cells *cells,
                                 int64_t index, struct cell_steps *steps)
{
    const struct kernels *kernels = model->kernels;
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    struct residual residual = {
        .ripple = kernels->ripple(&cell->samples, cell->power),
        .bends = crealf(kernels->bends((const float *)cell->samples.re,
                                       (const float *)cell->samples.im, CELL_BITS, cell->power))};
    struct references references;
    float margins[CELL_BITS];
    kernels->tune(&model->waveform, cell->tuning, &references);
    kernels->correlate(&cell->samples, &references, &model->scratch, STRIP_MIDDLE);
    kernels->detect(&model->scratch, &references, residual_window_bits(residual.ripple), margins);

    int bits[CELL_BITS];
    float complex z[CELL_BITS];
    for (int k = 0; k < CELL_BITS; k++)
        bits[k] = margins[k] > 0;
    strip_modulation(&model->scratch, &references, bits, 1 / (SAMPLES_PER_BIT * sqrtf(cell->power)),
                     z);
    sum_lags(z, bits, &residual);

    const float trust = timed_cells_trust(cells, index);
    *steps = (struct cell_steps){.tuning = {timed_cell_carrier(cell), cell->tuning.mod_index}};
    for (int k = RESIDUAL_FIRST_BIT + 1; k < RESIDUAL_END_BIT; k++) {
        steps->steps[k] = trust * z[k] * conjf(z[k - 1]);
        steps->turns[k] = (int8_t)(bits[k - 1] + bits[k] - 1);
    }
    return residual;
}
