#include "dsp/sync/clock_ticks.h"

// In deviations of noise. A cut of a quarter of a bit reaches it at 7 dB, and noise all but never.
#define SURPRISE 5.0f

enum {
    THINNING_STAGE = 0,
    // Around a surprise: enough for the shorter spans, and less than the clock's fit looks ahead.
    ALERT_TICKS = 48,
};

_Static_assert((int)ALERT_TICKS < CLOCK_AHEAD_TICKS, "ticks are taken back after their use");

struct measurement {
    float complex lines[2];
    float variance;
    bool is_run[2];
};

static struct measurement measure(struct signal_model *model, const struct history *history,
                                  int64_t cell)
{
    const struct kernels *kernels = model->kernels;
    const struct tuning tuning = RING_AT(history->cells.ring, cell).tuning;
    const float gain = nominal_gain(&history->cells, cell);
    const float scale = gain / tick_noise_gain(tuning.mod_index);
    struct references references;
    kernels->tune(&model->waveform, tuning, &references);

    struct measurement measured = {0};
    float best = 0;
    float ripple = 0;
    for (int i = 0; i < comb_teeth(tuning.mod_index); i++) {
        const struct comb_tooth tooth = comb_tooth_at(tuning.mod_index, i);
        _Alignas(CACHE_LINE_BYTES) struct cell_samples samples;
        float fits[2];
        history_read(history, kernels, cell, tooth.delay_samples, &samples);
        kernels->correlate(&samples, &references, &model->scratch, STRIP_MIDDLE);
        kernels->fit(&model->scratch, &references, fits);
        best = larger(best, gain * (fits[0] + fits[1]) / 2);
        for (int half = 0; half < 2; half++)
            measured.lines[half] += tooth.weight * (scale * fits[half]);
        if (i == 0) {
            ripple = kernels->ripple(&samples, 1 / squared(gain));
            for (int half = 0; half < 2; half++)
                measured.is_run[half] = model_tone_of_run(model, half) != 0;
        }
    }

    const float weight = tick_bend_weight(ripple, tuning.mod_index);
    for (size_t half = 0, at = history_column(cell); weight > 0 && half < 2;
         half++, at += HALF_CELL_BITS)
        measured.lines[half] += weight * kernels->bends((const float *)history->samples.re + at,
                                                        (const float *)history->samples.im + at,
                                                        SAMPLE_RING_ROW, 1 / squared(gain));
    measured.variance = tick_variance(best, ripple, weight);
    return measured;
}

// Whether the cell's two ticks point well away from a line that is given at the first.
static bool is_surprising(const struct measurement *measured, struct clock_line line)
{
    float complex sum = 0;
    for (int half = 0; half < 2; half++)
        sum += measured->lines[half] * phasor(-line_after(line, half).lead_bits);
    return sqrtf(power_of(sum)) - crealf(sum) > SURPRISE * sqrtf(measured->variance);
}

static void append(struct clock_ticks *ticks, struct tick tick, enum link_activity activity,
                   bool is_measured)
{
    const uint32_t measured_before = RING_AT(ticks->notes, ticks->count - 1).measured_so_far;
    RING_AT(ticks->ring, ticks->count) = tick;
    RING_AT(ticks->notes, ticks->count++) =
        (struct tick_note){activity, measured_before + is_measured};
}

void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct clock_line known, int64_t known_tick)
{
    const int64_t index = ticks->count / 2;
    const struct nominal_cell *cell = &RING_AT(history->cells.ring, index);
    const bool thins = cell->activity == LINK_STEADY && ticks->count >= ticks->alert_until;
    if (!is_worth_measuring(thins, index, THINNING_STAGE)) {
        for (int half = 0; half < 2; half++)
            append(ticks, (struct tick){.power = cell->power}, cell->activity, false);
        return;
    }

    const struct measurement measured = measure(model, history, index);
    if (thins && is_surprising(&measured, line_after(known, ticks->count - known_tick))) {
        ticks->alert_until = ticks->count + ALERT_TICKS;
        ticks->count -= ALERT_TICKS;
        return;
    }
    for (int half = 0; half < 2; half++)
        append(ticks,
               tick_of(measured.lines[half], measured.variance, measured.is_run[half], cell->power),
               cell->activity, true);
}
