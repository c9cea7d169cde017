// The equalizer's design, and the equalizer on the CPU. It holds two blocks of segments, adapts
// when a block is complete, and filters each segment once the taps on both sides of it are known.
#include "dsp/equalizer/equalizer.h"

#include "dsp/base/memory.h"
#include "dsp/equalizer/kernels.h"
#include "dsp/frontend/kernels.h"

// A ray's phase moves no faster for a higher bit rate. So the updates are limited to those of 10
// Mb/s, and above that rate blocks are left out.
#define MOST_UPDATES_PER_S 5000.0
// The channel filter of an index of 1 has a cutoff of 1.25 bit rates.
#define WIDE_HALF_WIDTH_BIT_RATES 1.26

enum {
    HELD_SEGMENTS = 2 * CMA_BLOCK_SEGMENTS,
    FILTERED_SEGMENTS =
        CMA_BLOCK_SEGMENTS + 2, // the taps reach into a segment on either side of a block
    MOST_POINTS = CMA_BLOCK_SEGMENTS * SEGMENT_SAMPLES / WIDE_TAP_SPACING + PADDED_TAPS,
};

_Static_assert(HELD_SEGMENTS > EQUALIZER_LAG_SEGMENTS + 1,
               "a segment is overwritten while it is needed");
_Static_assert(FILTERED_SEGMENTS <= SAMPLE_RING_BITS / SEGMENT_BITS,
               "a block does not fit in a ring");
_Static_assert((PADDED_TAPS - MAIN_TAP) * TAP_SPACING + FILTER_REACH_SAMPLES <= SEGMENT_SAMPLES,
               "the taps reach past the segment after its block");

// Free of pointers, so that it can be copied; all zeros is a cold start.
struct equalizer_state {
    RING(struct segment_samples, segments, HELD_SEGMENTS);
    RING(float, afc_offsets_bit_rates, HELD_SEGMENTS);
    RING(struct correction, corrections, 2); // for each block
    struct adaptation adaptation;
    int64_t written_segments, read_segments, blocks;
    float block_power;
};

struct equalizer {
    _Alignas(CACHE_LINE_BYTES) struct equalizer_state state;
    _Alignas(CACHE_LINE_BYTES) struct equalizer_state saved;
    _Alignas(CACHE_LINE_BYTES) struct segment_samples output;
    struct sample_ring filtered;
    float strip_track[sizeof(struct sample_strip) / sizeof(float) +
                      (size_t)(FILTERED_SEGMENTS + 1) * SEGMENT_BITS];
    float points_re[MOST_POINTS], points_im[MOST_POINTS];
    struct equalizer_scratch scratch;
    struct equalizer_design design;
    enum simd_level simd;
};

// In cycles a point.
static double bin_frequency(int bin)
{
    return (double)bin / RESPONSE_BINS - 0.5;
}

// The transform of the noise's autocorrelation from point to point, which includes its aliases.
static void design_noise_spectrum(struct equalizer_design *design)
{
    const double power = (double)channel_filter_noise_correlation(&design->filter, 0);
    double squares = 0;
    for (int bin = 0; bin < RESPONSE_BINS; bin++) {
        double sum = power;
        for (int lag = 1; lag * design->tap_spacing <= 2 * FILTER_REACH_SAMPLES; lag++)
            sum += 2 * cos(2 * M_PI * bin_frequency(bin) * lag) *
                   (double)channel_filter_noise_correlation(&design->filter,
                                                            lag * design->tap_spacing);
        design->noise_spectrum[bin] = (float)(sum / power);
        squares += pow(sum / power, 2);
    }
    design->noise_occupancy = (float)(RESPONSE_BINS / squares);
}

