#include "dsp/sync/lock_judge.h"
#include <stdio.h>
#include <stdlib.h>
#include "dsp/numbers.h"

enum { BACK = 256, AHEAD = 10 };
enum column { CELLS, COHERENT, POWER, LINE, LINE_VARIANCE, FOUR };

double lock_noise_share(const struct channel_filter *filter, double mod_index)
{
    double share = 0;
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        for (int j = 0; j < 2 * SAMPLES_PER_BIT; j++) {
            const int lag = abs(j - i);
            share += (j < SAMPLES_PER_BIT ? 1 : -1) * channel_filter_noise_correlation(filter, lag) *
                     cos(M_PI * mod_index * lag / SAMPLES_PER_BIT);
        }
    return share / SAMPLES_PER_BIT;
}

void lock_judge_add(struct lock_judge *judge, const struct timed_cells *cells,
                    const struct residual *residual)
{
    const struct timed_cell *cell = &RING_AT(cells->ring, judge->sums.count);
    struct sums sums = {.of = {[LINE] = cell->clock_line_sum, [LINE_VARIANCE] = cell->clock_line_variance}};
    if (residual) {
        sums.of[CELLS] = 1;
        sums.of[COHERENT] = crealf(residual->after_one_bit);
        sums.of[FOUR] = crealf(residual->after_four_bits);
        sums.of[POWER] = residual->power;
    }
    running_sums_append(&judge->sums, &sums);
}

bool lock_judge_step(struct lock_judge *judge, const struct timed_cells *cells, double noise_share,
                     struct lock_verdict *verdict)
{
    if (judge->sums.count <= judge->judged_cells + AHEAD)
        return false;
    const int64_t index = judge->judged_cells++;
    const struct sums s = running_sums_over(&judge->sums, timed_cells_around(cells, index, BACK, AHEAD));
    const double ratio = s.of[COHERENT] / (s.of[POWER] - s.of[COHERENT] + 1e-9);
    verdict->locked = ratio > 3;
    verdict->signal_energy = s.of[COHERENT];
    verdict->noise_density = (s.of[POWER] - s.of[COHERENT]) / noise_share;
    static int dbg = -1; if (dbg < 0) dbg = getenv("DBG") != NULL;
    if (dbg && index % 8 == 0) printf("%ld %g %g %g %g %g %g %g %d %g %g\n", index, s.of[CELLS], s.of[COHERENT], s.of[POWER], s.of[FOUR], s.of[LINE], s.of[LINE_VARIANCE], noise_share, RING_AT(cells->ring, index).steady, (double)RING_AT(cells->ring, index).tuning.carrier_cycles_per_bit, (double)RING_AT(cells->ring, index).tuning.mod_index);
    return true;
}
