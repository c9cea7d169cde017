#include "dsp/generator.h"

#include <math.h>

#include "dsp/kernels/kernels.h"
#include "dsp/memory.h"
#include "dsp/numbers.h"

enum {
    MADE_AT_ONCE = 1024,
    SPAN_PATTERNS = 1 << PULSE_SPAN_BITS,
    STEP_BITS = 9, // the nearest of 512 steps a bit is within 0.002 rad at h = 0.7
};

// Phases and times within a bit are fractions of 2^64, so they wrap by themselves and never drift.
struct generator {
    const struct kernels *kernels;
    enum iq_format format;
    struct bit_source source;
    float signal_amplitude;
    float noise_rms;
    struct noise_source noise;

    uint64_t bit_time, bit_time_step;
    uint64_t phase, phase_step; // the carrier, and the whole turns of the bits before the span
    uint64_t bit_turn;
    unsigned span; // the bits around the one being sent, the newest lowest
    float span_cycles[SPAN_PATTERNS][1 << STEP_BITS];

    size_t chunk_left;
    float complex chunk[MADE_AT_ONCE];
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

// Returns the turn of the bit that leaves the span.
static uint64_t take_bit(struct generator *generator)
{
    const bool oldest = generator->span >> (PULSE_SPAN_BITS - 1);
    const bool newest = generator->source.next(generator->source.context);
    generator->span = (generator->span << 1 | newest) % SPAN_PATTERNS;
    return oldest ? generator->bit_turn : -generator->bit_turn;
}

static void make_chunk(struct generator *generator)
{
    float cycles[MADE_AT_ONCE];
    uint64_t phase = generator->phase;
    uint64_t bit_time = generator->bit_time;
    for (size_t i = 0; i < MADE_AT_ONCE; i++) {
        cycles[i] = (float)(phase >> 40) * 0x1p-24f +
                    generator->span_cycles[generator->span][bit_time >> (64 - STEP_BITS)];
        phase += generator->phase_step;
        bit_time += generator->bit_time_step;
        if (bit_time < generator->bit_time_step)
            phase += take_bit(generator);
    }
    generator->phase = phase;
    generator->bit_time = bit_time;

    const struct kernels *kernels = generator->kernels;
    kernels->modulate(cycles, MADE_AT_ONCE, generator->signal_amplitude, generator->chunk);
    if (generator->noise_rms > 0)
        kernels->add_noise(&generator->noise, generator->noise_rms, MADE_AT_ONCE, generator->chunk);
    generator->chunk_left = MADE_AT_ONCE;
}

struct generator *generator_create(const struct generator_settings *settings,
                                   struct bit_source source, struct error *error)
{
    const double samples_per_bit = settings->sample_rate_hz / settings->bit_rate_hz;
    if (!(samples_per_bit >= 2)) {
        error_set(error, "%g samples a bit are too few to generate: it takes 2", samples_per_bit);
        return NULL;
    }
    const struct kernels *kernels = kernels_select(settings->simd, error);
    struct generator *generator = kernels ? allocate_aligned(sizeof *generator, error) : NULL;
    if (!generator)
        return NULL;

    const double noise_to_signal =
        settings->has_noise ? samples_per_bit / pow(10, settings->ebn0_db / 10) : 0;
    const double amplitude = settings->rms_level / sqrt(1 + noise_to_signal);
    generator->kernels = kernels;
    generator->format = settings->format;
    generator->source = source;
    generator->signal_amplitude = (float)amplitude;
    generator->noise_rms = (float)(amplitude * sqrt(noise_to_signal));
    noise_source_seed(&generator->noise, settings->seed);
    generator->bit_time_step = as_fraction(1 / samples_per_bit);
    generator->phase_step = as_fraction(settings->frequency_offset_hz / settings->sample_rate_hz);
    generator->bit_turn = as_fraction(settings->mod_index / 2);
    tabulate_spans(generator, settings);
    for (int bit = 0; bit <= PULSE_SPAN_BITS / 2; bit++)
        take_bit(generator);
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
                                   &generator->chunk[MADE_AT_ONCE - generator->chunk_left], taken,
                                   next);
        generator->chunk_left -= taken;
        next += taken * iq_sample_bytes(generator->format);
        count -= taken;
    }
}
