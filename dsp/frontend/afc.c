#include "dsp/frontend/afc.h"

#include "dsp/frontend/afc_search.h"
#include "dsp/frontend/afc_spectrum.h"

enum {
    HELD_STEPS = BAND_LAG_STEPS + 1, // one more is being given out
    REMEMBERED_STEPS = 16,
};

// One block of memory, so that it can be copied; all zeros is a cold start.
struct steerer_state {
    struct downconverter_state converter;
    float complex oscillator[CHUNK_SAMPLES];
    struct band_search search;
    uint64_t samples_taken, steps_decided;
    size_t samples_in_chunk;           // beyond those taken
    float steerings[REMEMBERED_STEPS]; // in bit rates
    double oscillator_cycles;
    _Alignas(CACHE_LINE_BYTES) float complex held[]; // HELD_STEPS, and then the search's carriers
};

struct steerer {
    struct downconverter converter;
    double samples_per_bit; // after that
    struct band_spectrum *spectrum;
    struct band_design design;
    size_t step_samples;
    size_t state_bytes;
    struct steerer_state *state, *saved;
};

struct steerer *steerer_create(const struct front_end_settings *settings, struct band band,
                               const struct kernels *kernels, struct steerer_timing *timing,
                               struct error *error)
{
    struct steerer *steerer = allocate_aligned(sizeof *steerer, error);
    if (!steerer)
        return NULL;
    struct front_end_settings wide = *settings;
    wide.passband_bit_rates = band_passband_bit_rates(band, settings->passband_bit_rates);
    downconverter_design(&steerer->converter, &wide, kernels);
    *timing =
        (struct steerer_timing){steerer->converter.halvings, steerer->converter.delay_samples};
    steerer->samples_per_bit = ldexp(settings->samples_per_bit, -timing->halvings);
    band_design_make(&steerer->design, band, steerer->samples_per_bit);
    steerer->step_samples = BAND_STEP_FRAMES * steerer->design.frame_samples;
    steerer->spectrum = band_spectrum_create(&steerer->design, kernels, error);
    steerer->state_bytes = sizeof(struct steerer_state) +
                           HELD_STEPS * steerer->step_samples * sizeof(float complex) +
                           steerer->design.carriers * sizeof(struct band_carrier);
    if (steerer->spectrum && (steerer->state = allocate_aligned(steerer->state_bytes, error)) &&
        (steerer->saved = allocate_aligned(steerer->state_bytes, error)))
        return steerer;
    steerer_destroy(steerer);
    return NULL;
}

void steerer_destroy(struct steerer *steerer)
{
    if (!steerer)
        return;
    band_spectrum_destroy(steerer->spectrum);
    free(steerer->state);
    free(steerer->saved);
    free(steerer);
}

void steerer_reset(struct steerer *steerer)
{
    memset(steerer->state, 0, steerer->state_bytes);
}

void steerer_tune(struct steerer *steerer, double offset_cycles_per_sample)
{
    downconverter_tune(&steerer->converter, offset_cycles_per_sample);
}

static float complex *held_at(const struct steerer *steerer, uint64_t sample)
{
    return &steerer->state->held[sample % (HELD_STEPS * steerer->step_samples)];
}

static float newest_steering(const struct steerer_state *state)
{
    return RING_AT(state->steerings, state->steps_decided - 1);
}

static double cycles_per_sample(const struct steerer *steerer)
{
    return -(double)newest_steering(steerer->state) / steerer->samples_per_bit;
}

static void steer_towards(struct steerer *steerer, float carrier_bit_rates)
{
    struct steerer_state *state = steerer->state;
    const float steering =
        band_steer(newest_steering(state), carrier_bit_rates, state->steps_decided == 0);
    RING_AT(state->steerings, state->steps_decided++) = steering;

    float cycles[CHUNK_SAMPLES];
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        cycles[i] = (float)(cycles_per_sample(steerer) * i);
    steerer->converter.kernels->modulate(cycles, CHUNK_SAMPLES, 1, state->oscillator);
}

static void search_newest_step(struct steerer *steerer)
{
    struct steerer_state *state = steerer->state;
    const int count = (int)steerer->design.carriers;
    struct band_carrier *carriers = (void *)&state->held[HELD_STEPS * steerer->step_samples];
    const float complex *step = held_at(steerer, state->samples_taken - steerer->step_samples);
    band_search_extend(&state->search, carriers, count,
                       band_spectrum_score(steerer->spectrum, step));
    if (state->search.steps < BAND_LAG_STEPS)
        return;
    const int from_middle = band_search_decide(&state->search, carriers) - count / 2;
    steer_towards(steerer, (float)from_middle * steerer->design.spacing_bit_rates);
}

static struct downconverted chunk_being_filled(const struct steerer *steerer)
{
    const struct steerer_state *state = steerer->state;
    return (struct downconverted){held_at(steerer, state->samples_taken), state->samples_in_chunk};
}

size_t steerer_write(struct steerer *steerer, const void *raw, size_t count, double *energy)
{
    struct steerer_state *state = steerer->state;
    struct downconverted chunk = chunk_being_filled(steerer);
    const size_t taken =
        downconverter_write(&steerer->converter, &state->converter, raw, count, energy, &chunk);
    state->samples_in_chunk = chunk.count;
    return taken;
}

void steerer_write_silence(struct steerer *steerer)
{
    struct downconverted chunk = chunk_being_filled(steerer);
    downconverter_write_silence(&steerer->converter, &steerer->state->converter, &chunk);
    steerer->state->samples_in_chunk = chunk.count;
}

const float complex *steerer_read(struct steerer *steerer)
{
    struct steerer_state *state = steerer->state;
    if (state->samples_in_chunk < CHUNK_SAMPLES)
        return NULL;
    state->samples_in_chunk = 0;
    state->samples_taken += CHUNK_SAMPLES;
    if (state->samples_taken % steerer->step_samples == 0)
        search_newest_step(steerer);
    if (state->steps_decided == 0)
        return NULL;

    float complex *oldest =
        held_at(steerer, state->samples_taken - BAND_LAG_STEPS * steerer->step_samples);
    steerer->converter.kernels->mix(oldest, CHUNK_SAMPLES, phasor(state->oscillator_cycles),
                                    state->oscillator);
    state->oscillator_cycles =
        remainder(state->oscillator_cycles + CHUNK_SAMPLES * cycles_per_sample(steerer), 1);
    return oldest;
}

float steerer_bit_rates_at(const struct steerer *steerer, uint64_t sample)
{
    return RING_AT(steerer->state->steerings, sample / steerer->step_samples);
}

void steerer_save(struct steerer *steerer)
{
    memcpy(steerer->saved, steerer->state, steerer->state_bytes);
}

void steerer_restore(struct steerer *steerer)
{
    memcpy(steerer->state, steerer->saved, steerer->state_bytes);
}
