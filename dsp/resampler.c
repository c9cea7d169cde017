// One polyphase stage serves every ratio: liquid-dsp designs the filter and computes each output
// as one dot product. The filter only has to protect the channel, a third of the output's band,
// so it costs about six taps for each input sample however far the rate falls.
#include "dsp/resampler.h"

#include <liquid/liquid.h>

#include "dsp/memory.h"
#include "dsp/numbers.h"

#define STOPBAND_DB 55.0f // as much as the channel filter gives
// Of the lower of the two rates. It bounds the filter's length when the channel fills the band.
#define NARROWEST_TRANSITION 0.15

enum {
    // Timing is then within 1/256 of an output sample, an error 48 dB down at the channel's edge.
    PHASES_PER_OUTPUT = 128,
    // Samples are mixed in chunks at fixed places, so that rounding does not depend on the cuts.
    CHUNK_SAMPLES = 128,
    WORKING_SAMPLES = 2048, // beyond the filter's own length; these stay in the first-level cache
    FRACTION_BITS = 32,
    TAP_MULTIPLE = 4, // liquid's vector loop takes this many at a time
};

struct resampler_state {
    struct cell_samples cell;
    float complex outputs[CELL_SAMPLES]; // the cell being made, in the order of time
    size_t output_count;
    size_t written;    // in `samples`
    size_t mixed;      // of those, the ones that are ready for the filter
    uint64_t position; // of the next output's first tap in `samples`, in fixed point
    double chunk_cycles;
    float complex samples[];
};

struct resampler {
    const struct kernels *kernels;
    enum iq_format format;
    // Swapping I and Q mirrors the spectrum, as conjugating does. That commutes with a real filter,
    // so it is left until the output, and the oscillator runs the other way.
    float imaginary_sign;
    double cycles_per_sample;
    float complex oscillator[CHUNK_SAMPLES];

    uint64_t step; // input samples for each output, in fixed point
    unsigned taps, phases;
    dotprod_crcf *bank;

    size_t capacity, state_bytes;
    struct resampler_state *state, *saved;
};

static float complex phasor(double cycles)
{
    return complex_of((float)cos(2 * M_PI * cycles), (float)sin(2 * M_PI * cycles));
}

static void size_filter(struct resampler *resampler, const struct resampler_settings *settings)
{
    const double ratio = settings->samples_per_bit / SAMPLES_PER_BIT;
    const double band = fmin(settings->samples_per_bit, SAMPLES_PER_BIT);
    const double transition =
        fmax(band - 2 * settings->passband_bit_rates, NARROWEST_TRANSITION * band);
    const unsigned taps = estimate_req_filter_len(
        (float)fmin(transition / settings->samples_per_bit, 0.5), STOPBAND_DB);
    resampler->taps = (taps + TAP_MULTIPLE - 1) / TAP_MULTIPLE * TAP_MULTIPLE;
    resampler->phases = (unsigned)ceil(PHASES_PER_OUTPUT / ratio);
    resampler->step = (uint64_t)llround(ldexp(ratio, FRACTION_BITS));
}

// Phase p gives the signal p / phases of a sample after tap number taps / 2 - 1.
static bool design_bank(struct resampler *resampler, struct error *error)
{
    const unsigned taps = resampler->taps;
    const unsigned phases = resampler->phases;
    const unsigned length = taps * phases + 1;
    float *prototype = allocate_aligned((length + taps) * sizeof *prototype, error);
    resampler->bank = allocate_aligned(phases * sizeof(dotprod_crcf), error);
    if (!prototype || !resampler->bank) {
        free(prototype);
        return false;
    }

    const double cutoff = 0.5 / fmax(1, resampler_step_samples(resampler));
    liquid_firdes_kaiser(length, (float)(cutoff / phases), STOPBAND_DB, 0, prototype);
    float *coefficients = prototype + length;
    for (unsigned phase = 0; phase < phases; phase++) {
        for (unsigned tap = 0; tap < taps; tap++)
            coefficients[tap] = (float)(2 * cutoff) * prototype[(tap + 1) * phases - phase];
        resampler->bank[phase] = dotprod_crcf_create(coefficients, taps);
    }
    free(prototype);
    return true;
}

