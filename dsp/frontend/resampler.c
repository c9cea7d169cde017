// The resampling filter's design, and the resampler on the CPU.
#include "dsp/frontend/resampler.h"

#include <liquid/liquid.h>

#include "dsp/base/kaiser.h"
#include "dsp/frontend/downconverter.h"

// A signal from anywhere in the input may alias into the channel. The half-band decimators keep
// aliases as far down.
#define STOPBAND_DB 55.0f
// As a share of the lower of the two rates. It bounds the filter's length when the passband fills
// the band.
#define NARROWEST_TRANSITION 0.15
// Timing is then within 1/256 of an output sample. At the channel's edge, 1.1 / 7 cycles a sample,
// that is a phase error of 0.004 radians, or 48 dB down.
#define PHASES_PER_OUTPUT 128

enum {
    MAX_PHASES = 384,          // 2.5 samples a bit need 359
    MAX_TAPS = 256,            // the widest channel needs 200
    MAX_INPUTS_PER_OUTPUT = 6, // the widest channel is decimated least
    CACHE_LINE_SAMPLES = CACHE_LINE_BYTES / sizeof(float complex),
    MAX_INPUTS = MAX_INPUTS_PER_OUTPUT * SEGMENT_SAMPLES + 2 * MAX_TAPS + CHUNK_SAMPLES,
    // A write stops at this many. Fewer would mean more calls, and more would crowd the L1 cache.
    GATHERED_INPUTS = 6 * CHUNK_SAMPLES,
};

_Static_assert(GATHERED_INPUTS + CHUNK_SAMPLES <= MAX_INPUTS, "a write could overflow");

struct resampler_state {
    struct downconverter_state converter;
    // Whole cache lines come and go, so that the downconverter's stores stay aligned.
    _Alignas(CACHE_LINE_BYTES) float complex inputs[MAX_INPUTS];
    size_t input_count;
    uint64_t position; // of the next segment's first tap in `inputs`, in fixed point
    uint64_t segments; // given out
};

struct resampler {
    struct resampler_state state, saved;
    struct downconverter converter;
    _Alignas(CACHE_LINE_BYTES) struct segment_samples segment;
    enum resampler_kind kind;
    size_t filter_taps; // the bank pads them with zeros
    struct polyphase_bank bank;
    dotprod_crcf products[MAX_PHASES]; // for the `liquid` kind
};

bool resampling_filter_design(struct resampling_filter *filter, struct rate_change change,
                              struct error *error)
{
    const double band = fmin(change.input_rate, change.output_rate);
    const double transition = fmax(band - 2 * change.passband, NARROWEST_TRANSITION * band);
    const unsigned taps =
        estimate_req_filter_len((float)fmin(transition / change.input_rate, 0.5), STOPBAND_DB);
    filter->taps = (taps + 2) / 2 * 2; // the estimate was rounded down
    filter->phases = (unsigned)ceil(PHASES_PER_OUTPUT * change.output_rate / change.input_rate /
                                    fmax(change.oversampling, 1));

    const unsigned points = filter->taps * filter->phases + 1;
    filter->response = allocate_aligned(points * sizeof *filter->response, error);
    if (!filter->response)
        return false;
    const double cutoff = band / 2 / change.input_rate;
    kaiser_design((struct low_pass){cutoff / filter->phases, .stopband_db = (double)STOPBAND_DB},
                  points, filter->response);
    for (unsigned point = 0; point < points; point++)
        filter->response[point] *= (float)(2 * cutoff);
    return true;
}

static size_t rounded_up(size_t count, size_t multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}

// Phase p gives the signal p / phases of a sample after tap number taps / 2 - 1.
static void fill_phase(struct resampler *resampler, const struct resampling_filter *filter,
                       size_t phase)
{
    float taps[MAX_TAPS];
    float *doubled = resampler->bank.doubled_taps + 2 * resampler->bank.taps * phase;
    for (size_t tap = 0; tap < filter->taps; tap++)
        taps[tap] = doubled[2 * tap] = doubled[2 * tap + 1] =
            filter->response[(tap + 1) * filter->phases - phase];
    if (resampler->kind == RESAMPLER_LIQUID)
        resampler->products[phase] = dotprod_crcf_create(taps, filter->taps);
}

static bool design_bank(struct resampler *resampler, const struct front_end_settings *settings,
                        struct error *error)
{
    const double samples_per_bit =
        ldexp(settings->samples_per_bit, -resampler->converter.half_band_stages);
    const struct rate_change change = {samples_per_bit, SAMPLES_PER_BIT,
                                       settings->passband_bit_rates, settings->oversampling};
    struct resampling_filter filter;
    if (!resampling_filter_design(&filter, change, error))
        return false;
    const size_t taps = rounded_up(filter.taps, POLYPHASE_TAP_GROUP);
    resampler->filter_taps = filter.taps;
    resampler->bank = (struct polyphase_bank){
        .taps = taps,
        .phases = filter.phases,
        .step = (uint64_t)llround(ldexp(samples_per_bit / SAMPLES_PER_BIT, POSITION_FRACTION_BITS)),
        .doubled_taps = allocate_aligned(2 * taps * filter.phases * sizeof(float), error),
        .imaginary_sign = settings->swap_iq ? -1 : 1};
    for (size_t phase = 0; resampler->bank.doubled_taps && phase < filter.phases; phase++)
        fill_phase(resampler, &filter, phase);
    free(filter.response);
    return resampler->bank.doubled_taps != NULL;
}

