// With the modulation stripped, the phase's step from bit to bit is the carrier. Noise, phase noise
// and a wrong filter scatter the steps too, but only a swing makes steps that are some bits apart
// alike. Where they are, they are smoothed into the carrier's course, and that is turned back.
#include "dsp/sync/steadier.h"

#include "dsp/numbers.h"

// In square radians: a swing of about 0.04 bit rates, which the detector still bears. The steadier
// lets go at half of it.
#define LIKENESS_TO_HOLD 0.02f
// Steps this alike at the far lag mean a swing that takes over 40 bits.
#define SLOW_SHARE_OF_LIKENESS 0.3f
// In bit rates: how gently the samples' own phase is restored afterwards.
#define GENTLE_SWING 0.001f

enum {
    NEAR_LAG_BITS = 3, // closer steps share their noise
    FAR_LAG_BITS = 8,
    MEMORY_CELLS = 32,
    // Either way. More bits average out more noise, but flatten a quick swing.
    QUICK_REACH_BITS = 6,
    SLOW_REACH_BITS = 18,
};

_Static_assert(COUNT_OF((struct steadier){0}.ring) > LOOK_AHEAD_CELLS + 2, "the ring is lapped");

static float carrier_of(const struct timed_cell *cell)
{
    return cell->steering_bit_rates + cell->tuning.carrier_cycles_per_bit;
}

void steadier_add(struct steadier *steadier, const struct timed_cells *cells, int64_t index,
                  const struct residual *residual)
{
    struct cell_steps *kept = &RING_AT(steadier->ring, index);
    if (!residual) {
        *kept = (struct cell_steps){0};
        return;
    }
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    const float complex turn = timed_cells_trust(cells, index) * phasor(carrier_of(cell));
    for (int bit = 0; bit < CELL_BITS; bit++)
        kept->steps[bit] = turn * residual->step_into[bit];
    memcpy(kept->turns, residual->turn_into, sizeof kept->turns);
    kept->mod_index = cell->tuning.mod_index;
}

// The steps were taken with the coarse index, whose error would pass for a swing in biased data.
static void read_steps(const struct steadier *steadier, int64_t index, float mod_index,
                       float complex steps[CELL_BITS])
{
    const struct cell_steps *kept = &RING_AT(steadier->ring, index);
    const float complex excess = phasor((mod_index - kept->mod_index) / 2);
    const float complex corrections[] = {excess, 1, conjf(excess)};
    for (int bit = 0; bit < CELL_BITS; bit++)
        steps[bit] = kept->steps[bit] * corrections[kept->turns[bit] + 1];
}

static float likeness(const float strays[CELL_BITS], int lag_bits)
{
    float sum = 0;
    for (int bit = lag_bits; bit < CELL_BITS; bit++)
        sum += strays[bit] * strays[bit - lag_bits];
    return sum / (float)(CELL_BITS - lag_bits);
}

// Against the cell's own tuning, so a swing that the tuning can follow is left to it.
static void follow_likeness(struct steadier *steadier, int64_t index, const struct timed_cell *cell)
{
    if (RING_AT(steadier->ring, index).mod_index == 0) // the cell was passed over
        return;
    float complex steps[CELL_BITS];
    read_steps(steadier, index, cell->tuning.mod_index, steps);
    const float complex unturn = phasor(-carrier_of(cell));
    float strays[CELL_BITS];
    for (int bit = 0; bit < CELL_BITS; bit++)
        strays[bit] = cimagf(steps[bit] * unturn);
    steadier->near_likeness +=
        (likeness(strays, NEAR_LAG_BITS) - steadier->near_likeness) / MEMORY_CELLS;
    steadier->far_likeness +=
        (likeness(strays, FAR_LAG_BITS) - steadier->far_likeness) / MEMORY_CELLS;
}

