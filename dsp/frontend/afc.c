// The AFC's design, and the AFC on the CPU: a downconverter fills a ring, each full step is scored
// and extends the Viterbi paths, and the oldest samples leave through an NCO.
#include "dsp/frontend/afc.h"

#include "dsp/base/windowed_fft.h"
#include "dsp/frontend/afc_core.h"
#include "dsp/frontend/downconverter.h"

// The weights are a trapezium, less its mean, that roughly follows the spectrum of PCM/FM. Beyond
// the peak deviation, h / 2, it is half way down at the edge, and the flank ends where little of
// the signal is left.
#define EDGE_BIT_RATES  0.2
#define FLANK_BIT_RATES 0.9
// The standard deviation of the score of noise, for weights of unit energy. `make constants`
// measures it, at h = 0.7 with 16 bins a bit rate. It ranges from 0.4 to 0.8, and grows with both.
#define SCORE_DEVIATION_ON_NOISE 0.62f

enum {
    FRAME_BITS = 16, // so that the bins are about 1/16 of a bit rate apart
    SHORTEST_FRAME_SAMPLES = CHUNK_SAMPLES / AFC_STEP_FRAMES, // a step is whole chunks
    HELD_STEPS = AFC_LAG_STEPS + 1,                           // one more is being given out
    REMEMBERED_STEPS = 16, // covers the resampler's delay, for afc_offset_at
};

// The best path to each carrier. These arrays lie in the state.
struct survivors {
    float *metrics;
    float *scores[AFC_LAG_STEPS]; // this and the next are rings of steps
    int32_t *moves[AFC_LAG_STEPS];
};

// One block of memory, so that it can be copied; all zeros is a cold start.
struct afc_state {
    struct downconverter_state converter;
    uint64_t samples_taken;
    size_t samples_in_chunk; // beyond those taken

    uint64_t steps_scored, steps_decided;
    int leaders[AFC_LAG_STEPS];
    struct afc_path_point last_traced;
    float offsets_bit_rates[REMEMBERED_STEPS];

    float complex nco[CHUNK_SAMPLES];
    double nco_cycles;
    _Alignas(CACHE_LINE_BYTES) float complex held[]; // HELD_STEPS, and then the survivors
};

struct afc {
    struct downconverter converter;
    struct afc_design design;
    size_t state_bytes;
    struct afc_state *state, *saved;
    struct survivors survivors;

    struct windowed_fft fft;
    // For a step. Their allocation begins with the first.
    float *scores, *levels, *powers, *last_metrics;
};

static void design_weights(struct afc_design *design, double bins_per_bit_rate, double mod_index)
{
    const size_t reach = (size_t)((mod_index / 2 + FLANK_BIT_RATES) * bins_per_bit_rate);
    const size_t count = design->weight_count = 2 * reach + 1;
    float *weights = design->weights;
    float mean = 0;
    for (size_t bin = 0; bin < count; bin++) {
        const double away = fabs((double)bin - (double)reach) / bins_per_bit_rate;
        const double inside = mod_index / 2 + EDGE_BIT_RATES - away;
        weights[bin] = clamp((float)(0.5 + inside / (2 * EDGE_BIT_RATES)), 0, 1);
        mean += weights[bin] / (float)count;
    }
    float energy = 0;
    for (size_t bin = 0; bin < count; bin++)
        energy += squared(weights[bin] -= mean);
    for (size_t bin = 0; bin < count; bin++)
        weights[bin] /= sqrtf(energy) * SCORE_DEVIATION_ON_NOISE;
}

void afc_design_make(struct afc_design *design, const struct front_end_settings *settings)
{
    // A carrier at the end of the range needs room for its channel, and for its score's flanks.
    const double range = settings->afc_range_bit_rates;
    const double deviation = settings->mod_index / 2;
    design->passband_bit_rates =
        range + fmax(settings->passband_bit_rates, deviation + FLANK_BIT_RATES);
    const int stages = half_band_stages(settings->samples_per_bit, design->passband_bit_rates);
    design->samples_per_bit = ldexp(settings->samples_per_bit, -stages);

    const double samples =
        fmax(SHORTEST_FRAME_SAMPLES, exp2(round(log2(FRAME_BITS * design->samples_per_bit))));
    const double bins_per_bit_rate = samples / design->samples_per_bit;
    design->frame_samples = (size_t)samples;
    design->step_samples = AFC_STEP_FRAMES * design->frame_samples;
    design->carriers = 2 * (size_t)fmin(range * bins_per_bit_rate, samples / 2) + 1;
    design->spacing_bit_rates = (float)(1 / bins_per_bit_rate);
    design->tone_reach_bins = (int)((deviation + EDGE_BIT_RATES) * bins_per_bit_rate);
    design_weights(design, bins_per_bit_rate, settings->mod_index);
    design->bins = design->carriers + design->weight_count - 1 + 2 * (size_t)AFC_SPUR_BINS;
}