struct resampler *resampler_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error)
{
    struct resampler *resampler = allocate_aligned(sizeof *resampler, error);
    if (!resampler)
        return NULL;
    resampler->kind = settings->resampler;
    downconverter_design(&resampler->converter, settings, kernels);
    if (!design_bank(resampler, settings, error)) {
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
    for (size_t phase = 0; phase < resampler->bank.phases; phase++)
        if (resampler->products[phase])
            dotprod_crcf_destroy(resampler->products[phase]);
    free(resampler->bank.doubled_taps);
    free(resampler);
}

void resampler_reset(struct resampler *resampler)
{
    struct resampler_state *state = memset(&resampler->state, 0, sizeof resampler->state);
    // Zeros before the first sample centre the first output on it.
    const size_t zeros = resampler->filter_taps / 2 - 1;
    state->input_count = rounded_up(zeros, CACHE_LINE_SAMPLES);
    // With half a phase added, truncating the position picks the nearest phase.
    const double start = (double)(state->input_count - zeros) + resampler->converter.delay_samples +
                         0.5 / (double)resampler->bank.phases;
    state->position = (uint64_t)ldexp(start, POSITION_FRACTION_BITS);
}

void resampler_tune(struct resampler *resampler, double offset_cycles_per_sample)
{
    downconverter_tune(&resampler->converter, offset_cycles_per_sample);
}

// Moves the inputs that are still needed to the front. They are less than a segment's, since
// resampler_next has returned NULL.
static struct downconverted drop_spent_inputs(struct resampler_state *state)
{
    const size_t first_needed = position_whole(state->position);
    const size_t spent =
        fewer(first_needed, state->input_count) / CACHE_LINE_SAMPLES * CACHE_LINE_SAMPLES;
    const size_t kept = state->input_count - spent;
    if (spent > 0)
        memmove(state->inputs, state->inputs + spent, kept * sizeof *state->inputs);
    state->position -= (uint64_t)spent << POSITION_FRACTION_BITS;
    return (struct downconverted){state->inputs, kept};
}

size_t resampler_write(struct resampler *resampler, const void *raw, size_t count, double *energy)
{
    struct resampler_state *state = &resampler->state;
    struct downconverted inputs = drop_spent_inputs(state);
    const size_t sample_bytes = iq_sample_bytes(resampler->converter.format);
    size_t taken = 0;
    do
        taken += downconverter_write(&resampler->converter, &state->converter,
                                     taken ? (const uint8_t *)raw + taken * sample_bytes : raw,
                                     count - taken, energy, &inputs);
    while (taken < count && inputs.count < GATHERED_INPUTS);
    state->input_count = inputs.count;
    return taken;
}

static void resample_with_liquid(struct resampler *resampler)
{
    const struct polyphase_bank bank = resampler->bank;
    uint64_t position = resampler->state.position;
    float complex outputs[SEGMENT_BITS][SAMPLES_PER_BIT];
    for (size_t bit = 0; bit < SEGMENT_BITS; bit++)
        for (size_t i = 0; i < SAMPLES_PER_BIT; i++, position += bank.step)
            dotprod_crcf_execute(resampler->products[polyphase_phase(&bank, position)],
                                 resampler->state.inputs + position_whole(position),
                                 &outputs[bit][i]);
    for (size_t i = 0; i < SAMPLES_PER_BIT; i++) {
        for (size_t bit = 0; bit < SEGMENT_BITS; bit++) {
            resampler->segment.re[i][bit] = crealf(outputs[bit][i]);
            resampler->segment.im[i][bit] = cimagf(outputs[bit][i]) * bank.imaginary_sign;
        }
    }
}

const struct segment_samples *resampler_next(struct resampler *resampler)
{
    struct resampler_state *state = &resampler->state;
    const struct polyphase_bank *bank = &resampler->bank;
    const uint64_t end = state->position + SEGMENT_SAMPLES * bank->step;
    if (position_whole(end) + bank->taps > state->input_count)
        return NULL;
    if (resampler->kind == RESAMPLER_FUSED)
        resampler->converter.kernels->resample(bank, state->inputs, state->position,
                                               &resampler->segment);
    else
        resample_with_liquid(resampler);
    state->position = end;
    state->segments++;
    return &resampler->segment;
}

double resampler_step_samples(const struct resampler *resampler)
{
    return ldexp((double)resampler->bank.step,
                 resampler->converter.half_band_stages - POSITION_FRACTION_BITS);
}

uint64_t resampler_middle_sample(const struct resampler *resampler)
{
    return (uint64_t)(((double)resampler->state.segments - 0.5) * SEGMENT_SAMPLES *
                      resampler_step_samples(resampler));
}

void resampler_save(struct resampler *resampler)
{
    resampler->saved = resampler->state;
}

void resampler_restore(struct resampler *resampler)
{
    resampler->state = resampler->saved;
}
