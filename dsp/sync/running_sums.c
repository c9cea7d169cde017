#include "dsp/sync/running_sums.h"

void running_sums_append(struct running_sums *running, const struct sums *cell)
{
    // Once a lap, the totals start again from 0. Left to grow, they would swamp the differences.
    if (running->count % SUM_ROWS == 0) {
        const struct sums base = running->before[0];
        for (int row = 0; row < SUM_ROWS; row++)
            for (int column = 0; column < SUM_COLUMNS; column++)
                running->before[row].of[column] -= base.of[column];
    }
    const struct sums total = RING_AT(running->before, running->count++);
    for (int column = 0; column < SUM_COLUMNS; column++)
        RING_AT(running->before, running->count).of[column] = total.of[column] + cell->of[column];
}
