#include "dsp/pcmfm/carrier_recovery.h"

#include "dsp/pcmfm/residual.h"
#include "dsp/pcmfm/subsampling.h"

// In carrier and index together. It moves the estimate of Eb/N0 by up to 0.05 dB.
#define NOTICEABLE_RETUNING 0.02f

// The first pass has only to bring the tuning near, and the last one's noise is what counts.
static const unsigned steady_measures_one_in[FINE_PASSES] = {8, 4};

enum {
    QUIET_MEASURES_ONE_IN = 4
};

_Static_assert(COUNT_OF((struct fine_pass){0}.is_measured) > LOOK_AHEAD_CELLS,
               "the ring is lapped");

// A wandering signal needs every cell. So does a weak one, once its clock shows that it is there,
// and so does a drifting carrier under the trellis's long memory, which would lose 0.1 dB.
static bool needs_measuring(const struct refiner *refiner, int pass, int64_t index)
{
    const enum link_activity activity = RING_AT(refiner->cells.ring, index).activity;
    const bool wanders = refiner->choice.wanders || refiner->steadier.hold.is_holding;
    const bool drifts =
        refiner->choice.window_bits == WINDOW_OF_TRELLIS && refiner->passes[pass].drifts;
    unsigned one_in = 1;
    if (activity == LINK_STEADY && !wanders && !drifts)
        one_in = steady_measures_one_in[pass];
    else if (activity == LINK_QUIET && !refiner->lock.hears_clock)
        one_in = QUIET_MEASURES_ONE_IN;
    return thinning_picks(THINNED_FINE_PASSES + (unsigned)pass, index, one_in);
}

// The first pass's measurements serve the steadier as well, and the last's the verdict and plan.
// `residual` is NULL for a cell that was passed over.
static void add_evidence(struct refiner *refiner, int pass, int64_t index,
                         const struct residual *residual)
{
    static const struct sums passed_over;
    const struct timed_cells *cells = &refiner->cells;
    const struct sums fine = residual ? fine_sums_of(cells, index, residual) : passed_over;
    running_sums_add(&refiner->passes[pass].sums, index, &fine);
    RING_AT(refiner->passes[pass].is_measured, index) = residual != NULL;
    if (pass == 0) {
        RING_AT(refiner->steadier.is_measured, index) = residual != NULL;
        return;
    }
    const struct sums link = link_sums_of(cells, index, residual);
    running_sums_add(&refiner->link_sums, index, &link);
}

static void add_cell(struct refiner *refiner, struct signal_model *model, int pass)
{
    const int64_t index = refiner->passes[pass].added_cells++;
    if (!needs_measuring(refiner, pass, index)) {
        add_evidence(refiner, pass, index, NULL);
        return;
    }
    const struct residual residual = residual_measure(
        model, &refiner->cells, index, pass == 0 ? &RING_AT(refiner->steadier.ring, index) : NULL);
    add_evidence(refiner, pass, index, &residual);
}

// Where cells are being passed over, a tuning stands until the cell before a measured one.
static bool is_like_the_last(const struct fine_pass *pass, const struct timed_cells *cells,
                             int64_t index)
{
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    const struct timed_cell *last = &RING_AT(cells->ring, index - 1);
    return index > cell->stretch_start && cell->steering_bit_rates == last->steering_bit_rates &&
           !RING_AT(pass->is_measured, index + 1);
}

// Adds a cell to a pass. Returns whether that let it retune the one LOOK_AHEAD_CELLS before.
static bool advance_pass(struct refiner *refiner, struct signal_model *model, int pass_index)
{
    struct fine_pass *pass = &refiner->passes[pass_index];
    struct timed_cells *cells = &refiner->cells;
    add_cell(refiner, model, pass_index);
    if (pass->added_cells <= LOOK_AHEAD_CELLS)
        return false;
    const int64_t index = pass->tuned_cells++;
    const struct fine_fit fit =
        is_like_the_last(pass, cells, index)
            ? (struct fine_fit){RING_AT(cells->ring, index - 1).tuning, pass->drifts}
            : fine_fit_of(&pass->sums, cells, index);
    RING_AT(cells->ring, index).tuning = fit.tuning;
    pass->drifts = fit.drifts;
    return true;
}

static float noise_share(struct refiner *refiner, const struct sync_design *design,
                         struct tuning tuning)
{
    const struct tuning last = refiner->tuning_of_noise_share;
    if (fabsf(tuning.carrier_cycles_per_bit - last.carrier_cycles_per_bit) +
            fabsf(tuning.mod_index - last.mod_index) >
        NOTICEABLE_RETUNING) {
        refiner->noise_share = lock_noise_share(&design->noise, tuning);
        refiner->tuning_of_noise_share = tuning;
    }
    return refiner->noise_share;
}

static void judge_and_plan(struct refiner *refiner, const struct sync_design *design, int64_t index)
{
    const struct timed_cells *cells = &refiner->cells;
    refiner->lock = lock_follow(refiner->lock, &refiner->link_sums, cells, index);
    refiner->choice = plan_choose(&refiner->link_sums, cells, index, design->detection,
                                  sync_design_noise_width(design));
    if (refiner->lock.locked)
        refiner->shares =
            lock_shares_of(refiner->lock, &refiner->link_sums, cells, index,
                           noise_share(refiner, design, RING_AT(cells->ring, index).tuning));
}

static const struct timed_cell *finish_cell(struct refiner *refiner,
                                            const struct sync_design *design, int64_t index,
                                            struct cell_report *report)
{
    const struct timed_cell *cell = &RING_AT(refiner->cells.ring, index);
    // In lock, the verdict and the plan stand until there is new evidence.
    if (!refiner->lock.locked || index == cell->stretch_start ||
        RING_AT(refiner->passes[FINE_PASSES - 1].is_measured, index + LOOK_AHEAD_CELLS))
        judge_and_plan(refiner, design, index);
    *report = (struct cell_report){
        .first_sample = cell->first_sample,
        .clock_error = cell->clock_error,
        .power = cell->power,
        .steering_bit_rates = cell->steering_bit_rates,
        .plan = {cell->tuning, refiner->choice.window_bits, refiner->choice.memory_bits}};
    if (refiner->lock.locked)
        report->verdict = lock_verdict_of(refiner->shares, &refiner->cells, index);
    else
        report->verdict.hears_signal =
            lock_hears_signal(refiner->lock, &refiner->link_sums, &refiner->cells, index);
    return cell;
}

const struct timed_cell *refiner_next(struct refiner *refiner, struct signal_model *model,
                                      const struct sync_design *design, int64_t cells_cut,
                                      struct cell_report *report)
{
    const struct fine_pass *passes = refiner->passes;
    while (passes[0].added_cells < cells_cut - LEVEL_LOOK_AHEAD_CELLS) {
        if (!advance_pass(refiner, model, 0))
            continue;
        steadier_run(&refiner->steadier, model->kernels, &refiner->cells,
                     passes[0].tuned_cells - 1);
        if (advance_pass(refiner, model, 1))
            return finish_cell(refiner, design, passes[1].tuned_cells - 1, report);
    }
    return NULL;
}