struct resampler *resampler_create(const struct resampler_settings *settings,
                                   const struct kernels *kernels, struct error *error)
{
    struct resampler *resampler = allocate_aligned(sizeof *resampler, error);
    if (!resampler)
        return NULL;
    resampler->kernels = kernels;
    resampler->format = settings->format;
    resampler->imaginary_sign = settings->swap_iq ? -1 : 1;
    resampler->cycles_per_sample =
        (settings->swap_iq ? 1 : -1) * settings->offset_cycles_per_sample;
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        resampler->oscillator[i] = phasor(i * resampler->cycles_per_sample);

    size_filter(resampler, settings);
    resampler->capacity = 2 * (size_t)resampler->taps + WORKING_SAMPLES;
    resampler->state_bytes =
        sizeof(struct resampler_state) + resampler->capacity * sizeof(float complex);
    resampler->state = allocate_aligned(resampler->state_bytes, error);
    resampler->saved = allocate_aligned(resampler->state_bytes, error);
    if (!resampler->state || !resampler->saved || !design_bank(resampler, error)) {
        resampler_destroy(resampler);
        return NULL;
    }
    resampler_reset(resampler);
    return resampler;
}

void resampler_destroy(struct resampler *resampler)
{
    if (!resampler)
        return;
    for (unsigned phase = 0; resampler->bank && phase < resampler->phases; phase++)
        if (resampler->bank[phase])
            dotprod_crcf_destroy(resampler->bank[phase]);
    free(resampler->bank);
    free(resampler->state);
    free(resampler->saved);
    free(resampler);
}

void resampler_reset(struct resampler *resampler)
{
    struct resampler_state *state = memset(resampler->state, 0, resampler->state_bytes);
    // Zeros before the first sample centre the first output on it.
    state->written = state->mixed = resampler->taps / 2 - 1;
    // Half a phase ahead, so that cutting the position short picks the nearest phase.
    state->position = ((uint64_t)1 << (FRACTION_BITS - 1)) / resampler->phases;
}

// Returns the room left, after dropping the samples that no output will need if it has run out.
static size_t make_room(struct resampler *resampler)
{
    struct resampler_state *state = resampler->state;
    if (state->written == resampler->capacity) {
        const size_t spent = state->position >> FRACTION_BITS;
        state->position -= (uint64_t)spent << FRACTION_BITS;
        state->written -= spent;
        state->mixed -= spent;
        memmove(state->samples, state->samples + spent, state->written * sizeof *state->samples);
    }
    return resampler->capacity - state->written;
}

static void mix_written(struct resampler *resampler, size_t count)
{
    struct resampler_state *state = resampler->state;
    state->written += count;
    if (resampler->cycles_per_sample == 0)
        state->mixed = state->written;
    for (; state->written - state->mixed >= CHUNK_SAMPLES; state->mixed += CHUNK_SAMPLES) {
        resampler->kernels->mix(state->samples + state->mixed, CHUNK_SAMPLES,
                                phasor(state->chunk_cycles), resampler->oscillator);
        state->chunk_cycles += CHUNK_SAMPLES * resampler->cycles_per_sample;
        state->chunk_cycles -= (double)(int64_t)state->chunk_cycles;
    }
}

size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy)
{
    const size_t room = make_room(resampler);
    const size_t taken = count < room ? count : room;
    float complex *end = resampler->state->samples + resampler->state->written;
    *energy += (double)resampler->kernels->decode(resampler->format, raw, taken, end);
    mix_written(resampler, taken);
    return taken;
}

void resampler_write_silence(struct resampler *resampler)
{
    const size_t room = make_room(resampler);
    memset(resampler->state->samples + resampler->state->written, 0, room * sizeof(float complex));
    mix_written(resampler, room);
}

const struct cell_samples *resampler_next(struct resampler *resampler)
{
    struct resampler_state *state = resampler->state;
    if (state->mixed < resampler->taps)
        return NULL;
    const uint64_t end = (uint64_t)(state->mixed - resampler->taps + 1) << FRACTION_BITS;
    const uint64_t step = resampler->step;
    const uint64_t phases = resampler->phases;
    uint64_t position = state->position;
    size_t made = state->output_count;
    for (; made < CELL_SAMPLES && position < end; made++, position += step)
        dotprod_crcf_execute(resampler->bank[(uint32_t)position * phases >> FRACTION_BITS],
                             state->samples + (position >> FRACTION_BITS), &state->outputs[made]);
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
    return ldexp((double)resampler->step, -FRACTION_BITS);
}

void resampler_save(struct resampler *resampler)
{
    memcpy(resampler->saved, resampler->state, resampler->state_bytes);
}

void resampler_restore(struct resampler *resampler)
{
    memcpy(resampler->state, resampler->saved, resampler->state_bytes);
}
