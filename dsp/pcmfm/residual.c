#include "dsp/pcmfm/residual.h"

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

static bool decide_alike(const struct decided_cell *one, const struct decided_cell *other)
{
    int differences = 0;
    for (int k = 0; k < CELL_BITS; k++)
        differences += (one->margins[k] > 0) != (other->margins[k] > 0);
    return differences == 0;
}

struct stripped {
    struct decided_cell decided;
    struct residual residual;
    struct bit_steps steps;
};

static void try_short_window(const struct kernels *kernels, const struct references *references,
                             struct stripped *best)
{
    struct stripped rival;
    rival.decided = best->decided;
    kernels->detect(rival.decided.correlations, references, RESIDUAL_SHORT_WINDOW_BITS,
                    rival.decided.margins);
    if (decide_alike(&rival.decided, &best->decided))
        return;
    rival.residual = best->residual;
    kernels->residual(&rival.decided, &rival.residual, &rival.steps);
    if (residual_fits_better(&rival.residual, &best->residual))
        *best = rival;
}

struct residual residual_measure(struct signal_model *model, const struct timed_cells *cells,
                                 int64_t index, struct cell_steps *kept)
{
    const struct kernels *kernels = model->kernels;
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    struct references references;
    kernels->tune(&model->waveform, cell->tuning, &references);
    kernels->correlate(&cell->samples, &references, &model->scratch, STRIP_MIDDLE);

    struct stripped best;
    best.decided = (struct decided_cell){.correlations = &model->scratch,
                                         .tuning = cell->tuning,
                                         .gain = 1 / (SAMPLES_PER_BIT * sqrtf(cell->power))};
    best.residual = (struct residual){.ripple = kernels->ripple(&cell->samples, cell->power)};
    kernels->detect(&model->scratch, &references, RESIDUAL_LONGEST_WINDOW_BITS,
                    best.decided.margins);
    kernels->residual(&best.decided, &best.residual, &best.steps);
    if (residual_tries_short_window(best.residual.ripple))
        try_short_window(kernels, &references, &best);

    if (kept) {
        keep_steps(cells, index, best.decided.margins, &best.steps, kept);
        return best.residual;
    }
    best.residual.bends = crealf(kernels->bends(
        (const float *)cell->samples.re, (const float *)cell->samples.im, CELL_BITS, cell->power));
    uint32_t bits = 0;
    for (int k = 0; k < CELL_BITS; k++)
        bits |= (uint32_t)(best.decided.margins[k] > 0) << k;
    best.residual.bits = bits;
    return best.residual;
}
