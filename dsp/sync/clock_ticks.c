// The detector's fit rises and falls once a bit as the cell is slid along. Its first harmonic,
// from four delays, points at the right one whatever the data.
#include "dsp/sync/clock_ticks.h"

#include "dsp/numbers.h"

// A tick is worth more once less than this share of its power is unexplained (near 7 dB), but only
// up to a point: the data's own pattern disturbs the line as well.
#define NOISY_SHARE    0.3f
#define GREATEST_WORTH 6.0f

enum {
    DELAYS = 4,
    THINNING_STAGE = 0,
};

// In samples: two pairs half a bit apart, so that each pair's difference is free of even harmonics.
// All are a quarter of a sample off the grid. Interpolation then weakens them alike, where evenly
// spaced delays would show a false clock at exactly the nominal rate.
#define PAIR_DELAY 0.75f
static const float delays[DELAYS] = {-PAIR_DELAY, PAIR_DELAY, SAMPLES_PER_BIT / 2.0f - PAIR_DELAY,
                                     SAMPLES_PER_BIT / 2.0f + PAIR_DELAY};

// Returns the measurement's worth.
static float measure_lines(struct signal_model *model, const struct history *history, int64_t cell,
                           float complex lines[2])
{
    const struct kernels *kernels = model->kernels;
    const float gain = history_gain(history, cell);
    struct references references;
    kernels->tune(&model->waveform, RING_AT(history->cells, cell).tuning, &references);

    float fits[DELAYS][2];
    float best = 0;
    for (int delay = 0; delay < DELAYS; delay++) {
        _Alignas(CACHE_LINE_BYTES) struct cell_samples samples;
        history_read(history, kernels, cell, delays[delay], &samples);
        kernels->correlate(&samples, &references, &model->scratch, STRIP_MIDDLE);
        kernels->fit(&model->scratch, &references, fits[delay]);
        best = larger(best, gain * (fits[delay][0] + fits[delay][1]) / 2);
    }
    const float pair_angle = 2 * PI_F * PAIR_DELAY / SAMPLES_PER_BIT;
    for (int half = 0; half < 2; half++) {
        const float early = gain * (fits[0][half] - fits[2][half]);
        const float late = gain * (fits[1][half] - fits[3][half]);
        lines[half] = complex_of((early + late) / (2 * cosf(pair_angle)),
                                 (early - late) / (2 * sinf(pair_angle)));
    }
    return NOISY_SHARE / clamp(1 - squared(best), NOISY_SHARE / GREATEST_WORTH, NOISY_SHARE);
}

void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history)
{
    const int64_t index = ticks->count / 2;
    const struct nominal_cell *cell = &RING_AT(history->cells, index);
    const bool measure = is_worth_measuring(cell->activity == LINK_STEADY, index, THINNING_STAGE);
    float complex lines[2] = {0};
    const float worth = measure ? measure_lines(model, history, index, lines) : 0;

    for (int half = 0; half < 2; half++, ticks->count++)
        RING_AT(ticks->ring, ticks->count) = (struct tick){
            .line = worth * lines[half],
            .strength = worth * sqrtf(power_of(lines[half])),
            .worth = worth,
            .power = cell->power,
            .activity = cell->activity,
            .measured_so_far = RING_AT(ticks->ring, ticks->count - 1).measured_so_far + measure};
}
