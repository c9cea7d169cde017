#include "dsp/frontend/downconverter.h"

#include "dsp/frontend/resampler.h"

enum {
    // Too much is done between chunks for the CPU to see that more will be wanted.
    FETCH_AHEAD_CHUNKS = 2
};

void downconverter_tune(struct downconverter *converter, double offset_cycles_per_sample)
{
    const double cycles_per_sample =
        nco_cycles_per_sample(offset_cycles_per_sample, converter->swap_iq);
    const float gain = is_within_capture(cycles_per_sample) ? 1 : 0;
    converter->mixes = cycles_per_sample != 0;
    converter->turn_per_chunk =
        cexp(2 * M_PI * CHUNK_SAMPLES * cycles_per_sample * (double complex)I);
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        nco_set(&converter->nco, i, gain * phasor(i * cycles_per_sample));
}

void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings,
                          const struct frontend_kernels *kernels)
{
    *converter = (struct downconverter){
        .kernels = kernels,
        .format = settings->format,
        .swap_iq = settings->swap_iq,
        .dc = {settings->keeps_dc ? 0 : dc_block_samples(settings->samples_per_bit),
               settings->trusts_mean_as_dc}};
    downconverter_tune(converter, settings->offset_cycles_per_sample);
    converter->halvings =
        resampling_halvings(settings->samples_per_bit, settings->passband_bit_rates);
    const double shrinkage = ldexp(1, -converter->halvings);
    converter->delay_samples =
        settings->delay_samples * shrinkage + HALF_BAND_PAST / 2.0 * (1 - shrinkage);
}

// Takes room for the output of a stage: in the next stage's chunk, or after the last in `output`.
static float complex *claim_room(const struct downconverter *converter,
                                 struct downconverter_state *state, int stage,
                                 struct downconverted *output)
{
    const size_t count = converter->halvings > 0 ? CHUNK_SAMPLES / 2 : CHUNK_SAMPLES;
    if (stage + 1 >= converter->halvings)
        return output->samples + (output->count += count) - count;
    struct chunk *next = &state->chunks[stage + 1];
    return next->samples + (next->filled += count) - count;
}

static void halve_full_chunks(const struct downconverter *converter,
                              struct downconverter_state *state, int stage,
                              struct downconverted *output)
{
    for (; stage < converter->halvings && state->chunks[stage].filled == CHUNK_SAMPLES; stage++) {
        struct chunk *chunk = &state->chunks[stage];
        converter->kernels->decimate(&chunk->half_band, chunk->samples,
                                     claim_room(converter, state, stage, output));
        chunk->filled = 0;
    }
}

struct raw_chunk {
    enum iq_format format;
    const void *samples;
    const void *later; // a chunk that will be wanted soon, or this one again
    float complex dc;
};

// Returns the chunk's energy.
static float convert(const struct downconverter *converter, struct downconverter_state *state,
                     struct raw_chunk raw, struct downconverted *output)
{
    const size_t block_samples = converter->dc.block_samples;
    const double complex start = 1 + state->nco_less_one;
    float complex sums[CHUNK_SAMPLES / DC_BLOCK_POINTS];
    const struct downconversion job = {
        .format = raw.format,
        .sum_samples = block_samples > 0 ? fewer(block_samples, CHUNK_SAMPLES) : CHUNK_SAMPLES,
        .sums = sums,
        .dc = raw.dc,
        .nco = converter->mixes ? &converter->nco : NULL,
        .start = (float complex)start,
        .half_band = converter->halvings > 0 ? &state->chunks[0].half_band : NULL,
        .later_raw = raw.later};
    const float energy =
        converter->kernels->downconvert(&job, raw.samples, claim_room(converter, state, 0, output));
    // A step of Newton's keeps its size at 1.
    const double size_squared = creal(start * conj(start));
    state->nco_less_one = start * converter->turn_per_chunk * (1.5 - size_squared / 2) - 1;
    state->chunks[0].filled = 0;
    if (block_samples > 0)
        dc_remover_take(&state->dc, converter->kernels, &converter->dc,
                        &(struct dc_chunk){raw.format, raw.samples, sums, job.sum_samples});
    halve_full_chunks(converter, state, 1, output);
    return energy;
}

size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy,
                           struct downconverted *output)
{
    const enum iq_format format = converter->format;
    const size_t sample_bytes = iq_sample_bytes(format);
    struct chunk *chunk = &state->chunks[0];
    const size_t taken = fewer(count, CHUNK_SAMPLES - chunk->filled);
    if (taken == CHUNK_SAMPLES) {
        const size_t ahead = fewer(count - taken, (size_t)FETCH_AHEAD_CHUNKS * CHUNK_SAMPLES);
        const struct raw_chunk in_place = {format, raw, (const uint8_t *)raw + ahead * sample_bytes,
                                           state->dc.estimate.to_remove};
        *energy += (double)convert(converter, state, in_place, output);
        return taken;
    }

    float complex decoded[CHUNK_SAMPLES];
    *energy += (double)converter->kernels->base->decode(format, raw, taken, decoded);
    memcpy((uint8_t *)chunk->samples + chunk->filled * sample_bytes, raw, taken * sample_bytes);
    chunk->filled += taken;
    if (chunk->filled == CHUNK_SAMPLES)
        convert(converter, state,
                (struct raw_chunk){format, chunk->samples, chunk->samples,
                                   state->dc.estimate.to_remove},
                output);
    return taken;
}

// The DC is taken off here, since the zeros have none.
static void pad_raw_chunk(const struct downconverter *converter, struct downconverter_state *state,
                          struct downconverted *output)
{
    const struct chunk *chunk = &state->chunks[0];
    float complex padded[CHUNK_SAMPLES] = {0};
    converter->kernels->base->decode(converter->format, chunk->samples, chunk->filled, padded);
    for (size_t at = 0; at < chunk->filled; at++)
        padded[at] -= state->dc.estimate.to_remove;
    convert(converter, state, (struct raw_chunk){IQ_CF32, padded, padded, 0}, output);
}

// After two writes a stage holds nothing but zeros, and is passed over from then on. Otherwise,
// ending a slow link's stream would take hundreds of millions of samples.
void downconverter_write_silence(const struct downconverter *converter,
                                 struct downconverter_state *state, struct downconverted *output)
{
    const int stage = state->silent_writes / 2;
    state->silent_writes += stage + 1 < converter->halvings;
    if (stage == 0) {
        pad_raw_chunk(converter, state, output);
        return;
    }
    struct chunk *chunk = &state->chunks[stage];
    memset(chunk->samples + chunk->filled, 0,
           (CHUNK_SAMPLES - chunk->filled) * sizeof(float complex));
    chunk->filled = CHUNK_SAMPLES;
    halve_full_chunks(converter, state, stage, output);
}
