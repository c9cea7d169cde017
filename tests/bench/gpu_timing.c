#include "tests/bench/gpu_timing.h"

#include <stdlib.h>

#include "gpu/bench/gpu_bench.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

// As cell_samples, but with a row for each of the signal's samples a bit.
static float *in_cells(const struct known_signal *signal)
{
    const size_t rate = (size_t)signal->samples_per_bit;
    const size_t bits = (signal->cells + DETECTOR_CONTEXT_CELLS) * CELL_BITS;
    float *cells = must_allocate(bits * rate, sizeof *signal->samples);
    for (size_t bit = 0; bit < bits; bit++) {
        float *column = &cells[bit / CELL_BITS * 2 * rate * CELL_BITS + bit % CELL_BITS];
        for (size_t i = 0; i < rate; i++) {
            column[i * CELL_BITS] = crealf(signal->samples[bit * rate + i]);
            column[(rate + i) * CELL_BITS] = cimagf(signal->samples[bit * rate + i]);
        }
    }
    return cells;
}

bool time_our_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                     struct error *error)
{
    *timing = timing_make(signal->cells * CELL_BITS);
    const size_t with_context = signal->cells + DETECTOR_CONTEXT_CELLS;
    const struct detector_slot block = {(struct cell_samples *)in_cells(signal),
                                        must_allocate(with_context, sizeof *block.plans),
                                        timing->margins};
    struct cell_plan plan = timed_plan(0);
    plan.window_bits = window_bits;
    for (size_t cell = 0; cell < with_context; cell++)
        block.plans[cell] = plan;

    double seconds;
    const bool ok = gpu_time_kernel(PREMOD_BESSEL6, block, signal->cells, &seconds, error);
    timing->bits_per_s = (double)timing->bits / seconds;
    free(block.samples);
    free(block.plans);
    return ok && check_error_rate(signal, window_bits, timing, error);
}

bool time_papers_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                        struct error *error)
{
    *timing = timing_make(signal->cells * CELL_BITS);
    float complex *references = direct_msd_references(
        PREMOD_BESSEL6, window_bits, timed_plan(0).tuning, signal->samples_per_bit);
    float *samples = in_cells(signal);
    const struct baseline_block block = {window_bits, signal->samples_per_bit,
                                         (const float *)references, samples, timing->margins};
    double seconds;
    const bool ok = gpu_time_baseline(block, signal->cells, &seconds, error);
    timing->bits_per_s = (double)timing->bits / seconds;
    free(samples);
    free(references);
    return ok && check_error_rate(signal, window_bits, timing, error);
}
