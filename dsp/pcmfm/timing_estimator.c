#include "dsp/pcmfm/timing_estimator.h"

#include "dsp/pcmfm/subsampling.h"

// In deviations of noise. A cut of a quarter of a bit reaches it at 7 dB, and noise all but never.
#define SURPRISE 5.0f
// Likewise. A signal gives this from about 6 dB.
#define AGREEMENT_FOR_EASE        3.5f
#define AGREEMENT_MEMORY_SEGMENTS 8.0f // leaves a third of a deviation
// A tangent: 0.04 bits, where a shorter span would begin to win.
#define LEAN_THAT_UNSETTLES 0.25f

enum {
    STEADY_MEASURES_ONE_IN = 4,
    AT_EASE_MEASURES_ONE_IN = 8,
    EASE_AFTER_TICKS = 512, // time enough for the flywheel to have been refitted
    // Around a surprise: enough for the shorter spans, and less than the clock's fit looks ahead.
    ALERT_TICKS = 48,
};

_Static_assert((int)ALERT_TICKS < CLOCK_AHEAD_TICKS, "ticks are taken back after their use");

struct measurement {
    float complex lines[2];
    float variance;
    int ones[2];
};

static struct measurement measure(struct signal_model *model, const struct history *history,
                                  int64_t segment)
{
    const struct pcmfm_kernels *kernels = model->kernels;
    const struct signal_params signal = RING_AT(history->segments.ring, segment).signal;
    const float gain = nominal_gain(&history->segments, segment);
    const float scale = gain / tick_noise_gain(signal.mod_index);
    struct references references;
    kernels->tune(&model->waveform, signal, &references);

    struct measurement measured = {0};
    float best = 0;
    float ripple = 0;
    for (int i = 0; i < comb_teeth(signal.mod_index); i++) {
        const struct comb_tooth tooth = comb_tooth_at(signal.mod_index, i);
        _Alignas(CACHE_LINE_BYTES) struct segment_samples samples;
        float fits[2];
        history_read(history, kernels, segment, tooth.delay_samples, &samples);
        kernels->correlate(&samples, &references, &model->scratch, STRIP_MIDDLE);
        kernels->fit(&model->scratch, &references, fits);
        best = larger(best, gain * (fits[0] + fits[1]) / 2);
        for (int half = 0; half < 2; half++)
            measured.lines[half] += tooth.weight * (scale * fits[half]);
        if (i == 0) {
            ripple = kernels->ripple(&samples, 1 / squared(gain));
            model_count_ones(model, &references, measured.ones);
        }
    }

    const float weight = tick_bend_weight(ripple, signal.mod_index);
    for (size_t half = 0, at = history_column(segment); weight > 0 && half < 2;
         half++, at += HALF_SEGMENT_BITS)
        measured.lines[half] += weight * kernels->bends((const float *)history->samples.re + at,
                                                        (const float *)history->samples.im + at,
                                                        SAMPLE_RING_ROW, 1 / squared(gain));
    measured.variance = tick_variance(best, ripple, weight);
    return measured;
}

// The segment's two ticks against a line that is given at the first, in deviations of noise. They
// are real and positive if they lie on it.
static float complex against(const struct measurement *measured, struct clock_line line)
{
    float complex sum = 0;
    for (int half = 0; half < 2; half++)
        sum += measured->lines[half] * phasor(-line_after(line, half).lead_bits);
    return sum * (1 / sqrtf(measured->variance));
}

static bool is_surprising(const struct measurement *measured, struct clock_line line)
{
    const float complex sum = against(measured, line);
    return sqrtf(power_of(sum)) - crealf(sum) > SURPRISE;
}

// A weak clock is never at ease: it could slip a whole bit before a surprise showed.
static bool is_unsettling(struct clock_ticks *ticks, const struct measurement *measured,
                          struct clock_line flywheel)
{
    if (minority_bits(measured->ones[0] + measured->ones[1], SEGMENT_BITS) == 0)
        return false;
    ticks->agreement +=
        (against(measured, flywheel) - ticks->agreement) / AGREEMENT_MEMORY_SEGMENTS;
    return crealf(ticks->agreement) < AGREEMENT_FOR_EASE ||
           fabsf(cimagf(ticks->agreement)) > LEAN_THAT_UNSETTLES * crealf(ticks->agreement);
}

static void append(struct clock_ticks *ticks, struct tick tick, enum link_activity activity,
                   bool is_measured)
{
    const uint32_t measured_before = RING_AT(ticks->notes, ticks->count - 1).measured_so_far;
    RING_AT(ticks->ring, ticks->count) = tick;
    RING_AT(ticks->notes, ticks->count) = (struct tick_note){
        activity, ticks->count >= ticks->uneasy_until, measured_before + is_measured};
    ticks->count++;
}

void clock_ticks_measure(struct clock_ticks *ticks, struct signal_model *model,
                         const struct history *history, struct expected_clock expected)
{
    const int64_t index = ticks->count / 2;
    const struct nominal_segment *segment = &RING_AT(history->segments.ring, index);
    const bool thins = segment->activity == LINK_STEADY && ticks->count >= ticks->alert_until;
    if (!thins)
        ticks->uneasy_until = ticks->count + EASE_AFTER_TICKS;
    const unsigned one_in =
        ticks->count < ticks->uneasy_until ? STEADY_MEASURES_ONE_IN : AT_EASE_MEASURES_ONE_IN;
    if (thins && !thinning_picks(THINNED_TICKS, index, one_in)) {
        for (int half = 0; half < 2; half++)
            append(ticks, (struct tick){.power = segment->power}, segment->activity, false);
        return;
    }

    const struct measurement measured = measure(model, history, index);
    if (thins && is_surprising(&measured, expected.in_use)) {
        ticks->alert_until = ticks->count + ALERT_TICKS;
        ticks->count -= ALERT_TICKS;
        return;
    }
    if (thins && is_unsettling(ticks, &measured, expected.flywheel))
        ticks->uneasy_until = ticks->count + EASE_AFTER_TICKS;
    for (int half = 0; half < 2; half++)
        append(
            ticks,
            tick_of(measured.lines[half], measured.variance, measured.ones[half], segment->power),
            segment->activity, true);
}
