// The detector's fit rises and falls once a bit as the cell is slid along. Its first harmonic,
// from a few delays, points at the right one whatever the data. That is the most sensitive measure,
// but it turns round if the carrier strays by a sixth of h. So a strong signal's tick also takes in
// where its frequency bends, which owes nothing to the tuning.
#include "dsp/sync/clock_ticks.h"

#include "dsp/numbers.h"

// A tick is worth more once less than this share of its power is unexplained (near 7 dB), but only
// up to a point: the data's own pattern disturbs the line as well.
#define NOISY_SHARE    0.3f
#define GREATEST_WORTH 6.0f

// In deviations of noise. A cut of a quarter of a bit reaches it at 7 dB, and noise all but never.
#define SURPRISE 5.0f
// The bends count from about 8 dB, and in full from 11 dB, where they just outweigh a fit that has
// turned round. Their variance is measured, and is in proportion to the envelope's ripple.
#define RIPPLE_TO_HEED_BENDS     0.45f
#define RIPPLE_TO_TRUST_BENDS    0.25f
#define BEND_WEIGHT              0.5f
#define BEND_VARIANCE_PER_RIPPLE 0.075f
// Beyond this, a bend goes so far round that it looks small, and the fit peaks sharply.
#define LARGE_INDEX 1.4f

enum {
    THINNING_STAGE = 0,
    // Around a surprise: enough for the shorter spans, and less than the clock's fit looks ahead.
    ALERT_TICKS = 48,
};

// The delays at which the fit is measured, in samples, and the weights that give its first
// harmonic.
struct comb {
    int count;
    float delays[SAMPLES_PER_BIT];
    float complex weights[SAMPLES_PER_BIT];
};

// Two pairs half a bit apart, so that each pair's difference is free of even harmonics. All are a
// quarter of a sample off the grid. Interpolation then weakens them alike, where evenly spaced
// delays would show a false clock at exactly the nominal rate.
// The weights are 1 / (2 cos a) + j / (2 sin a), for the angle a of 0.75 samples.
static const struct comb usual_comb = {
    4,
    {-0.75f, 0.75f, 2.75f, 4.25f},
    {0.6395f + 0.8019f * I, 0.6395f - 0.8019f * I, -0.6395f - 0.8019f * I, -0.6395f + 0.8019f * I}};

// At a large index the third harmonic is strong too. The weights are 4/7 exp(-2 pi j delay / 7).
static const struct comb fine_comb = {SAMPLES_PER_BIT,
                                      {0, 1, 2, 3, 4, 5, 6},
                                      {0.57143f, 0.35628f - 0.44676f * I, -0.12715f - 0.55710f * I,
                                       -0.51484f - 0.24793f * I, -0.51484f + 0.24793f * I,
                                       -0.12715f + 0.55710f * I, 0.35628f + 0.44676f * I}};

// How much noise moves a tick, against its effect at h = 0.7. Measured for every quarter of h.
static float noise_gain(float mod_index)
{
    static const float gains[] = {0.68f, 0.68f, 0.7f,  1.08f, 1.55f, 1.85f, 1.92f,
                                  1.83f, 1.66f, 1.48f, 1.4f,  1.4f,  1.4f};
    const float place = 4 * mod_index;
    const size_t below = fewer((size_t)place, COUNT_OF(gains) - 2);
    return gains[below] + (gains[below + 1] - gains[below]) * (place - (float)below);
}

struct measurement {
    float complex lines[2];
    float variance;
    float ripple;
    bool is_run[2];
};

