// The signal is exp(j pi h sum_k a_k q(t - k)), with a_k = -1 or +1 for bit k, h the modulation
// index, t the time in bits, and q the phase pulse in dsp/cpm/premod.h, which rises from 0 to 1.
// The pulses of the PULSE_SPAN_BITS bits around the present come from a table, and the earlier
// bits' are complete, so they add to a phase accumulator. Each ray of a multipath channel is a
// transmitter of its own, with its delay, gain and Doppler shift. White Gaussian noise is added to
// their sum.
#include "dsp/sim/generator.h"

#include <math.h>

#include "dsp/base/kernels.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    BATCH_SAMPLES = 1024,
    SPAN_PATTERNS = 1 << PULSE_SPAN_BITS,
    STEP_BITS = 9, // the nearest of 512 steps a bit is within 0.002 rad at h = 0.7
    HISTORY_BITS = 1024,
};

_Static_assert(HISTORY_BITS > BATCH_SAMPLES / 2 + MAX_ECHO_DELAY_BITS + PULSE_SPAN_BITS,
               "a bit is forgotten before the last ray has sent it");

// Phases and times within a bit are fractions of 2^64, so they wrap by themselves and never drift.
struct ray {
    float amplitude;
    uint64_t bit_time;
    uint64_t phase, phase_step; // the carrier, and the completed pulses of the bits before the span
    unsigned span;              // the bits around the one being sent, the newest lowest
    int64_t next_bit;
};

struct generator {
    const struct base_kernels *kernels;
    enum iq_format format;
    struct bit_source source;
    RING(bool, history, HISTORY_BITS);
    int64_t drawn_bits;
    float noise_rms;
    struct noise_source noise;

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
}

// Returns the whole phase step of the bit that leaves the span. The bits before the first are
// zeros.
static uint64_t take_bit(struct generator *generator, struct ray *ray)
{
    const int64_t bit = ray->next_bit++;
    if (bit == generator->drawn_bits)
        RING_AT(generator->history, generator->drawn_bits++) =
            generator->source.next(generator->source.context);
    const bool oldest = ray->span >> (PULSE_SPAN_BITS - 1);
    const bool newest = bit >= 0 && RING_AT(generator->history, bit);
    ray->span = (ray->span << 1 | newest) % SPAN_PATTERNS;
    return oldest ? generator->bit_phase_step : -generator->bit_phase_step;
}

static void add_ray(struct generator *generator, const struct generator_settings *settings,
                    struct echo echo, double direct_amplitude)
{
    // In steps that a double holds exactly, so that the bit and the time within it agree.
    const double start_bits = -ldexp(round(ldexp(echo.delay_bits, 32)), -32);
    const int64_t early_bits = -llround(floor(start_bits));
    struct ray *ray = &generator->rays[generator->ray_count++];
    *ray = (struct ray){
        .amplitude = (float)(direct_amplitude * echo.gain),
        .bit_time = as_fraction(start_bits),
        // The zeros that it sends first take this phase off again.
        .phase = as_fraction(echo.phase_cycles) + (uint64_t)early_bits * generator->bit_phase_step,
        .phase_step = as_fraction((settings->frequency_offset_hz + echo.doppler_hz) /
                                  settings->sample_rate_hz),
        .next_bit = -early_bits};
    for (int bit = 0; bit <= PULSE_SPAN_BITS / 2; bit++)
        take_bit(generator, ray);
}

static void send_ray(struct generator *generator, struct ray *ray, float complex *samples)
{
    float cycles[BATCH_SAMPLES];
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
    generator->kernels->modulate(cycles, BATCH_SAMPLES, ray->amplitude, samples);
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
    if (generator->noise_rms > 0)
        generator->kernels->add_noise(&generator->noise, generator->noise_rms, BATCH_SAMPLES,
                                      generator->chunk);
    generator->chunk_left = BATCH_SAMPLES;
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
    double power = 1 + noise_to_signal;
    for (size_t echo = 0; echo < settings->echo_count; echo++)
        power += pow(settings->echoes[echo].gain, 2);
    const double amplitude = settings->rms_level / sqrt(power);
    generator->kernels = kernels;
    generator->format = settings->format;
    generator->source = source;
    generator->noise_rms = (float)(amplitude * sqrt(noise_to_signal));
    noise_source_seed(&generator->noise, settings->seed);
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
    uint8_t *next = samples;
    while (count > 0) {
        if (generator->chunk_left == 0)
            make_chunk(generator);
        const size_t taken = fewer(count, generator->chunk_left);
        generator->kernels->encode(generator->format,
                                   &generator->chunk[BATCH_SAMPLES - generator->chunk_left], taken,
                                   next);
        generator->chunk_left -= taken;
        next += taken * iq_sample_bytes(generator->format);
        count -= taken;
    }
}
