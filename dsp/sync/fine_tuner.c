// Over two bits the phase steps by 4 pi f + 2 pi h u, where f is the carrier in cycles a bit, h the
// modulation index, and u runs from -1 to 1 with the step's class. That is a straight line in u,
// fitted here by weighted least squares.
#include "dsp/sync/fine_tuner.h"

#include "dsp/numbers.h"

// Deciding on noise alone makes this share of it look coherent, so only the excess counts.
#define SHARE_ON_NOISE 0.3f
// In noise variances, as for the clock.
#define CLEARLY_BETTER 10.0
// Further from the coarse carrier than this, wrong decisions would confirm a wrong fit.
#define CARRIER_REACH 0.12f
#define LEAST_WEIGHT  1e-6 // below this, no cell was measured
// Halves whose weight lies closer together than this would give a wild drift.
#define LEAST_CELLS_FOR_DRIFT 4.0

enum column {
    WEIGHT,
    WEIGHT_U,
    WEIGHT_UU,
    WEIGHT_CELL, // times the cell's index
    STEP,
    STEP_U,
    NOISE
};

static const struct {
    int back, ahead; // cells
    bool is_long;    // enough to show the index, and a drift
} spans[] = {
    {.back = 512, .ahead = LOOK_AHEAD_CELLS, .is_long = true},
    {.back = 48, .ahead = LOOK_AHEAD_CELLS, .is_long = true},
    {.back = 6, .ahead = 6},
    {.back = 1, .ahead = 1},
};

struct step_line {
    double at_zero, slope; // radians
    double drift;          // of at_zero, for each cell
};

// With the steering added back, so that its changes do not show.
static struct step_line line_of(const struct timed_cell *cell)
{
    const double carrier =
        (double)cell->steering_bit_rates + (double)cell->tuning.carrier_cycles_per_bit;
    return (struct step_line){.at_zero = 4 * M_PI * carrier,
                              .slope = 2 * M_PI * (double)cell->tuning.mod_index};
}

// The line is written out in full, so the sums no longer depend on the tuning they were taken with.
static struct sums sums_of(const struct residual *residual, struct step_line used, float trust)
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
        sums = sums_of(residual, line_of(&RING_AT(cells->ring, index)),
                       timed_cells_trust(cells, index));
    sums.of[WEIGHT_CELL] = sums.of[WEIGHT] * (double)index;
    running_sums_append(&tuner->sums, &sums);
}

// The sums over a range of cells, whose centre of weight is `cells_ahead` of the one being tuned.
struct evidence {
    struct sums sums;
    double cells_ahead;
};

static struct evidence gather(const struct fine_tuner *tuner, struct cell_range range,
                              int64_t index)
{
    const struct sums sums = running_sums_over(&tuner->sums, range);
    return (struct evidence){sums, sums.of[WEIGHT_CELL] / fmax(sums.of[WEIGHT], LEAST_WEIGHT) -
                                       (double)index};
}

static double at_zero_for(const struct step_line *line, const struct evidence *evidence)
{
    return line->at_zero + line->drift * evidence->cells_ahead;
}

// The weighted sum of the steps' misses.
static double miss_of(const struct step_line *line, const struct evidence *evidence)
{
    const double *sum = evidence->sums.of;
    return sum[STEP] - sum[WEIGHT] * at_zero_for(line, evidence) - sum[WEIGHT_U] * line->slope;
}

// Moves the line to fit, if that gains more than `least_gain` noise variances.
static void refit(struct step_line *line, const struct evidence *evidence, bool moves_index,
                  double least_gain)
{
    const double *sum = evidence->sums.of;
    const double miss = miss_of(line, evidence);
    const double miss_u =
        sum[STEP_U] - sum[WEIGHT_U] * at_zero_for(line, evidence) - sum[WEIGHT_UU] * line->slope;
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

// A long span lies mostly in the past, so under Doppler its mean is out of date. Draws the line
// through the span's two halves instead, if they clearly differ.
static void follow_drift(struct step_line *line, const struct evidence halves[2])
{
    double misses[2];
    double variance = 0;
    for (int half = 0; half < 2; half++) {
        const double *sum = halves[half].sums.of;
        if (sum[WEIGHT] < LEAST_WEIGHT)
            return;
        misses[half] = miss_of(line, &halves[half]) / sum[WEIGHT];
        variance += sum[NOISE] / (sum[WEIGHT] * sum[WEIGHT]);
    }
    const double rise = misses[1] - misses[0];
    const double cells_apart = halves[1].cells_ahead - halves[0].cells_ahead;
    if (rise * rise > CLEARLY_BETTER * variance && cells_apart > LEAST_CELLS_FOR_DRIFT) {
        const double drift_change = rise / cells_apart;
        line->at_zero += misses[1] - drift_change * halves[1].cells_ahead;
        line->drift += drift_change;
    }
}

static float within(double value, float centre, float reach)
{
    return clamp((float)value, centre - reach, centre + reach);
}

// Where cells are being passed over, the last tuning stands until the next measured one is near.
static bool is_like_the_last(const struct fine_tuner *tuner, const struct timed_cells *cells,
                             int64_t index)
{
    const struct timed_cell *cell = &RING_AT(cells->ring, index);
    const struct timed_cell *last = &RING_AT(cells->ring, index - 1);
    const struct cell_range nearest = {index, index + 2};
    return index > cell->stretch_start && cell->steering_bit_rates == last->steering_bit_rates &&
           running_sums_over(&tuner->sums, nearest).of[WEIGHT] < LEAST_WEIGHT;
}

bool fine_tuner_step(struct fine_tuner *tuner, struct timed_cells *cells)
{
    if (tuner->sums.count <= tuner->tuned_cells + LOOK_AHEAD_CELLS)
        return false;
    const int64_t index = tuner->tuned_cells++;
    struct timed_cell *cell = &RING_AT(cells->ring, index);
    if (is_like_the_last(tuner, cells, index)) {
        cell->tuning = RING_AT(cells->ring, index - 1).tuning;
        return true;
    }

    struct step_line line = line_of(cell);
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        const struct cell_range range =
            timed_cells_around(cells, index, spans[i].back, spans[i].ahead);
        const struct evidence whole = gather(tuner, range, index);
        if (whole.sums.of[WEIGHT] < LEAST_WEIGHT)
            continue;
        refit(&line, &whole, spans[i].is_long, i == 0 ? 0 : CLEARLY_BETTER);
        if (spans[i].is_long) {
            const int64_t middle = (range.first + range.end) / 2;
            follow_drift(&line, (struct evidence[]){
                                    gather(tuner, (struct cell_range){range.first, middle}, index),
                                    gather(tuner, (struct cell_range){middle, range.end}, index)});
        }
    }
    const struct tuning coarse = cell->coarse_tuning;
    cell->tuning = (struct tuning){
        .carrier_cycles_per_bit =
            within(line.at_zero / (4 * M_PI) - (double)cell->steering_bit_rates,
                   coarse.carrier_cycles_per_bit, CARRIER_REACH),
        .mod_index = within(line.slope / (2 * M_PI), coarse.mod_index, FINE_INDEX_REACH)};
    return true;
}
