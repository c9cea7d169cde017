#include "dsp/frontend/afc.h"

#include "dsp/frontend/afc_search.h"
#include "dsp/frontend/afc_spectrum.h"

enum {
    HELD_STEPS = AFC_LAG_STEPS + 1, // one more is being given out
    REMEMBERED_STEPS = 16,
};

// One block of memory, so that it can be copied; all zeros is a cold start.
struct afc_state {
    struct downconverter_state converter;
    float complex nco[CHUNK_SAMPLES];
    struct band_search search;
    uint64_t samples_taken, steps_decided;
    size_t samples_in_chunk;           // beyond those taken
    float steerings[REMEMBERED_STEPS]; // in bit rates
    double nco_cycles;
    _Alignas(CACHE_LINE_BYTES) float complex held[]; // HELD_STEPS, and then the search's carriers
};

struct afc {
    struct downconverter converter;
    double samples_per_bit; // after that
    struct band_spectrum *spectrum;
    struct afc_design design;
    size_t step_samples;
    size_t state_bytes;
    struct afc_state *state, *saved;
};

struct afc *afc_create(const struct front_end_settings *settings,
                       const struct frontend_kernels *kernels, struct afc_timing *timing,
                       struct error *error)
{
    struct afc *afc = allocate_aligned(sizeof *afc, error);
    if (!afc)
        return NULL;
    afc_design_make(&afc->design, settings);
    struct front_end_settings wide = *settings;
    wide.passband_bit_rates = afc->design.passband_bit_rates;
    downconverter_design(&afc->converter, &wide, kernels);
    *timing = (struct afc_timing){afc->converter.halvings, afc->converter.delay_samples};
    afc->samples_per_bit = ldexp(settings->samples_per_bit, -timing->halvings);
    afc->step_samples = AFC_STEP_FRAMES * afc->design.frame_samples;
    afc->spectrum = band_spectrum_create(&afc->design, kernels, error);
    afc->state_bytes = sizeof(struct afc_state) +
                       HELD_STEPS * afc->step_samples * sizeof(float complex) +
                       afc->design.carriers * sizeof(struct band_carrier);
    if (afc->spectrum && (afc->state = allocate_aligned(afc->state_bytes, error)) &&
        (afc->saved = allocate_aligned(afc->state_bytes, error)))
        return afc;
    afc_destroy(afc);
    return NULL;
}

void afc_destroy(struct afc *afc)
{
    if (!afc)
        return;
    band_spectrum_destroy(afc->spectrum);
    free(afc->state);
    free(afc->saved);
    free(afc);
}

void afc_reset(struct afc *afc)
{
    memset(afc->state, 0, afc->state_bytes);
}

void afc_tune(struct afc *afc, double offset_cycles_per_sample)
{
    downconverter_tune(&afc->converter, offset_cycles_per_sample);
}

static float complex *held_at(const struct afc *afc, uint64_t sample)
{
    return &afc->state->held[sample % (HELD_STEPS * afc->step_samples)];
}

static float newest_steering(const struct afc_state *state)
{
    return RING_AT(state->steerings, state->steps_decided - 1);
}

static double cycles_per_sample(const struct afc *afc)
{
    return -(double)newest_steering(afc->state) / afc->samples_per_bit;
}

static void steer_towards(struct afc *afc, float carrier_bit_rates)
{
    struct afc_state *state = afc->state;
    const float afc_offset =
        afc_track(newest_steering(state), carrier_bit_rates, state->steps_decided == 0);
    RING_AT(state->steerings, state->steps_decided++) = afc_offset;

    float cycles[CHUNK_SAMPLES];
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        cycles[i] = (float)(cycles_per_sample(afc) * i);
    afc->converter.kernels->base->modulate(cycles, CHUNK_SAMPLES, 1, state->nco);
}

static void search_newest_step(struct afc *afc)
{
    struct afc_state *state = afc->state;
    const int count = (int)afc->design.carriers;
    struct band_carrier *carriers = (void *)&state->held[HELD_STEPS * afc->step_samples];
    const float complex *step = held_at(afc, state->samples_taken - afc->step_samples);
    band_search_extend(&state->search, carriers, count, band_spectrum_score(afc->spectrum, step));
    if (state->search.steps < AFC_LAG_STEPS)
        return;
    steer_towards(
        afc, afc_carrier_bit_rates(&afc->design, band_search_decide(&state->search, carriers)));
}

static struct downconverted chunk_being_filled(const struct afc *afc)
{
    const struct afc_state *state = afc->state;
    return (struct downconverted){held_at(afc, state->samples_taken), state->samples_in_chunk};
}

size_t afc_write(struct afc *afc, const void *raw, size_t count, double *energy)
{
    struct afc_state *state = afc->state;
    struct downconverted chunk = chunk_being_filled(afc);
    const size_t taken =
        downconverter_write(&afc->converter, &state->converter, raw, count, energy, &chunk);
    state->samples_in_chunk = chunk.count;
    return taken;
}

void afc_write_silence(struct afc *afc)
{
    struct downconverted chunk = chunk_being_filled(afc);
    downconverter_write_silence(&afc->converter, &afc->state->converter, &chunk);
    afc->state->samples_in_chunk = chunk.count;
}

const float complex *afc_read(struct afc *afc)
{
    struct afc_state *state = afc->state;
    if (state->samples_in_chunk < CHUNK_SAMPLES)
        return NULL;
    state->samples_in_chunk = 0;
    state->samples_taken += CHUNK_SAMPLES;
    if (state->samples_taken % afc->step_samples == 0)
        search_newest_step(afc);
    if (state->steps_decided == 0)
        return NULL;

    float complex *oldest = held_at(afc, state->samples_taken - AFC_LAG_STEPS * afc->step_samples);
    afc->converter.kernels->base->mix(oldest, CHUNK_SAMPLES, phasor(state->nco_cycles), state->nco);
    state->nco_cycles = remainder(state->nco_cycles + CHUNK_SAMPLES * cycles_per_sample(afc), 1);
    return oldest;
}

float afc_bit_rates_at(const struct afc *afc, uint64_t sample)
{
    return RING_AT(afc->state->steerings, sample / afc->step_samples);
}

void afc_save(struct afc *afc)
{
    memcpy(afc->saved, afc->state, afc->state_bytes);
}

void afc_restore(struct afc *afc)
{
    memcpy(afc->state, afc->saved, afc->state_bytes);
}
