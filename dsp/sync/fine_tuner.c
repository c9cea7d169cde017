// Over two bits the phase steps by 4 pi f + 2 pi h u, where f is the carrier in cycles a bit, h the
// modulation index, and u runs from -1 to 1 with the step's class. That is a straight line in u,
// fitted here by weighted least squares.
#include "dsp/sync/fine_tuner.h"

#include "dsp/numbers.h"

// Deciding on noise alone makes this share of it look coherent, so only the excess counts.
#define SHARE_ON_NOISE 0.3f
// In noise variances, as for the clock.
#define CLEARLY_BETTER 10.0
// Further from the coarse tuning than this, wrong decisions would confirm a wrong fit.
#define CARRIER_REACH 0.12f
#define INDEX_REACH   0.15f

enum {
    LOOK_AHEAD_CELLS = 10
};

enum column {
    WEIGHT,
    WEIGHT_U,
    WEIGHT_UU,
    STEP,
    STEP_U,
    NOISE
};

static const struct {
    int back, ahead; // cells
    bool moves_index;
} spans[] = {
    {.back = 512, .ahead = LOOK_AHEAD_CELLS, .moves_index = true},
    {.back = 48, .ahead = LOOK_AHEAD_CELLS, .moves_index = true},
    {.back = 6, .ahead = 6},
    {.back = 1, .ahead = 1},
};

struct step_line {
    double at_zero, slope; // radians
};

static struct step_line line_of(struct tuning tuning)
{
    return (struct step_line){.at_zero = 4 * M_PI * (double)tuning.carrier_cycles_per_bit,
                              .slope = 2 * M_PI * (double)tuning.mod_index};
}

// The line is written out in full, so the sums no longer depend on the tuning they were taken with.
static struct sums sums_of(const struct residual *residual, struct tuning tuning, float trust)
{
    const float share = sqrtf(power_of(residual->after_one_bit));
    const float coherence = sqrtf(power_of(residual->after_four_bits)) / (residual->power + 1e-9f);
    // The floors keep every cell's weight above nothing and below infinity.
    const float weight =
        trust * larger(share - SHARE_ON_NOISE, 0.02f) / larger(1 - coherence, 0.05f);

    // Each class's angle is taken as small about the common one, which keeps its noise unbiased.
    float complex all = 0;
    for (int i = 0; i < STEP_CLASSES; i++)
        all += residual->steps[i];
    const double common = cargf(all);
    const float complex unturn = conjf(all) / (sqrtf(power_of(all)) + 1e-20f);

    const struct step_line used = line_of(tuning);
    struct sums sums = {0};
    for (int i = 0; i < STEP_CLASSES; i++) {
        const double u = i / 2.0 - 1;
        const double class_weight = weight * sqrtf(power_of(residual->steps[i]));
        const double step = class_weight * (used.at_zero + used.slope * u + common) +
                            (double)(weight * cimagf(residual->steps[i] * unturn));
        sums.of[WEIGHT] += class_weight;
        sums.of[WEIGHT_U] += class_weight * u;
        sums.of[WEIGHT_UU] += class_weight * u * u;
        sums.of[STEP] += step;
        sums.of[STEP_U] += step * u;
    }
    sums.of[NOISE] = squared(weight) * larger(share * (1 - share), 0.03f) / RESIDUAL_STEPS;
    return sums;
}

void fine_tuner_add(struct fine_tuner *tuner, const struct timed_cells *cells,
                    const struct residual *residual)
{
    const int64_t index = tuner->sums.count;
    struct sums sums = {0};
    if (residual)
        sums =
            sums_of(residual, RING_AT(cells->ring, index).tuning, timed_cells_trust(cells, index));
    running_sums_append(&tuner->sums, &sums);
}

// Moves the line to fit the sums, if that gains more than `least_gain` noise variances.
static void refit(struct step_line *line, const double sum[SUM_COLUMNS], bool moves_index,
                  double least_gain)
{
    const double miss = sum[STEP] - sum[WEIGHT] * line->at_zero - sum[WEIGHT_U] * line->slope;
    const double miss_u =
        sum[STEP_U] - sum[WEIGHT_U] * line->at_zero - sum[WEIGHT_UU] * line->slope;
    // The ridge holds the index still through a run of equal bits, where only f + h / 2 shows.
    const double weight = sum[WEIGHT];
    const double weight_uu = sum[WEIGHT_UU] + 0.003 * weight;

    const double slope_change = moves_index
                                    ? (weight * miss_u - sum[WEIGHT_U] * miss) /
                                          (weight * weight_uu - sum[WEIGHT_U] * sum[WEIGHT_U])
                                    : 0;
    const double zero_change = (miss - sum[WEIGHT_U] * slope_change) / weight;
    if ((zero_change * miss + slope_change * miss_u) * weight > least_gain * sum[NOISE]) {
        line->at_zero += zero_change;
        line->slope += slope_change;
    }
}

static float within(double value, float centre, float reach)
{
    return clamp((float)value, centre - reach, centre + reach);
}

bool fine_tuner_step(struct fine_tuner *tuner, struct timed_cells *cells)
{
    if (tuner->sums.count <= tuner->tuned_cells + LOOK_AHEAD_CELLS)
        return false;
    const int64_t index = tuner->tuned_cells++;
    struct timed_cell *cell = &RING_AT(cells->ring, index);

    struct step_line line = line_of(cell->tuning);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        const struct sums sums = running_sums_over(
            &tuner->sums, timed_cells_around(cells, index, spans[i].back, spans[i].ahead));
        if (sums.of[WEIGHT] > 1e-6)
            refit(&line, sums.of, spans[i].moves_index, i == 0 ? 0 : CLEARLY_BETTER);
    }
    const struct tuning coarse = cell->coarse_tuning;
    cell->tuning = (struct tuning){
        .carrier_cycles_per_bit =
            within(line.at_zero / (4 * M_PI), coarse.carrier_cycles_per_bit, CARRIER_REACH),
        .mod_index = within(line.slope / (2 * M_PI), coarse.mod_index, INDEX_REACH)};
    return true;
}