static bool allocate_arrays(struct afc *afc, const struct base_kernels *kernels,
                            struct error *error)
{
    const struct afc_design *design = &afc->design;
    const size_t frame = design->frame_samples;
    const size_t carriers = design->carriers, room = design->bins + WIDEST_LANES;
    afc->state_bytes =
        sizeof(struct afc_state) + HELD_STEPS * design->step_samples * sizeof(float complex) +
        carriers * (sizeof(float) + AFC_LAG_STEPS * (sizeof(float) + sizeof(int32_t)));
    if (!(afc->state = allocate_aligned(afc->state_bytes, error)) ||
        !(afc->saved = allocate_aligned(afc->state_bytes, error)) ||
        !windowed_fft_open(&afc->fft, frame, frame, kernels, error) ||
        !(afc->scores = allocate_aligned(4 * room * sizeof(float), error)))
        return false;
    afc->levels = afc->scores + room;
    afc->powers = afc->levels + room;
    afc->last_metrics = afc->powers + room + 1;
    afc->last_metrics[-1] = afc->last_metrics[carriers] = -INFINITY;

    float *metrics = (float *)&afc->state->held[HELD_STEPS * design->step_samples];
    afc->survivors.metrics = metrics;
    for (size_t step = 0; step < AFC_LAG_STEPS; step++) {
        afc->survivors.scores[step] = metrics + (1 + step) * carriers;
        afc->survivors.moves[step] = (int32_t *)(metrics + (1 + AFC_LAG_STEPS + step) * carriers);
    }
    return true;
}

struct afc *afc_create(const struct front_end_settings *settings,
                       const struct frontend_kernels *kernels, struct front_end_settings *output,
                       struct error *error)
{
    struct afc *afc = allocate_aligned(sizeof *afc, error);
    if (!afc)
        return NULL;
    afc_design_make(&afc->design, settings);
    if (!allocate_arrays(afc, kernels->base, error)) {
        afc_destroy(afc);
        return NULL;
    }
    struct front_end_settings whole_range = *settings;
    whole_range.passband_bit_rates = afc->design.passband_bit_rates;
    downconverter_design(&afc->converter, &whole_range, kernels);

    *output = *settings;
    output->format = IQ_CF32;
    output->keeps_dc = true; // the radio's is gone, and 0 Hz is now the carrier
    output->samples_per_bit = afc->design.samples_per_bit;
    output->offset_cycles_per_sample = 0;
    output->delay_samples = afc->converter.delay_samples;
    return afc;
}

void afc_destroy(struct afc *afc)
{
    if (!afc)
        return;
    windowed_fft_close(&afc->fft);
    free(afc->scores);
    free(afc->state);
    free(afc->saved);
    free(afc);
}

void afc_tune(struct afc *afc, double offset_cycles_per_sample)
{
    downconverter_tune(&afc->converter, offset_cycles_per_sample);
}

// The silence that ends a stream can be many millions of samples, and needs no transform.
static bool is_silent(const float complex *samples, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (samples[at] != 0)
            return false;
    return true;
}

static void add_periodogram(struct afc *afc, const float complex *samples)
{
    const size_t count = afc->design.frame_samples;
    windowed_fft_take(&afc->fft, samples);
    // The bins begin below 0 Hz, and so wrap around the FFT's.
    for (size_t bin = 0; bin < afc->design.bins;) {
        const size_t from = (bin - afc->design.bins / 2) & (count - 1);
        const size_t length = fewer(afc->design.bins - bin, count - from);
        for (size_t i = 0; i < length; i++)
            afc->powers[bin + i] += afc->fft.power[from + i];
        bin += length;
    }
}

// Spectral lines are rare, so only the carriers near one are looked at.
static void score_lines(struct afc *afc)
{
    const struct afc_design *design = &afc->design;
    int carrier = 0;
    for (int bin = AFC_SPUR_BINS; bin + AFC_SPUR_BINS < (int)design->bins; bin++) {
        if (!afc_is_line(afc->powers, bin))
            continue;
        const int middle = bin - AFC_SPUR_BINS - (int)design->weight_count / 2;
        if (carrier < middle - design->tone_reach_bins)
            carrier = middle - design->tone_reach_bins;
        for (; carrier <= middle + design->tone_reach_bins && carrier < (int)design->carriers;
             carrier++)
            afc->scores[carrier] =
                afc_score_with_lines(design, afc->powers, carrier, afc->scores[carrier]);
    }
}

static void score_step(struct afc *afc, const float complex *samples)
{
    const struct afc_design *design = &afc->design;
    memset(afc->powers, 0, design->bins * sizeof *afc->powers);
    for (size_t frame = 0; frame < AFC_STEP_FRAMES; frame++, samples += design->frame_samples)
        if (!is_silent(samples, design->frame_samples))
            add_periodogram(afc, samples);
    if (afc->converter.kernels->score_carriers(design, afc->powers, afc->levels, afc->scores))
        score_lines(afc);
}

