// The carrier's faults and the interference, each computed straight from its definition in
// impairments.h. Apart from an impulse's length, all are functions of time alone, so a delayed ray
// needs no state of its own.
#include "dsp/sim/impairments.h"

#include <math.h>

#include "dsp/base/numbers.h"

// The independent series of random numbers that one seed gives.
enum random_series {
    SERIES_HITS = 1,
    SERIES_IMPULSES, // two for each kind: when they come, and their phases
};

enum {
    FADING_RAYS = 16,
    FADING_STEP_SAMPLES = 16, // the gain goes in a straight line over so many
};

static uint64_t series_start(const struct signal_batch *batch, uint64_t series)
{
    return random_at(random_at(batch->seed) + series);
}

// In [0, 1).
static double uniform_at(uint64_t index)
{
    return (double)(random_at(index) >> 11) * 0x1p-53;
}

static double time_bits(const struct signal_batch *batch, size_t index)
{
    return (double)(batch->first_sample + index) / batch->samples_per_bit;
}

// The time since the middle of the gate's present period.
static double from_middle_bits(struct gate gate, double now_bits)
{
    const double period_bits = gate.period_bits > 0 ? gate.period_bits : 2 * gate.on_bits;
    return now_bits - period_bits * (floor(now_bits / period_bits) + 0.5);
}

static bool is_on(struct gate gate, double now_bits)
{
    if (gate.on_bits == 0)
        return true;
    const double offset_bits = from_middle_bits(gate, now_bits);
    return offset_bits >= -gate.on_bits / 2 && offset_bits < gate.on_bits / 2;
}

static float within_a_cycle(double cycles)
{
    return (float)(cycles - floor(cycles));
}

void impair_carrier(const struct impairments *impairments, const struct signal_batch *batch,
                    double delay_bits, float *cycles)
{
    const struct phase_hits hits = impairments->hits;
    const uint64_t first_hit = series_start(batch, SERIES_HITS);
    for (size_t i = 0; hits.period_bits > 0 && i < GENERATOR_BATCH_SAMPLES; i++) {
        const double count = floor((time_bits(batch, i) - delay_bits) / hits.period_bits);
        cycles[i] += within_a_cycle(hits.step_cycles != 0
                                        ? count * hits.step_cycles
                                        : uniform_at(first_hit + (uint64_t)(int64_t)count));
    }

    const struct vibration vibration = impairments->vibration;
    if (vibration.deviation_hz == 0)
        return;
    const double step_radians = 2 * M_PI * vibration.rate_hz / batch->sample_rate_hz;
    const double peak_cycles = vibration.deviation_hz / (2 * M_PI * vibration.rate_hz);
    const double complex step = unit_at(step_radians);
    double complex swing =
        unit_at(step_radians * ((double)batch->first_sample - delay_bits * batch->samples_per_bit));
    for (size_t i = 0; i < GENERATOR_BATCH_SAMPLES; i++, swing *= step)
        cycles[i] += within_a_cycle(peak_cycles * cimag(swing));
}

void key_bursts(const struct impairments *impairments, const struct signal_batch *batch,
                double delay_bits, float complex *samples)
{
    for (size_t i = 0; impairments->bursts.on_bits > 0 && i < GENERATOR_BATCH_SAMPLES; i++)
        if (!is_on(impairments->bursts, time_bits(batch, i) - delay_bits))
            samples[i] = 0;
}

double interference_power(const struct impairments *impairments)
{
    double power = 0;
    for (size_t index = 0; index < impairments->tone_count; index++)
        power += pow(10, impairments->tones[index].power_db / 10);
    for (size_t index = 0; index < impairments->radar_count; index++)
        power += pow(10, impairments->radars[index].power_db / 10);
    for (size_t index = 0; index < impairments->impulses_count; index++)
        power += pow(10, impairments->impulses[index].power_db / 10);
    return power;
}

