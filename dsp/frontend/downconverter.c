// The downconverter on the CPU. One kernel takes a chunk as far as the first decimator's output,
// and each later decimator runs whenever it has gathered a chunk.
#include "dsp/frontend/downconverter.h"

// The least ratio of a decimator's input rate to the passband's edge. Aliases then come from above
// 0.45 of the input rate, where the half-band filter is 55 dB down.
#define LEAST_RATE_TO_DECIMATE 20.0

enum {
    // So much is done between chunks that the CPU's own prefetcher does not run ahead.
    FETCH_AHEAD_CHUNKS = 2
};

int half_band_stages(double samples_per_bit, double passband_bit_rates)
{
    int stages = 0;
    while (ldexp(samples_per_bit, -stages) >= LEAST_RATE_TO_DECIMATE * passband_bit_rates)
        stages++;
    return stages;
}

void downconverter_tune(struct downconverter *converter, double offset_cycles_per_sample)
{
    const double cycles_per_sample =
        nco_cycles_per_sample(offset_cycles_per_sample, converter->swap_iq);
    const float gain = is_within_capture(cycles_per_sample) ? 1 : 0;
    converter->mixes = cycles_per_sample != 0;
    converter->rotation_per_chunk =
        cexp(2 * M_PI * CHUNK_SAMPLES * cycles_per_sample * (double complex)I);
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        nco_set(&converter->nco, i, gain * phasor(i * cycles_per_sample));
}

void downconverter_design(struct downconverter *converter,
                          const struct front_end_settings *settings,
                          const struct frontend_kernels *kernels)
{
    const int stages = half_band_stages(settings->samples_per_bit, settings->passband_bit_rates);
    // Each decimator delays by 3 of its inputs. At the output rate: 3 (1/2 + 1/4 + ... + ratio).
    const double ratio = ldexp(1, -stages);
    *converter = (struct downconverter){
        .kernels = kernels,
        .format = settings->format,
        .swap_iq = settings->swap_iq,
        .dc = {settings->keeps_dc ? 0 : dc_block_samples(settings->samples_per_bit),
               settings->trusts_mean_as_dc, settings->has_notch, kernels->base},
        .delay_samples = settings->delay_samples * ratio + HALF_BAND_PAST / 2.0 * (1 - ratio),
        .half_band_stages = stages};
    downconverter_tune(converter, settings->offset_cycles_per_sample);
}

// Takes room for the output of a stage: in the next decimator, or after the last in `output`.
static float complex *claim_room(const struct downconverter *converter,
                                 struct downconverter_state *state, int stage,
                                 struct downconverted *output)
{
    const size_t count = converter->half_band_stages > 0 ? CHUNK_SAMPLES / 2 : CHUNK_SAMPLES;
    if (stage + 1 >= converter->half_band_stages)
        return output->samples + (output->count += count) - count;
    struct decimator *next = &state->decimators[stage + 1];
    return next->samples + (next->filled += count) - count;
}

static void decimate_full_chunks(const struct downconverter *converter,
                                 struct downconverter_state *state, int stage,
                                 struct downconverted *output)
{
    for (; stage < converter->half_band_stages; stage++) {
        struct decimator *decimator = &state->decimators[stage];
        if (decimator->filled < CHUNK_SAMPLES)
            return;
        converter->kernels->decimate(&decimator->half_band, decimator->samples,
                                     claim_room(converter, state, stage, output));
        decimator->filled = 0;
    }
}

struct raw_chunk {
    enum iq_format format;
    const void *samples;
    const void *later; // a chunk that will be wanted soon, or this one again
    bool has_dc;
};

// Returns the chunk's energy.
static inline __attribute__((always_inline)) float convert(const struct downconverter *converter,
                                                           struct downconverter_state *state,
                                                           struct raw_chunk raw,
                                                           struct downconverted *output)
{
    const size_t block_samples = converter->dc.block_samples;
    const double complex start = 1 + state->nco_less_one;
    float complex sums[CHUNK_SAMPLES / DC_BLOCK_POINTS];
    const struct downconversion job = {
        .format = raw.format,
        .sum_samples = block_samples > 0 ? fewer(block_samples, CHUNK_SAMPLES) : CHUNK_SAMPLES,
        .sums = sums,
        .dc = raw.has_dc ? state->dc.estimate.to_remove : 0,
        .nco = converter->mixes ? &converter->nco : NULL,
        .start = (float complex)start,
        .half_band = converter->half_band_stages > 0 ? &state->decimators[0].half_band : NULL,
        .later_raw = raw.later};
    const float energy =
        converter->kernels->downconvert(&job, raw.samples, claim_room(converter, state, 0, output));
    if (converter->mixes) {
        // (3 - p) / 2 is a Newton step towards 1 / sqrt(p), which holds the phasor's magnitude
        // at 1.
        const double power = creal(start * conj(start));
        state->nco_less_one = start * converter->rotation_per_chunk * (1.5 - power / 2) - 1;
    }
    state->decimators[0].filled = 0;
    if (block_samples > 0)
        dc_remover_take(&state->dc, &converter->dc, raw.format, raw.samples, sums);
    decimate_full_chunks(converter, state, 1, output);
    return energy;
}

// After two writes a stage holds nothing but zeros, and is passed over from then on. Otherwise,
// ending a slow link's stream would take hundreds of millions of samples.
static void write_silence(const struct downconverter *converter, struct downconverter_state *state,
                          struct downconverted *output)
{
    const int stage = state->silent_writes / 2;
    state->silent_writes += stage + 1 < converter->half_band_stages;
    struct decimator *decimator = &state->decimators[stage];
    if (stage > 0) {
        while (decimator->filled < CHUNK_SAMPLES)
            decimator->samples[decimator->filled++] = 0;
        decimate_full_chunks(converter, state, stage, output);
        return;
    }
    // The DC comes off the waiting samples here, since the zeros after them have none.
    float complex padded[CHUNK_SAMPLES] = {0};
    converter->kernels->base->decode(converter->format, decimator->samples, decimator->filled,
                                     padded);
    for (size_t at = 0; at < decimator->filled; at++)
        padded[at] -= state->dc.estimate.to_remove;
    convert(converter, state, (struct raw_chunk){IQ_CF32, padded, padded, false}, output);
}

size_t downconverter_write(const struct downconverter *converter, struct downconverter_state *state,
                           const void *raw, size_t count, double *energy,
                           struct downconverted *output)
{
    if (!raw) {
        write_silence(converter, state, output);
        return 0;
    }
    const enum iq_format format = converter->format;
    const size_t sample_bytes = iq_sample_bytes(format);
    struct decimator *first = &state->decimators[0];
    const size_t taken = fewer(count, CHUNK_SAMPLES - first->filled);
    if (taken == CHUNK_SAMPLES) { // a whole chunk is converted where it lies, without a copy
        const size_t ahead = fewer(count - taken, (size_t)FETCH_AHEAD_CHUNKS * CHUNK_SAMPLES);
        const struct raw_chunk chunk = {format, raw, (const uint8_t *)raw + ahead * sample_bytes,
                                        true};
        *energy += (double)convert(converter, state, chunk, output);
        return taken;
    }

    float complex decoded[CHUNK_SAMPLES];
    *energy += (double)converter->kernels->base->decode(format, raw, taken, decoded);
    memcpy((uint8_t *)first->samples + first->filled * sample_bytes, raw, taken * sample_bytes);
    first->filled += taken;
    if (first->filled == CHUNK_SAMPLES)
        convert(converter, state, (struct raw_chunk){format, first->samples, first->samples, true},
                output);
    return taken;
}
