// The signal is exp(j pi h sum_k a_k q(t - k)), with a_k = -1 or +1 for bit k, h the modulation
// index, t the time in bits, and q the phase pulse in dsp/cpm/premod.h, which rises from 0 to 1.
// The pulses of the PULSE_SPAN_BITS bits around the present come from a table, and the earlier
// bits' are complete, so they add to a phase accumulator. Each ray of a multipath channel is a
// transmitter of its own, with its delay, gain and Doppler shift. Interference and white Gaussian
// noise are added to their sum.
#include "dsp/sim/generator.h"

#include <math.h>

#include "dsp/base/kernels.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    BATCH_SAMPLES = GENERATOR_BATCH_SAMPLES,
    SPAN_PATTERNS = 1 << PULSE_SPAN_BITS,
    STEP_BITS = 9, // the nearest of 512 steps a bit is within 0.002 rad at h = 0.7
    HISTORY_BITS = 1024,
};

// A clock that wanders may be fast by MAX_CLOCK_SWING, a quarter.
_Static_assert(HISTORY_BITS >
                   (BATCH_SAMPLES / 2 + MAX_ECHO_DELAY_BITS + 1) * 5 / 4 + PULSE_SPAN_BITS,
               "a bit is forgotten before the last ray has sent it");

// Phases and times within a bit are fractions of 2^64, so they wrap by themselves and never drift.
struct ray {
    float amplitude;
    uint64_t bit_time;
    uint64_t phase, phase_step; // the carrier, and the completed pulses of the bits before the span
    unsigned span;              // the bits around the one being sent, the newest lowest
    int64_t next_bit;
    double delay_bits, overshoot_cycles;
};

struct generator {
    struct generator_settings settings;
    struct signal_batch batch;
    struct bit_source source;
    RING(bool, history, HISTORY_BITS);
    int64_t drawn_bits;
    int64_t lead_bits; // that the direct ray sends before the source's first, since it is delayed
    float noise_rms;
    struct noise_source noise;
    double direct_amplitude;
    struct impulse_state impulses;

    uint64_t bit_time_step, bit_phase_step;
    float span_cycles[SPAN_PATTERNS][1 << STEP_BITS];
    size_t ray_count;
    struct ray rays[1 + MAX_ECHOES];

    size_t chunk_left;
    float complex chunk[BATCH_SAMPLES];
};

static uint64_t as_fraction(double cycles)
{
    return 2 * (uint64_t)ldexp(cycles - floor(cycles), 63);
}

// The phase that follows a step of the frequency from 0 to 1, in units of pi h.
static double step_response(const struct phase_pulse *pulse, double time_bits)
{
    double sum = 0;
    for (int bit = 0; bit <= PULSE_SPAN_BITS; bit++)
        sum += phase_pulse_at(pulse, time_bits - bit);
    return sum;
}

// Moves each edge within the span: a rising one later, and a falling one earlier. An edge is a step
// of 2.
static void tabulate_asymmetry(struct generator *generator, const struct phase_pulse *pulse)
{
    const double shift_bits = generator->settings.impairments.asymmetry_bits / 2;
    const double mod_index = generator->settings.mod_index;
    for (int step = 0; step < 1 << STEP_BITS; step++) {
        for (int age = 0; age < PULSE_SPAN_BITS - 1; age++) {
            const int bits_ago = age - PULSE_SPAN_BITS / 2;
            const double since_bits = ldexp(step + 0.5, -STEP_BITS) + bits_ago;
            const double on_time = step_response(pulse, since_bits);
            const double rising = step_response(pulse, since_bits - shift_bits) - on_time;
            const double falling = on_time - step_response(pulse, since_bits + shift_bits);
            for (int span = 0; span < SPAN_PATTERNS; span++)
                if ((span ^ span >> 1) >> age & 1)
                    generator->span_cycles[span][step] +=
                        (float)(mod_index * (span >> age & 1 ? rising : falling));
        }
    }
}

static void tabulate_spans(struct generator *generator, const struct generator_settings *settings)
{
    struct phase_pulse pulse;
    phase_pulse_design(&pulse, settings->premod);
    for (int step = 0; step < 1 << STEP_BITS; step++) {
        for (int age = 0; age < PULSE_SPAN_BITS; age++) {
            const int bits_ago = age - PULSE_SPAN_BITS / 2;
            const double share = phase_pulse_at(&pulse, ldexp(step + 0.5, -STEP_BITS) + bits_ago);
            const float cycles = (float)(share * settings->mod_index / 2);
            for (int span = 0; span < SPAN_PATTERNS; span++)
                generator->span_cycles[span][step] += span >> age & 1 ? cycles : -cycles;
        }
    }
    if (settings->impairments.asymmetry_bits != 0)
        tabulate_asymmetry(generator, &pulse);
}