// One step of the Viterbi algorithm.
static void extend_paths(struct afc *afc)
{
    struct afc_state *state = afc->state;
    const struct survivors *survivors = &afc->survivors;
    const uint64_t step = state->steps_scored++;
    const size_t count = afc->design.carriers;
    memcpy(afc->last_metrics, survivors->metrics, count * sizeof(float));
    memcpy(RING_AT(survivors->scores, step), afc->scores, count * sizeof(float));
    RING_AT(state->leaders, step) = afc->converter.kernels->extend_paths(
        afc->last_metrics, afc->last_metrics[RING_AT(state->leaders, step - 1)], afc->scores,
        (int)count, survivors->metrics, RING_AT(survivors->moves, step));
}

// Decides the carrier of the oldest step that is held.
static int trace_back(struct afc_state *state, const struct survivors *survivors)
{
    const uint64_t oldest = state->steps_scored - AFC_LAG_STEPS;
    int at = RING_AT(state->leaders, state->steps_scored - 1);
    struct afc_path_point after = {0};
    for (uint64_t step = state->steps_scored - 1; step > oldest; step--) {
        after = (struct afc_path_point){at, RING_AT(survivors->scores, step)[at]};
        at = afc_predecessor(RING_AT(survivors->moves, step)[at], at,
                             RING_AT(state->leaders, step - 1));
    }
    const struct afc_path_point before = state->last_traced;
    state->last_traced = (struct afc_path_point){at, RING_AT(survivors->scores, oldest)[at]};
    return afc_decide(before, state->last_traced, after);
}

static float complex *held_at(const struct afc *afc, uint64_t sample)
{
    return &afc->state->held[sample % (HELD_STEPS * afc->design.step_samples)];
}

static float newest_offset(const struct afc_state *state)
{
    return RING_AT(state->offsets_bit_rates, state->steps_decided - 1);
}

static double output_cycles_per_sample(const struct afc *afc)
{
    return -(double)newest_offset(afc->state) / afc->design.samples_per_bit;
}

// Takes in the newest step, and tunes the NCO for the oldest.
static void finish_step(struct afc *afc)
{
    const struct afc_design *design = &afc->design;
    struct afc_state *state = afc->state;
    score_step(afc, held_at(afc, state->samples_taken - design->step_samples));
    extend_paths(afc);
    if (state->steps_scored < AFC_LAG_STEPS)
        return;

    const float carrier = afc_carrier_bit_rates(design, trace_back(state, &afc->survivors));
    const float last_offset = newest_offset(state);
    const bool is_first = state->steps_decided == 0;
    const float offset = afc_track(last_offset, carrier, is_first);
    RING_AT(state->offsets_bit_rates, state->steps_decided++) = offset;
    if (offset == last_offset && !is_first)
        return;
    float cycles[CHUNK_SAMPLES];
    for (int i = 0; i < CHUNK_SAMPLES; i++)
        cycles[i] = (float)(output_cycles_per_sample(afc) * i);
    afc->converter.kernels->base->modulate(cycles, CHUNK_SAMPLES, 1, state->nco);
}

size_t afc_write(struct afc *afc, const void *raw, size_t count, double *energy)
{
    struct afc_state *state = afc->state;
    struct downconverted chunk = {held_at(afc, state->samples_taken), state->samples_in_chunk};
    const size_t taken =
        downconverter_write(&afc->converter, &state->converter, raw, count, energy, &chunk);
    state->samples_in_chunk = chunk.count;
    return taken;
}

const float complex *afc_read(struct afc *afc)
{
    struct afc_state *state = afc->state;
    const size_t step_samples = afc->design.step_samples;
    if (state->samples_in_chunk < CHUNK_SAMPLES)
        return NULL;
    state->samples_in_chunk = 0;
    state->samples_taken += CHUNK_SAMPLES;
    if (state->samples_taken % step_samples == 0)
        finish_step(afc);
    if (state->steps_decided == 0)
        return NULL;

    float complex *oldest = held_at(afc, state->samples_taken - AFC_LAG_STEPS * step_samples);
    afc->converter.kernels->base->mix(oldest, CHUNK_SAMPLES, phasor(state->nco_cycles), state->nco);
    state->nco_cycles += CHUNK_SAMPLES * output_cycles_per_sample(afc);
    state->nco_cycles -= rint(state->nco_cycles);
    return oldest;
}

float afc_offset_at(const struct afc *afc, uint64_t sample)
{
    return RING_AT(afc->state->offsets_bit_rates, sample / afc->design.step_samples);
}

void afc_save(struct afc *afc)
{
    memcpy(afc->saved, afc->state, afc->state_bytes);
}

void afc_restore(struct afc *afc)
{
    memcpy(afc->state, afc->saved, afc->state_bytes);
}

void afc_reset(struct afc *afc)
{
    memset(afc->state, 0, afc->state_bytes);
}