static void add_wave(const struct carrier_wave *wave, const struct signal_batch *batch,
                     double amplitude, float complex *samples)
{
    const double bit_s = batch->samples_per_bit / batch->sample_rate_hz;
    float cycles[GENERATOR_BATCH_SAMPLES];
    for (size_t i = 0; i < GENERATOR_BATCH_SAMPLES; i++) {
        const double now_s = (double)(batch->first_sample + i) / batch->sample_rate_hz;
        double whole_cycles = (wave->frequency_hz + wave->drift_hz_per_s * now_s / 2) * now_s;
        if (wave->sweep_hz != 0) {
            const double offset_bits = from_middle_bits(wave->gate, time_bits(batch, i));
            whole_cycles +=
                wave->sweep_hz * bit_s * offset_bits * offset_bits / (2 * wave->gate.on_bits);
        }
        cycles[i] = within_a_cycle(whole_cycles);
    }
    float complex tone[GENERATOR_BATCH_SAMPLES];
    batch->kernels->modulate(cycles, GENERATOR_BATCH_SAMPLES,
                             (float)(amplitude * pow(10, wave->power_db / 20)), tone);
    for (size_t i = 0; i < GENERATOR_BATCH_SAMPLES; i++)
        if (is_on(wave->gate, time_bits(batch, i)))
            samples[i] += tone[i];
}

static void add_impulses(const struct impairments *impairments, size_t kind,
                         const struct signal_batch *batch, double amplitude, uint64_t *left_samples,
                         float complex *samples)
{
    const struct impulses *impulses = &impairments->impulses[kind];
    const double chance = 1 / (impulses->mean_interval_bits * batch->samples_per_bit);
    const double length_samples = fmax(1, round(impulses->length_bits * batch->samples_per_bit));
    const float peak = (float)(amplitude * pow(10, impulses->power_db / 20));
    const uint64_t times = series_start(batch, SERIES_IMPULSES + 2 * kind) + batch->first_sample;
    const uint64_t phases =
        series_start(batch, SERIES_IMPULSES + 2 * kind + 1) + batch->first_sample;
    for (size_t i = 0; i < GENERATOR_BATCH_SAMPLES; i++) {
        if (uniform_at(times + i) < chance)
            *left_samples = (uint64_t)length_samples;
        if (*left_samples > 0) {
            samples[i] += peak * phasor(uniform_at(phases + i));
            --*left_samples;
        }
    }
}

void add_interference(const struct impairments *impairments, const struct signal_batch *batch,
                      double amplitude, struct impulse_state *state, float complex *samples)
{
    for (size_t index = 0; index < impairments->tone_count; index++)
        add_wave(&impairments->tones[index], batch, amplitude, samples);
    for (size_t index = 0; index < impairments->radar_count; index++)
        add_wave(&impairments->radars[index], batch, amplitude, samples);
    for (size_t index = 0; index < impairments->impulses_count; index++)
        add_impulses(impairments, index, batch, amplitude, &state->left_samples[index], samples);
}

// The rays' angles are evenly spaced, from a random start, and their phases are random.
static double complex fading_gain(const struct fading *fading, uint64_t seed, double time_s)
{
    double complex gain = fading->doppler_hz > 0 ? 0 : 1;
    const uint64_t series = random_at(seed);
    for (uint64_t ray = 0; fading->doppler_hz > 0 && ray < FADING_RAYS; ray++) {
        const double angle =
            M_PI * ((double)ray + ldexp((double)random_at(series), -64)) / FADING_RAYS;
        const double cycles = ldexp((double)random_at(series + 1 + ray), -64);
        gain += unit_at(2 * M_PI * (cycles + fading->doppler_hz * cos(angle) * time_s)) /
                sqrt(FADING_RAYS);
    }
    return fading->spin_hz > 0
               ? gain * cos(2 * M_PI * (fading->spin_hz * time_s - fading->polarisation_cycles))
               : gain;
}

void apply_fading(const struct fading *fading, const struct signal_batch *batch, double delay_bits,
                  float complex *samples)
{
    if (fading->spin_hz == 0 && fading->doppler_hz == 0)
        return;
    const double first_sample = (double)batch->first_sample - delay_bits * batch->samples_per_bit;
    float complex gain = 0;
    for (size_t end = 0; end <= GENERATOR_BATCH_SAMPLES; end += FADING_STEP_SAMPLES) {
        const double time_s = (first_sample + (double)end) / batch->sample_rate_hz;
        const float complex next = (float complex)fading_gain(fading, batch->antenna_seed, time_s);
        for (size_t back = 1; end > 0 && back <= FADING_STEP_SAMPLES; back++)
            samples[end - back] *= next + (gain - next) * ((float)back / FADING_STEP_SAMPLES);
        gain = next;
    }
}