// The lead is counted back from the source's first bit, so that it is the same at any delay. Before
// it there are zeros.
static bool bit_at(const struct generator *generator, int64_t bit)
{
    if (bit >= 0)
        return RING_AT(generator->history, bit);
    return bit >= -generator->lead_bits &&
           random_at(~random_at(generator->settings.seed) + (uint64_t)bit) & 1;
}

// Returns the whole phase step of the bit that leaves the span.
static uint64_t take_bit(struct generator *generator, struct ray *ray)
{
    const int64_t bit = ray->next_bit++;
    if (bit == generator->drawn_bits)
        RING_AT(generator->history, generator->drawn_bits++) =
            generator->source.next(generator->source.context);
    const bool oldest = ray->span >> (PULSE_SPAN_BITS - 1);
    ray->span = (ray->span << 1 | bit_at(generator, bit)) % SPAN_PATTERNS;
    return oldest ? generator->bit_phase_step : -generator->bit_phase_step;
}

static void add_ray(struct generator *generator, const struct generator_settings *settings,
                    struct echo echo, double direct_amplitude)
{
    const struct clock_wander wander = settings->impairments.wander;
    echo.delay_bits += settings->delay_bits;
    double late_bits = echo.delay_bits;
    if (wander.peak_bits > 0)
        late_bits += wander.peak_bits * sin(2 * M_PI * echo.delay_bits / wander.period_bits);
    // In steps that a double holds exactly, so that the bit and the time within it agree.
    const double start_bits = -ldexp(round(ldexp(late_bits, 32)), -32);
    const int64_t early_bits = -llround(floor(start_bits));
    if (generator->ray_count == 0)
        generator->lead_bits = early_bits;
    const uint64_t zeros = (uint64_t)(early_bits - generator->lead_bits);
    struct ray *ray = &generator->rays[generator->ray_count++];
    *ray =
        (struct ray){.amplitude = (float)(direct_amplitude * echo.gain),
                     .bit_time = as_fraction(start_bits),
                     // The zeros that it sends first take this phase off again.
                     .phase = as_fraction(echo.phase_cycles) + zeros * generator->bit_phase_step,
                     .phase_step = as_fraction((settings->frequency_offset_hz + echo.doppler_hz) /
                                               settings->sample_rate_hz),
                     .next_bit = -early_bits,
                     .delay_bits = echo.delay_bits};
    for (int bit = 0; bit <= PULSE_SPAN_BITS / 2; bit++)
        take_bit(generator, ray);
}

static void modulate_steadily(struct generator *generator, struct ray *ray, float *cycles)
{
    uint64_t phase = ray->phase;
    uint64_t bit_time = ray->bit_time;
    for (size_t i = 0; i < BATCH_SAMPLES; i++) {
        cycles[i] = (float)(phase >> 40) * 0x1p-24f +
                    generator->span_cycles[ray->span][bit_time >> (64 - STEP_BITS)];
        phase += ray->phase_step;
        bit_time += generator->bit_time_step;
        if (bit_time < generator->bit_time_step)
            phase += take_bit(generator, ray);
    }
    ray->phase = phase;
    ray->bit_time = bit_time;
}

// What the span's oldest bit, and the edge after it, have added to the phase.
static double leaving_cycles(const struct generator_settings *settings, unsigned span)
{
    const bool oldest = span >> (PULSE_SPAN_BITS - 1), next = span >> (PULSE_SPAN_BITS - 2) & 1;
    const double lost_bits = oldest != next ? settings->impairments.asymmetry_bits : 0;
    return settings->mod_index / 2 * ((oldest ? 1 : -1) - lost_bits);
}

// The same with the faults of the modulation, which takes longer. The overshoot is the frequency
// through a high-pass filter of one pole, so its phase is the frequency's leaky integral.
static void modulate_unsteadily(struct generator *generator, struct ray *ray, float *cycles)
{
    const struct clock_wander wander = generator->settings.impairments.wander;
    const struct overshoot overshoot = generator->settings.impairments.overshoot;
    const double samples_per_bit = generator->batch.samples_per_bit;
    const double settling_samples = overshoot.time_constant_bits * samples_per_bit;
    const double decay = settling_samples > 0 ? exp(-1 / settling_samples) : 0;
    const double gain = overshoot.share * settling_samples * (1 - decay);
    const double wander_radians = // in a sample
        wander.peak_bits > 0 ? 2 * M_PI / (wander.period_bits * samples_per_bit) : 0;
    const double first_sample =
        (double)generator->batch.first_sample - ray->delay_bits * samples_per_bit;
    const double complex turn = unit_at(wander_radians);
    double complex ahead_bits = wander.peak_bits * unit_at(wander_radians * first_sample);

    for (size_t i = 0; i < BATCH_SAMPLES; i++) {
        const float before = generator->span_cycles[ray->span][ray->bit_time >> (64 - STEP_BITS)];
        cycles[i] = (float)(ray->phase >> 40) * 0x1p-24f + before + (float)ray->overshoot_cycles;
        const double gained_bits = cimag(ahead_bits * turn) - cimag(ahead_bits);
        const uint64_t step = generator->bit_time_step + (uint64_t)(int64_t)(gained_bits * 0x1p64);
        ahead_bits *= turn;
        ray->phase += ray->phase_step;
        ray->bit_time += step;
        double left_cycles = 0;
        if (ray->bit_time < step) {
            left_cycles = leaving_cycles(&generator->settings, ray->span);
            ray->phase += as_fraction(left_cycles);
            take_bit(generator, ray);
        }
        const float after = generator->span_cycles[ray->span][ray->bit_time >> (64 - STEP_BITS)];
        ray->overshoot_cycles =
            decay * ray->overshoot_cycles + gain * ((double)(after - before) + left_cycles);
    }
}