// How far the carrier is from the held one, in the middle of each of the cell's bits. Steps are
// weighted by a parabola, which is the least-squares fit of a slope to the phase.
static void measure_swing(const struct steadier *steadier, int64_t index, float mod_index,
                          float swing[CELL_BITS])
{
    float complex steps[STRIP_BITS];
    for (int64_t cell = 0; cell < 3; cell++)
        read_steps(steadier, index - 1 + cell, mod_index, &steps[cell * CELL_BITS]);

    const bool is_slow = steadier->far_likeness > SLOW_SHARE_OF_LIKENESS * steadier->near_likeness;
    const int reach = is_slow ? SLOW_REACH_BITS : QUICK_REACH_BITS;
    const float complex *own = &steps[STRIP_MIDDLE];
    float complex sums[CELL_BITS] = {0};
    for (int away = 0; away < reach; away++) {
        const float weight = 1 - squared(((float)away + 0.5f) / (float)reach);
        for (int bit = 0; bit < CELL_BITS; bit++)
            sums[bit] += weight * (own[bit - away] + own[bit + 1 + away]);
    }
    const float complex unturn = phasor(-steadier->held_bit_rates);
    for (int bit = 0; bit < CELL_BITS; bit++)
        swing[bit] = sums[bit] == 0 ? 0 : cargf(sums[bit] * unturn) / (2 * PI_F);
}

static void turn_back(struct steadier *steadier, const struct kernels *kernels,
                      const float swing[CELL_BITS], struct cell_samples *samples)
{
    float cycles[SAMPLES_PER_BIT][CELL_BITS];
    for (int bit = 0; bit < CELL_BITS; bit++) {
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            cycles[i][bit] =
                -steadier->turned_cycles - swing[bit] * (((float)i + 0.5f) / SAMPLES_PER_BIT);
        steadier->turned_cycles += swing[bit];
    }
    steadier->turned_cycles -= rintf(steadier->turned_cycles);

    float complex turns[SAMPLES_PER_BIT][CELL_BITS];
    kernels->modulate((const float *)cycles, CELL_SAMPLES, 1, (float complex *)turns);
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        for (int bit = 0; bit < CELL_BITS; bit++) {
            const float complex sample =
                complex_of(samples->re[i][bit], samples->im[i][bit]) * turns[i][bit];
            samples->re[i][bit] = crealf(sample);
            samples->im[i][bit] = cimagf(sample);
        }
    }
}

void steadier_run(struct steadier *steadier, const struct kernels *kernels,
                  struct timed_cells *cells, int64_t index)
{
    struct timed_cell *cell = &RING_AT(cells->ring, index);
    if (index == cell->stretch_start)
        steadier->near_likeness = steadier->far_likeness = 0;
    follow_likeness(steadier, index, cell);
    if (!steadier->is_holding)
        steadier->held_bit_rates = carrier_of(cell);
    const float least_likeness = steadier->is_holding ? LIKENESS_TO_HOLD / 2 : LIKENESS_TO_HOLD;
    steadier->is_holding = steadier->near_likeness > least_likeness;

    float swing[CELL_BITS];
    if (steadier->is_holding) {
        steadier->held_bit_rates += (carrier_of(cell) - steadier->held_bit_rates) / MEMORY_CELLS;
        cell->tuning.carrier_cycles_per_bit = steadier->held_bit_rates - cell->steering_bit_rates;
        cell->coarse_tuning.carrier_cycles_per_bit = cell->tuning.carrier_cycles_per_bit;
        measure_swing(steadier, index, cell->tuning.mod_index, swing);
    } else if (fabsf(steadier->turned_cycles) > GENTLE_SWING) {
        for (int bit = 0; bit < CELL_BITS; bit++)
            swing[bit] = clamp(-steadier->turned_cycles / CELL_BITS, -GENTLE_SWING, GENTLE_SWING);
    } else {
        return;
    }
    turn_back(steadier, kernels, swing, &cell->samples);
}
