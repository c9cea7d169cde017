// After the downconverter, one polyphase stage serves every ratio: liquid-dsp designs the filter
// and computes each output as one dot product. The filter only has to protect the channel, a third
// of the output's band, which keeps it to about five taps for each of its input samples.
#include "dsp/resampler.h"

#include <liquid/liquid.h>

#include "dsp/numbers.h"

#define STOPBAND_DB 55.0f // as much as the channel filter gives
// Of the lower of the two rates. It bounds the filter's length when the channel fills the band.
#define NARROWEST_TRANSITION 0.15

enum {
    // Timing is then within 1/256 of an output sample, an error 48 dB down at the channel's edge.
    PHASES_PER_OUTPUT = 128,
    MAX_PHASES = 3 * PHASES_PER_OUTPUT, // at 2.5 samples a bit
    MAX_TAPS = 256,                     // the widest channel needs 200
    FRACTION_BITS = 32,
};

struct resampler_state {
    struct downconverter_state converter;
    _Alignas(CACHE_LINE_BYTES) struct cell_samples cell;
    float complex outputs[CELL_SAMPLES]; // the cell being made, in the order of time
    float complex inputs[MAX_TAPS + CHUNK_SAMPLES];
    size_t output_count, input_count;
    uint64_t position; // of the next output's first tap in `inputs`, in fixed point
};

struct resampler {
    struct resampler_state state, saved;
    struct downconverter converter;
    float imaginary_sign;
    uint64_t step; // inputs for each output, in fixed point
    unsigned taps, phases;
    dotprod_crcf bank[MAX_PHASES];
};

static void size_filter(struct resampler *resampler, double samples_per_bit,
                        double passband_bit_rates)
{
    const double band = fmin(samples_per_bit, SAMPLES_PER_BIT);
    const double transition = fmax(band - 2 * passband_bit_rates, NARROWEST_TRANSITION * band);
    const unsigned taps =
        estimate_req_filter_len((float)fmin(transition / samples_per_bit, 0.5), STOPBAND_DB);
    resampler->taps = (taps + 2) / 2 * 2; // even, and the estimate was rounded down
    resampler->phases = (unsigned)ceil(PHASES_PER_OUTPUT * SAMPLES_PER_BIT / samples_per_bit);
    resampler->step = (uint64_t)llround(ldexp(samples_per_bit / SAMPLES_PER_BIT, FRACTION_BITS));
}

// Phase p gives the signal p / phases of a sample after tap number taps / 2 - 1.
static bool design_bank(struct resampler *resampler, struct error *error)
{
    const unsigned taps = resampler->taps;
    const unsigned phases = resampler->phases;
    const unsigned length = taps * phases + 1;
    float *prototype = allocate_aligned(length * sizeof *prototype, error);
    if (!prototype)
        return false;

    const double cutoff = 0.5 / fmax(1, ldexp((double)resampler->step, -FRACTION_BITS));
    liquid_firdes_kaiser(length, (float)(cutoff / phases), STOPBAND_DB, 0, prototype);
    for (unsigned phase = 0; phase < phases; phase++) {
        float coefficients[MAX_TAPS];
        for (unsigned tap = 0; tap < taps; tap++)
            coefficients[tap] = (float)(2 * cutoff) * prototype[(tap + 1) * phases - phase];
        resampler->bank[phase] = dotprod_crcf_create(coefficients, taps);
    }
    free(prototype);
    return true;
}

struct resampler *resampler_create(const struct front_end_settings *settings,
                                   const struct kernels *kernels, struct error *error)
{
    struct resampler *resampler = allocate_aligned(sizeof *resampler, error);
    if (!resampler)
        return NULL;
    downconverter_design(&resampler->converter, settings, kernels);
    resampler->imaginary_sign = settings->swap_iq ? -1 : 1;
    size_filter(resampler, ldexp(settings->samples_per_bit, -resampler->converter.halvings),
                settings->passband_bit_rates);
    if (!design_bank(resampler, error)) {
        resampler_destroy(resampler);
        return NULL;
    }
    resampler_reset(resampler);
    return resampler;
}

void resampler_destroy(struct resampler *resampler)
{
    for (unsigned phase = 0; resampler && phase < resampler->phases; phase++)
        if (resampler->bank[phase])
            dotprod_crcf_destroy(resampler->bank[phase]);
    free(resampler);
}

void resampler_reset(struct resampler *resampler)
{
    struct resampler_state *state = memset(&resampler->state, 0, sizeof resampler->state);
    // Zeros before the first sample centre the first output on it.
    state->input_count = resampler->taps / 2 - 1;
    // The half phase makes cutting the position short pick the nearest phase.
    const double start = resampler->converter.delay_samples + 0.5 / resampler->phases;
    state->position = (uint64_t)ldexp(start, FRACTION_BITS);
}

// Fewer inputs than the filter is long are still needed, since resampler_next has returned NULL.
static void take_chunk(struct resampler *resampler)
{
    struct resampler_state *state = &resampler->state;
    const float complex *chunk = downconverter_read(&resampler->converter, &state->converter);
    if (!chunk)
        return;
    const size_t first_needed = state->position >> FRACTION_BITS;
    const size_t spent = fewer(first_needed, state->input_count);
    const size_t kept = state->input_count - spent;
    memmove(state->inputs, state->inputs + spent, kept * sizeof *chunk);
    memmove(state->inputs + kept, chunk, CHUNK_SAMPLES * sizeof *chunk); // gcc inlines memcpy badly
    state->position -= (uint64_t)spent << FRACTION_BITS;
    state->input_count = kept + CHUNK_SAMPLES;
}

size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy)
{
    const size_t taken =
        downconverter_write(&resampler->converter, &resampler->state.converter, raw, count, energy);
    take_chunk(resampler);
    return taken;
}

void resampler_write_silence(struct resampler *resampler)
{
    downconverter_write_silence(&resampler->converter, &resampler->state.converter);
    take_chunk(resampler);
}

const struct cell_samples *resampler_next(struct resampler *resampler)
{
    struct resampler_state *state = &resampler->state;
    if (state->input_count < resampler->taps)
        return NULL;
    const uint64_t end = (uint64_t)(state->input_count - resampler->taps + 1) << FRACTION_BITS;
    const uint64_t step = resampler->step;
    const uint64_t phases = resampler->phases;
    uint64_t position = state->position;
    size_t made = state->output_count;
    for (; made < CELL_SAMPLES && position < end; made++, position += step)
        dotprod_crcf_execute(resampler->bank[(uint32_t)position * phases >> FRACTION_BITS],
                             state->inputs + (position >> FRACTION_BITS), &state->outputs[made]);
    state->position = position;
    state->output_count = made % CELL_SAMPLES;
    if (made < CELL_SAMPLES)
        return NULL;

    const float imaginary_sign = resampler->imaginary_sign;
    for (size_t i = 0; i < SAMPLES_PER_BIT; i++) {
        for (size_t bit = 0; bit < CELL_BITS; bit++) {
            const float complex output = state->outputs[bit * SAMPLES_PER_BIT + i];
            state->cell.re[i][bit] = crealf(output);
            state->cell.im[i][bit] = cimagf(output) * imaginary_sign;
        }
    }
    return &state->cell;
}

double resampler_step_samples(const struct resampler *resampler)
{
    return ldexp((double)resampler->step, resampler->converter.halvings - FRACTION_BITS);
}

void resampler_save(struct resampler *resampler)
{
    resampler->saved = resampler->state;
}

void resampler_restore(struct resampler *resampler)
{
    resampler->state = resampler->saved;
}
