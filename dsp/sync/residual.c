#include "dsp/sync/residual.h"

static void keep_steps(const struct timed_cells *cells, int64_t index, const float *margins,
                       const struct bit_steps *steps, struct cell_steps *kept)
{
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    const float trust = timed_cells_trust(cells, index);
    kept->tuning = (struct tuning){timed_cell_carrier(cell), cell->tuning.mod_index};
    for (int k = 0; k < CELL_BITS; k++)
        kept->steps[k] = complex_of(trust * steps->re[k], trust * steps->im[k]);
    kept->turns[0] = 0;
    for (int k = 1; k < CELL_BITS; k++)
        kept->turns[k] = (int8_t)((margins[k - 1] > 0) + (margins[k] > 0) - 1);
}

struct residual residual_measure(struct signal_model *model, const struct timed_cells *cells,
                                 int64_t index, struct cell_steps *kept)
{
    const struct kernels *kernels = model->kernels;
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    struct references references;
    kernels->tune(&model->waveform, cell->tuning, &references);
    struct residual residual = {.ripple = kernels->ripple(&cell->samples, cell->power)};
    kernels->correlate(&cell->samples, &references, &model->scratch, STRIP_MIDDLE);
    struct decided_cell decided = {.correlations = &model->scratch,
                                   .tuning = cell->tuning,
                                   .gain = 1 / (SAMPLES_PER_BIT * sqrtf(cell->power))};
    kernels->detect(&model->scratch, &references, residual_window_bits(residual.ripple),
                    decided.margins);

    struct bit_steps steps;
    kernels->residual(&decided, &residual, &steps);
    if (kept)
        keep_steps(cells, index, decided.margins, &steps, kept);
    else
        residual.bends =
            crealf(kernels->bends((const float *)cell->samples.re, (const float *)cell->samples.im,
                                  CELL_BITS, cell->power));
    return residual;
}