// For output[k] = the sum of input[i] exp(2 pi j sign (k - output_origin) (i - input_origin) / 64).
// Outputs from `outputs` on are zero.
static void design_transform(struct transform_factors *factors, double sign, int input_origin,
                             int output_origin, int outputs)
{
    for (int k = 0; k < RESPONSE_BINS; k++) {
        const double cycles = sign * (k - output_origin) / RESPONSE_BINS;
        for (int digit = 0; digit < TRANSFORM_RADIX; digit++) {
            const float complex first = phasor(cycles * TRANSFORM_RADIX * digit);
            const float complex second = k < outputs ? phasor(cycles * (digit - input_origin)) : 0;
            factors->first_re[digit][k % TRANSFORM_RADIX] = crealf(first);
            factors->first_im[digit][k % TRANSFORM_RADIX] = cimagf(first);
            factors->second[digit][k] = crealf(second);
            factors->second[digit][IMAGINARY + k] = cimagf(second);
        }
    }
}

void equalizer_design_make(struct equalizer_design *design,
                           const struct equalizer_settings *settings)
{
    design_transform(&design->to_bins, 1, MAIN_TAP, RESPONSE_BINS / 2, RESPONSE_BINS);
    design_transform(&design->to_taps, -1, RESPONSE_BINS / 2, MAIN_TAP, TAPS);
    for (int bin = 0; bin < RESPONSE_BINS; bin++) {
        const float complex response = phasor(-bin_frequency(bin) * MAIN_TAP);
        design->first_tap_response[bin] = crealf(response);
        design->first_tap_response[IMAGINARY + bin] = cimagf(response);
    }
    channel_filter_design(&design->filter, settings->half_width_bit_rates);
    design->tap_spacing =
        settings->half_width_bit_rates > WIDE_HALF_WIDTH_BIT_RATES ? WIDE_TAP_SPACING : TAP_SPACING;
    design_noise_spectrum(design);
    design->blocks_per_update =
        (int)ceil(settings->bit_rate_hz / (CMA_BLOCK_SEGMENTS * SEGMENT_BITS) / MOST_UPDATES_PER_S);
}

struct equalizer *equalizer_create(const struct equalizer_settings *settings, enum simd_level simd,
                                   struct error *error)
{
    struct equalizer *equalizer = allocate_aligned(sizeof *equalizer, error);
    if (equalizer) {
        equalizer->simd = simd;
        equalizer_design_make(&equalizer->design, settings);
    }
    return equalizer;
}

static void reset(void *self)
{
    struct equalizer *equalizer = self;
    memset(&equalizer->state, 0, sizeof equalizer->state);
}

// Makes a block's points, through the channel filter. That gives a segment when it takes the next.
// Of the segments beside the block only the near ends are used, so it does not matter what lies
// beyond those.
static void gather_points(struct equalizer *equalizer, int64_t block)
{
    const int64_t first_segment = block * CMA_BLOCK_SEGMENTS - 1;
    for (size_t taken = 0; taken <= FILTERED_SEGMENTS; taken++)
        frontend_kernels_for(equalizer->simd)
            ->filter(strip_slid(equalizer->strip_track, taken),
                     &RING_AT(equalizer->state.segments, first_segment + (int64_t)taken),
                     &equalizer->design.filter, &equalizer->filtered,
                     taken > 0 ? (taken - 1) * SEGMENT_BITS : 0);

    // Seven points span a whole number of bits, so each seventh comes from the same row.
    const size_t spacing = (size_t)equalizer->design.tap_spacing;
    const size_t points = (size_t)CMA_BLOCK_SEGMENTS * SEGMENT_SAMPLES / spacing + PADDED_TAPS;
    for (size_t first = 0; first < SAMPLES_PER_BIT; first++) {
        const size_t sample = SEGMENT_SAMPLES - MAIN_TAP * spacing + first * spacing;
        const size_t row = sample % SAMPLES_PER_BIT;
        size_t bit = sample / SAMPLES_PER_BIT;
        for (size_t point = first; point < points; point += SAMPLES_PER_BIT, bit += spacing) {
            equalizer->points_re[point] = equalizer->filtered.re[row][bit];
            equalizer->points_im[point] = equalizer->filtered.im[row][bit];
        }
    }
}