static void send_ray(struct generator *generator, struct ray *ray, float complex *samples)
{
    const struct impairments *faults = &generator->settings.impairments;
    float cycles[BATCH_SAMPLES];
    if (faults->wander.peak_bits > 0 || faults->asymmetry_bits != 0 || faults->overshoot.share != 0)
        modulate_unsteadily(generator, ray, cycles);
    else
        modulate_steadily(generator, ray, cycles);
    impair_carrier(faults, &generator->batch, ray->delay_bits, cycles);
    generator->batch.kernels->modulate(cycles, BATCH_SAMPLES, ray->amplitude, samples);
    key_bursts(faults, &generator->batch, ray->delay_bits, samples);
}

static void make_chunk(struct generator *generator)
{
    send_ray(generator, &generator->rays[0], generator->chunk);
    for (size_t ray = 1; ray < generator->ray_count; ray++) {
        float complex echo[BATCH_SAMPLES];
        send_ray(generator, &generator->rays[ray], echo);
        for (size_t i = 0; i < BATCH_SAMPLES; i++)
            generator->chunk[i] += echo[i];
    }
    apply_fading(&generator->settings.impairments.fading, &generator->batch,
                 generator->settings.delay_bits, generator->chunk);
    add_interference(&generator->settings.impairments, &generator->batch,
                     generator->direct_amplitude, &generator->impulses, generator->chunk);
    if (generator->noise_rms > 0)
        generator->batch.kernels->add_noise(&generator->noise, generator->noise_rms, BATCH_SAMPLES,
                                            generator->chunk);
    generator->chunk_left = BATCH_SAMPLES;
    generator->batch.first_sample += BATCH_SAMPLES;
}

struct generator *generator_create(const struct generator_settings *settings,
                                   struct bit_source source, struct error *error)
{
    const double samples_per_bit = settings->sample_rate_hz / settings->bit_rate_hz;
    if (!(samples_per_bit >= 2)) {
        error_set(error, "%g samples a bit are too few to generate: it takes 2", samples_per_bit);
        return NULL;
    }
    const struct base_kernels *kernels = base_kernels_for(settings->simd);
    struct generator *generator =
        simd_check(settings->simd, error) ? allocate_aligned(sizeof *generator, error) : NULL;
    if (!generator)
        return NULL;

    const double noise_to_signal =
        settings->has_noise ? samples_per_bit / pow(10, settings->ebn0_db / 10) : 0;
    double power = 1 + noise_to_signal + interference_power(&settings->impairments);
    for (size_t echo = 0; echo < settings->echo_count; echo++)
        power += pow(settings->echoes[echo].gain, 2);
    const double amplitude = settings->rms_level / sqrt(power);
    const uint64_t antenna_seed = settings->antenna
                                      ? random_at(random_at(settings->seed) - settings->antenna)
                                      : settings->seed;
    generator->settings = *settings;
    generator->batch = (struct signal_batch){kernels, settings->sample_rate_hz, samples_per_bit,
                                             .seed = settings->seed, .antenna_seed = antenna_seed};
    generator->direct_amplitude = amplitude;
    generator->source = source;
    generator->noise_rms = (float)(amplitude * sqrt(noise_to_signal));
    noise_source_seed(&generator->noise, antenna_seed);
    generator->bit_time_step = as_fraction(1 / samples_per_bit);
    generator->bit_phase_step = as_fraction(settings->mod_index / 2);
    tabulate_spans(generator, settings);
    add_ray(generator, settings, (struct echo){.gain = 1}, amplitude);
    for (size_t echo = 0; echo < settings->echo_count; echo++)
        add_ray(generator, settings, settings->echoes[echo], amplitude);
    return generator;
}

void generator_destroy(struct generator *generator)
{
    free(generator);
}

void generator_fill(struct generator *generator, void *samples, size_t count)
{
    const enum iq_format format = generator->settings.format;
    uint8_t *next = samples;
    while (count > 0) {
        if (generator->chunk_left == 0)
            make_chunk(generator);
        const size_t taken = fewer(count, generator->chunk_left);
        generator->batch.kernels->encode(
            format, &generator->chunk[BATCH_SAMPLES - generator->chunk_left], taken, next);
        generator->chunk_left -= taken;
        next += taken * iq_sample_bytes(format);
        count -= taken;
    }
}