static struct measurement measure_fits(struct signal_model *model, const struct history *history,
                                       int64_t cell)
{
    const struct kernels *kernels = model->kernels;
    const struct tuning tuning = RING_AT(history->cells, cell).tuning;
    const struct comb *comb = tuning.mod_index > LARGE_INDEX ? &fine_comb : &usual_comb;
    const float gain = history_gain(history, cell);
    const float scale = gain / noise_gain(tuning.mod_index);
    struct references references;
    kernels->tune(&model->waveform, tuning, &references);

    struct measurement measured = {0};
    float best = 0;
    for (int i = 0; i < comb->count; i++) {
        _Alignas(CACHE_LINE_BYTES) struct cell_samples samples;
        float fits[2];
        history_read(history, kernels, cell, comb->delays[i], &samples);
        kernels->correlate(&samples, &references, &model->scratch, STRIP_MIDDLE);
        kernels->fit(&model->scratch, &references, fits);
        best = larger(best, gain * (fits[0] + fits[1]) / 2);
        for (int half = 0; half < 2; half++)
            measured.lines[half] += comb->weights[i] * (scale * fits[half]);
        if (i == 0) {
            measured.ripple = kernels->ripple(&samples, 1 / squared(gain));
            for (int half = 0; half < 2; half++)
                measured.is_run[half] = model_tone_of_run(model, half) != 0;
        }
    }
    const float unexplained = clamp(1 - squared(best), NOISY_SHARE / GREATEST_WORTH, NOISY_SHARE);
    measured.variance = TICK_NOISE_VARIANCE * unexplained / NOISY_SHARE;
    return measured;
}

static void add_bends(struct measurement *measured, const struct kernels *kernels,
                      const struct history *history, int64_t cell)
{
    const float trust = smaller(1, (RIPPLE_TO_HEED_BENDS - measured->ripple) /
                                       (RIPPLE_TO_HEED_BENDS - RIPPLE_TO_TRUST_BENDS));
    const float mod_index = RING_AT(history->cells, cell).tuning.mod_index;
    if (trust <= 0 || mod_index > LARGE_INDEX)
        return;
    const float weight = BEND_WEIGHT * trust / noise_gain(mod_index);
    const float power = 1 / squared(history_gain(history, cell));
    for (size_t half = 0, at = history_column(cell); half < 2; half++, at += HALF_CELL_BITS)
        measured->lines[half] += weight * kernels->bends((const float *)history->samples.re + at,
                                                         (const float *)history->samples.im + at,
                                                         SAMPLE_RING_ROW, power);
    measured->variance += squared(weight) * BEND_VARIANCE_PER_RIPPLE * measured->ripple;
}

// Whether the cell's two ticks point well away from a line that is given at the first.
static bool is_surprising(const struct measurement *measured, struct clock_line line)
{
    float complex sum = 0;
    for (int half = 0; half < 2; half++) {
        const float angle = 2 * PI_F * (line.lead_bits + (float)half * line.lead_bits_per_tick);
        sum += measured->lines[half] * complex_of(cosf(angle), -sinf(angle));
    }
    return sqrtf(power_of(sum)) - crealf(sum) > SURPRISE * sqrtf(measured->variance);
}

void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct clock_line known, int64_t known_tick)
{
    const int64_t index = ticks->count / 2;
    const struct nominal_cell *cell = &RING_AT(history->cells, index);
    const bool thins = cell->activity == LINK_STEADY && ticks->count >= ticks->alert_until;
    const bool measure = is_worth_measuring(thins, index, THINNING_STAGE);
    struct measurement measured = {.variance = INFINITY};
    if (measure) {
        measured = measure_fits(model, history, index);
        add_bends(&measured, model->kernels, history, index);
    }
    known.lead_bits += known.lead_bits_per_tick * (float)(ticks->count - known_tick);
    if (thins && measure && is_surprising(&measured, known)) {
        ticks->alert_until = ticks->count + ALERT_TICKS;
        ticks->count -= ALERT_TICKS;
        return;
    }

    for (int half = 0; half < 2; half++, ticks->count++) {
        const float worth = measured.is_run[half] ? 0 : TICK_NOISE_VARIANCE / measured.variance;
        RING_AT(ticks->ring, ticks->count) = (struct tick){
            .line = worth * measured.lines[half],
            .strength = worth * sqrtf(power_of(measured.lines[half])),
            .worth = worth,
            .power = cell->power,
            .activity = cell->activity,
            .measured_so_far = RING_AT(ticks->ring, ticks->count - 1).measured_so_far + measure};
    }
}