static void finish_block(struct equalizer *equalizer)
{
    struct equalizer_state *state = &equalizer->state;
    const int64_t block = state->blocks++;
    struct correction *correction = &RING_AT(state->corrections, block);
    *correction = RING_AT(state->corrections, block - 1);
    correction->is_split = false;
    if (block % equalizer->design.blocks_per_update == 0 &&
        adaptation_is_due(&state->adaptation, state->block_power)) {
        gather_points(equalizer, block);
        const struct cma_source source = {equalizer->points_re + MAIN_TAP,
                                          equalizer->points_im + MAIN_TAP};
        equalizer_kernels_for(equalizer->simd)
            ->adapt(&equalizer->design, &equalizer->scratch, &source, &state->adaptation,
                    correction);
    }
    state->block_power = 0;
}

void equalizer_write(struct equalizer *equalizer, const struct segment_samples *segment,
                     float afc_offset_bit_rates)
{
    struct equalizer_state *state = &equalizer->state;
    RING_AT(state->segments, state->written_segments) = *segment;
    RING_AT(state->afc_offsets_bit_rates, state->written_segments) = afc_offset_bit_rates;
    if (state->written_segments++ == (state->blocks + 1) * CMA_BLOCK_SEGMENTS)
        finish_block(equalizer);
    state->block_power += base_kernels_for(equalizer->simd)->mean_power(segment);
}

const struct segment_samples *equalizer_next(struct equalizer *equalizer,
                                             float *afc_offset_bit_rates)
{
    struct equalizer_state *state = &equalizer->state;
    const struct tap_interpolation interpolation = tap_interpolation_at(state->read_segments);
    if (interpolation.to_block >= state->blocks)
        return NULL;
    const int64_t segment = state->read_segments++;
    *afc_offset_bit_rates = RING_AT(state->afc_offsets_bit_rates, segment);
    const struct correction *from = &RING_AT(state->corrections, interpolation.from_block);
    const struct correction *to = &RING_AT(state->corrections, interpolation.to_block);
    if (!from->is_active && !to->is_active)
        return &RING_AT(state->segments, segment);

    const struct equalizer_kernels *kernels = equalizer_kernels_for(equalizer->simd);
    _Alignas(CACHE_LINE_BYTES) float taps[PARTS];
    kernels->interpolate_taps(from, to, interpolation, taps);
    const struct segment_samples *segments[] = {&RING_AT(state->segments, segment - 1),
                                                &RING_AT(state->segments, segment),
                                                &RING_AT(state->segments, segment + 1)};
    kernels->equalize(segments, taps, equalizer->design.tap_spacing, &equalizer->output);
    return &equalizer->output;
}

static void save(void *self)
{
    struct equalizer *equalizer = self;
    equalizer->saved = equalizer->state;
}

static void restore(void *self)
{
    struct equalizer *equalizer = self;
    equalizer->state = equalizer->saved;
}

struct equalizer_view equalizer_view_of(const struct correction *correction, int tap_spacing,
                                        float afc_offset_bit_rates, const struct input_rates *rates)
{
    const double span_hz = rates->bit_rate_hz * SAMPLES_PER_BIT / tap_spacing;
    const double middle_hz =
        rates->frequency_offset_hz + rates->bit_rate_hz * (double)afc_offset_bit_rates;
    struct equalizer_view view = {.is_active = correction->is_active,
                                  .first_hz = middle_hz + span_hz * bin_frequency(0),
                                  .step_hz = span_hz / RESPONSE_BINS};
    memcpy(view.power_gains, correction->power_gains, sizeof view.power_gains);
    return view;
}

struct equalizer_view equalizer_view(const struct equalizer *equalizer,
                                     const struct input_rates *rates)
{
    const struct equalizer_state *state = &equalizer->state;
    return equalizer_view_of(
        &RING_AT(state->corrections, state->blocks - 1), equalizer->design.tap_spacing,
        RING_AT(state->afc_offsets_bit_rates, state->blocks * CMA_BLOCK_SEGMENTS - 1), rates);
}

struct stage equalizer_stage(struct equalizer *equalizer)
{
    return (struct stage){equalizer, save, restore, reset, free};
}
