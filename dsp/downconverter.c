#include "dsp/downconverter.h"

#include "dsp/resampling_filter.h"

static float complex *samples_of(struct chunk *chunk)
{
    return chunk->with_past + WIDEST_LANES;
}

void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings, const struct kernels *kernels)
{
    // Swapping I and Q mirrors the spectrum, so the signal is then on the other side.
    const double cycles_per_sample =
        (settings->swap_iq ? 1 : -1) * settings->offset_cycles_per_sample;
    *converter = (struct downconverter){
        .kernels = kernels,
        .format = settings->format,
        .cycles_per_sample = cycles_per_sample,
        .dc_block_samples = settings->keeps_dc ? 0 : dc_block_samples(settings->samples_per_bit)};
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        converter->oscillator[i] = phasor(i * cycles_per_sample);
    converter->halvings =
        resampling_halvings(settings->samples_per_bit, settings->passband_bit_rates);
    const double shrinkage = ldexp(1, -converter->halvings);
    converter->delay_samples =
        settings->delay_samples * shrinkage + HALVER_PAST / 2.0 * (1 - shrinkage);
}

size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy)
{
    struct chunk *chunk = &state->chunks[0];
    const size_t room = CHUNK_SAMPLES - chunk->filled;
    const size_t taken = fewer(count, room);
    *energy += (double)converter->kernels->decode(converter->format, raw, taken,
                                                  samples_of(chunk) + chunk->filled);
    // Too much is done between chunks for the CPU to see that the next one will be wanted.
    const size_t sample_bytes = iq_sample_bytes(converter->format);
    const size_t end_byte = fewer(count, taken + CHUNK_SAMPLES) * sample_bytes;
    for (size_t byte = taken * sample_bytes; byte < end_byte; byte += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)raw + byte);
    if (state->dc.to_remove != 0)
        converter->kernels->subtract(samples_of(chunk) + chunk->filled, taken, state->dc.to_remove);
    chunk->filled += taken;
    return taken;
}

// After two writes a rate holds nothing but zeros, and is passed over from then on. Otherwise,
// ending a slow link's stream would take hundreds of millions of samples.
void downconverter_write_silence(const struct downconverter *converter,
                                 struct downconverter_state *state)
{
    if (state->silent_writes / 2 <= converter->halvings)
        state->entry = state->silent_writes++ / 2;
    struct chunk *chunk = &state->chunks[state->entry];
    memset(samples_of(chunk) + chunk->filled, 0,
           (CHUNK_SAMPLES - chunk->filled) * sizeof(float complex));
    chunk->filled = CHUNK_SAMPLES;
}

static void measure_and_mix(const struct downconverter *converter,
                            struct downconverter_state *state, float complex *samples)
{
    if (converter->dc_block_samples > 0)
        dc_remover_measure(&state->dc, converter->kernels, converter->dc_block_samples, samples,
                           CHUNK_SAMPLES);
    if (converter->cycles_per_sample == 0)
        return;
    converter->kernels->mix(samples, CHUNK_SAMPLES, phasor(state->oscillator_cycles),
                            converter->oscillator);
    state->oscillator_cycles += CHUNK_SAMPLES * converter->cycles_per_sample;
    state->oscillator_cycles -= (double)(int64_t)state->oscillator_cycles;
}

const float complex *downconverter_read(const struct downconverter *converter,
                                        struct downconverter_state *state)
{
    struct chunk *chunk = &state->chunks[state->entry];
    if (state->entry == 0 && chunk->filled == CHUNK_SAMPLES)
        measure_and_mix(converter, state, samples_of(chunk));
    for (; chunk->filled == CHUNK_SAMPLES; chunk++) {
        chunk->filled = 0;
        if (chunk == &state->chunks[converter->halvings])
            return samples_of(chunk);
        float complex *past = samples_of(chunk) - HALVER_PAST;
        converter->kernels->halve(past, samples_of(&chunk[1]) + chunk[1].filled);
        chunk[1].filled += HALVER_OUTPUTS;
        memcpy(past, past + CHUNK_SAMPLES, HALVER_PAST * sizeof *past);
    }
    return NULL;
}
