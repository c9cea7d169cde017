#include "dsp/sync/retimer.h"

#include "dsp/numbers.h"

// At most; noise has 1, give or take 0.17.
#define RIPPLE_OF_A_SIGNAL 0.55f

static void take_tick(struct retimer *retimer, const struct clock_ticks *ticks)
{
    const struct clock_line line = RING_AT(retimer->lines, retimer->ticks_taken);
    // A line is known only to within whole bits: take the one nearest to where its rate leads.
    const double rate = line.lead_bits_per_tick;
    const double surprise = (double)line.lead_bits - (double)retimer->line.lead_bits - rate;
    retimer->bits_in_hand += TICK_BITS + rate + (surprise - rint(surprise));
    retimer->line = line;

    const struct tick *tick = &RING_AT(ticks->ring, retimer->ticks_taken++);
    if (tick->worth > 0) {
        const float angle = 2 * PI_F * line.lead_bits;
        retimer->line_sum += crealf(tick->line) * cosf(angle) + cimagf(tick->line) * sinf(angle);
        retimer->line_variance += TICK_NOISE_VARIANCE * tick->worth;
    }
}

// A cell at the edge of a burst is tuned for that, unless it is filled by a signal of its own.
static const struct nominal_cell *source_of(const struct timed_cell *cell,
                                            const struct kernels *kernels,
                                            const struct history *history, int64_t nominal)
{
    const struct nominal_cell *own = &RING_AT(history->cells, nominal);
    const struct nominal_cell *dominant = history_dominant(history, nominal);
    return dominant == own || kernels->ripple(&cell->samples, cell->power) < RIPPLE_OF_A_SIGNAL
               ? own
               : dominant;
}

// Called with the cell's second half, which begins at its middle.
static void describe_cell(struct retimer *retimer, const struct kernels *kernels,
                          const struct history *history, int64_t middle_sample,
                          struct timed_cell *cell)
{
    cell->clock_error = retimer->line.lead_bits_per_tick / TICK_BITS;
    cell->power = kernels->mean_power(&cell->samples) + POWER_FLOOR;
    const struct nominal_cell *source =
        source_of(cell, kernels, history, middle_sample / CELL_SAMPLES);
    cell->activity = source->activity;
    cell->steering_bit_rates = source->steering_bit_rates;
    cell->tuning = source->tuning;
    cell->tuning.carrier_cycles_per_bit /= 1 + cell->clock_error;
    cell->coarse_tuning = cell->tuning;
    cell->clock_line_sum = retimer->line_sum;
    cell->clock_line_variance = retimer->line_variance;
    retimer->line_sum = retimer->line_variance = 0;
}

static void cut_half_cell(struct retimer *retimer, const struct kernels *kernels,
                          const struct history *history, struct timed_cells *cells)
{
    // Positions are reckoned from the tick's middle, where its lead holds.
    const double middle_bits = (TICK_BITS - 1) / 2.0;
    const double bit_samples =
        SAMPLES_PER_BIT / (1 + (double)retimer->line.lead_bits_per_tick / TICK_BITS);
    const double bits_from_middle = TICK_BITS - retimer->bits_in_hand - middle_bits;
    const struct ring_position from = {
        .whole = (retimer->ticks_taken - 1) * TICK_BITS * SAMPLES_PER_BIT,
        .fraction = (float)(middle_bits * SAMPLES_PER_BIT + bits_from_middle * bit_samples),
        .drift = (float)(bit_samples - SAMPLES_PER_BIT)};

    struct timed_cell *cell = &RING_AT(cells->ring, cells->count);
    kernels->interpolate(&history->samples, from, &cell->samples, retimer->bits_filled);
    retimer->bits_in_hand -= HALF_CELL_BITS;
    if (retimer->bits_filled == 0) {
        // A bit begins half a sample before its first sample.
        cell->first_sample = (double)from.whole + (double)from.fraction - 0.5;
    } else {
        describe_cell(retimer, kernels, history, from.whole + (int64_t)from.fraction, cell);
        timed_cells_complete(cells);
    }
    retimer->bits_filled = HALF_CELL_BITS - retimer->bits_filled;
}

bool retimer_step(struct retimer *retimer, const struct kernels *kernels,
                  struct clock_fitter *fitter, const struct clock_ticks *ticks,
                  const struct history *history, struct timed_cells *cells)
{
    if (retimer->bits_in_hand >= HALF_CELL_BITS / 2.0) { // the newest tick is the nearest to them
        cut_half_cell(retimer, kernels, history, cells);
        return true;
    }
    if (retimer->ticks_taken % CLOCK_HOP_TICKS == 0 &&
        !clock_fitter_run(fitter, ticks, retimer->ticks_taken, &retimer->flywheel, retimer->lines))
        return false;
    take_tick(retimer, ticks);
    return true;
}
