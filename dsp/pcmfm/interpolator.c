#include "dsp/pcmfm/interpolator.h"

static void take_tick(struct retimer *retimer, const struct clock_ticks *ticks,
                      struct timed_cell *cell)
{
    const struct clock_line line = RING_AT(retimer->lines, retimer->ticks_taken);
    retimer->bits_in_hand += TICK_BITS + retiming_whole_bits(retimer->line, line) +
                             ((double)line.lead_bits - (double)retimer->line.lead_bits);
    retimer->line = line;
    retiming_add_tick(cell, &RING_AT(ticks->ring, retimer->ticks_taken++), line);
}

static void complete_cell(struct retimer *retimer, const struct kernels *kernels,
                          const struct history *history, int64_t nominal, struct timed_cells *cells)
{
    const int64_t index = retimer->cells_cut++;
    struct timed_cell *cell = &RING_AT(cells->ring, index);
    cell->power = kernels->mean_power(&cell->samples) + POWER_FLOOR;
    const struct nominal_cell *own = &RING_AT(history->cells.ring, nominal);
    const struct nominal_cell *dominant = nominal_dominant(&history->cells, nominal);
    retiming_describe(
        cell,
        dominant == own
            ? own
            : retiming_source(own, dominant, kernels->ripple(&cell->samples, cell->power)),
        retimer->line);

    if (index > 1)
        RING_AT(cells->ring, index - 1).stretch_start =
            timed_cells_begins_stretch(cells, index - 1)
                ? index - 1
                : RING_AT(cells->ring, index - 2).stretch_start;
    struct timed_cell *next = &RING_AT(cells->ring, index + 1);
    next->clock_line_sum = next->clock_line_variance = 0;
}

static void cut_half_cell(struct retimer *retimer, const struct kernels *kernels,
                          const struct history *history, struct timed_cells *cells)
{
    const struct ring_position from =
        retiming_position(retimer->ticks_taken - 1, retimer->line, retimer->bits_in_hand);
    struct timed_cell *cell = &RING_AT(cells->ring, retimer->cells_cut);
    kernels->interpolate(&history->samples, from, &cell->samples, retimer->bits_filled);
    retimer->bits_in_hand -= HALF_CELL_BITS;
    if (retimer->bits_filled == 0)
        cell->first_sample = retiming_first_sample(from);
    else
        complete_cell(retimer, kernels, history, retiming_nominal_index(from), cells);
    retimer->bits_filled = HALF_CELL_BITS - retimer->bits_filled;
}

bool retimer_step(struct retimer *retimer, const struct kernels *kernels,
                  struct clock_fitter *fitter, const struct clock_ticks *ticks,
                  const struct history *history, struct timed_cells *cells)
{
    if (retimer->bits_in_hand >= BITS_IN_HAND_TO_CUT) {
        cut_half_cell(retimer, kernels, history, cells);
        return true;
    }
    if (retimer->ticks_taken % CLOCK_BATCH_TICKS == 0 &&
        !clock_fitter_run(fitter, ticks, retimer->ticks_taken, &retimer->flywheel, retimer->lines))
        return false;
    take_tick(retimer, ticks, &RING_AT(cells->ring, retimer->cells_cut));
    return true;
}

struct expected_clock retimer_expects(const struct retimer *retimer, int64_t tick)
{
    const int64_t next_batch = (retimer->ticks_taken + CLOCK_BATCH_TICKS - 1) / CLOCK_BATCH_TICKS;
    return (struct expected_clock){
        .in_use = line_after(retimer->line, tick - (retimer->ticks_taken - 1)),
        .flywheel = line_after(retimer->flywheel.fit.line, tick - next_batch * CLOCK_BATCH_TICKS)};
}
