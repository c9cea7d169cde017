// The equalizer's filter, the blocks that it is adapted to, and its design. The CPU and the GPU
// both read this file. The filter is a fractionally spaced FIR, with x at 7 samples a bit:
//
//     y[n] = sum over k of w[k] x[n + spacing (k - MAIN_TAP)].
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"
#include "dsp/base/segment.h"
#include "dsp/frontend/channel_filter.h"

enum {
    // A tap every 4/7 bit spans 1.75 bit rates, which the signal just fits in. CMA works at the
    // same rate, on every fourth sample, and calls those samples points.
    TAP_SPACING = 4,
    // A signal with an index over 1 would alias, so its taps and points lie twice as close.
    WIDE_TAP_SPACING = 2,
    // 17 bits either way. The inverse of a two-ray channel repeats at the rays' delay: after the
    // main tap if the late ray is the weaker, and before it if not.
    MAIN_TAP = 30,
    TAPS = 2 * MAIN_TAP + 1,
    TAP_REACH_SAMPLES = MAIN_TAP * TAP_SPACING,
    PADDED_TAPS = 64,   // whole vectors
    RESPONSE_BINS = 64, // across that span, from its lowest frequency

    // The solver is real, so a complex vector of taps or bins is all its real parts, and then all
    // its imaginary ones.
    IMAGINARY = 64,
    PARTS = 2 * IMAGINARY,
    TRANSFORM_RADIX = 8,

    // 2,048 bits. Taps from fewer are noisier, so a block's quarters get taps of their own only
    // where a ray moves too fast for that.
    CMA_BLOCK_SEGMENTS = 64,
    CMA_BLOCK_POINTS = CMA_BLOCK_SEGMENTS * SEGMENT_SAMPLES / TAP_SPACING,
    QUARTERS = 4,
    QUARTER_SEGMENTS = CMA_BLOCK_SEGMENTS / QUARTERS,
    QUARTER_POINTS = CMA_BLOCK_POINTS / QUARTERS,
    // The modulus that CMA aims for is that of each 128 bits, so that a flat fade is no error.
    CMA_SUBBLOCK_POINTS = 4 * SEGMENT_SAMPLES / TAP_SPACING,
    ROUGHNESS_LAG_SAMPLES = 12, // the ripple of multipath is mostly new after 1.7 bits
    // The most that a segment waits: for the taps of the block after its own.
    EQUALIZER_LAG_SEGMENTS = CMA_BLOCK_SEGMENTS + CMA_BLOCK_SEGMENTS / 2 + 1,
};

struct equalizer_settings {
    double bit_rate_hz;
    double half_width_bit_rates; // of the channel filter
};

// The DFT of 64 points in two stages of radix 8, after Cooley and Tukey (1965). With the input's
// index as 8 m + n, and the output's as k,
//
//     output[k] = sum over n of second[n][k] (sum over m of first[m][k mod 8] input[8 m + n]).
struct transform_factors {
    alignas(64) float first_re[TRANSFORM_RADIX][TRANSFORM_RADIX];
    float first_im[TRANSFORM_RADIX][TRANSFORM_RADIX];
    float second[TRANSFORM_RADIX][PARTS];
};

struct equalizer_design {
    struct transform_factors to_bins, to_taps; // F, which takes taps to their response, and F'
    float first_tap_response[PARTS];
    float noise_spectrum[RESPONSE_BINS]; // of white noise after the channel filter; its mean is 1
    float noise_occupancy;               // of that spectrum, as cma_core.h defines it
    struct filter_taps filter;           // the channel filter, which CMA's input passes first
    int tap_spacing;                     // in samples
    int blocks_per_update;
};

void equalizer_design_make(struct equalizer_design *design,
                           const struct equalizer_settings *settings);

// What one set of taps is fitted to: a whole block, or one of its quarters.
struct cma_span {
    int first_quarter, quarters;
    float slide; // see below
};

// Our own model of a moving echo: a ray that is d points late, and whose phase turns by a radians
// in a quarter, moves the channel's notches along the spectrum. The inverse follows them if tap k
// turns by (k - MAIN_TAP) a / d in that time. `slide` is that turn for the tap next to the main
// one, in cycles a quarter. With several rays, it is the best compromise.
//
// Multiplying the input by a linear chirp stops the notches, and leaves the envelope as it is. This
// is the chirp's phase in cycles, over the square of the points from the span's middle.
PORTABLE float chirp_of(struct cma_span span, int tap_spacing)
{
    return span.slide * (float)tap_spacing / (float)(2 * TAP_SPACING * QUARTER_POINTS);
}

// The first point of a span's input, counted from the start of the block. It lies MAIN_TAP points
// early, so that output[n] = sum of taps[k] input[n + k]. A wide signal's points cover the middle
// half of the span.
PORTABLE int first_point_of(struct cma_span span, int tap_spacing)
{
    const int middle =
        (2 * span.first_quarter + span.quarters) * (QUARTER_POINTS / 2) * TAP_SPACING / tap_spacing;
    return middle - span.quarters * (QUARTER_POINTS / 2) - MAIN_TAP;
}

// Sums over a span's sub-blocks, in each of which E is the mean.
struct envelope_sums {
    float squared_modulus; // E[|y|]^2
    float power;           // E[|y|^2]
    float squared_power;   // E[|y|^2]^2
};

// Of the cost along the slide. Their ratio is the Gauss-Newton step.
struct slide_sums {
    float slope, curvature;
};

// The modulus error of an output y is y times this. With m = E[|y|] and p = E[|y|^2] it is
//
//     e = m y / |y| - (m^2 / p) y.
//
// Plain CMA has 1 in place of m^2 / p. This error is uncorrelated with y, so it asks for no change
// of gain. Otherwise the taps would turn down data, to favour the quieter runs of one tone.
PORTABLE float modulus_error_factor(float magnitude, float mean_magnitude, float power)
{
    const float negligible = 1e-12f; // the block has unit power; this only avoids 0 / 0
    return mean_magnitude / (magnitude + negligible) -
           squared(mean_magnitude) / (power + squared(negligible));
}

// The filters that are in force in a block. All zeros is a bypass.
struct correction {
    bool is_active;
    bool is_split; // each quarter has taps of its own; if not, the last set is for the whole block
    float slides[QUARTERS];
    alignas(64) float taps[QUARTERS][PARTS];
    float power_gains[RESPONSE_BINS]; // of the last set
};

// The taps are interpolated linearly from one span's middle to the next, so the demodulator sees no
// step in phase or timing. The first span's taps hold from the start.
struct tap_interpolation {
    int64_t from_block, to_block;
    float quarters; // from the start of the later block to the segment's middle: -2 to 2
};

PORTABLE struct tap_interpolation tap_interpolation_at(int64_t segment)
{
    const int64_t block = (segment + CMA_BLOCK_SEGMENTS / 2) / CMA_BLOCK_SEGMENTS;
    const float segments = (float)(segment - block * CMA_BLOCK_SEGMENTS) + 0.5f;
    const struct tap_interpolation interpolation = {block > 0 ? block - 1 : 0, block,
                                                    segments / (float)QUARTER_SEGMENTS};
    return interpolation;
}

// One end of an interpolation.
struct tap_source {
    const float *taps; // null for a bypass
    float quarters;    // from its span's middle to the segment's
    float slide;
    float weight;
};

// The set of taps for one of a block's quarters. `quarters` counts from the block's start.
PORTABLE struct tap_source tap_source_of(const struct correction *correction, int quarter,
                                         float quarters)
{
    const int set = correction->is_split ? quarter : QUARTERS - 1;
    const float middle = correction->is_split ? (float)quarter + 0.5f : (float)QUARTERS / 2;
    const struct tap_source source = {correction->is_active ? correction->taps[set] : NULL,
                                      quarters - middle,
                                      correction->is_split ? correction->slides[set] : 0, 1};
    return source;
}

// Finds the spans whose middles lie before and after the segment.
PORTABLE void find_tap_sources(const struct correction *from, const struct correction *to,
                               struct tap_interpolation at, struct tap_source sources[2])
{
    const int next = (int)floorf(at.quarters + 0.5f); // the quarter whose middle comes next
    const float since_from = at.quarters + (float)QUARTERS;
    sources[0] = next > 0 && to->is_split
                     ? tap_source_of(to, next - 1, at.quarters)
                     : tap_source_of(from, QUARTERS - 1 + (next < 0 ? next : 0), since_from);
    sources[1] = next < 0 && from->is_split ? tap_source_of(from, QUARTERS + next, since_from)
                                            : tap_source_of(to, next > 0 ? next : 0, at.quarters);
    const bool is_before_all = at.to_block == 0 && !(next > 0 && to->is_split);
    sources[0].weight =
        is_before_all ? 0 : sources[1].quarters / (sources[1].quarters - sources[0].quarters);
    sources[1].weight = 1 - sources[0].weight;
}

// LANES taps from `first` on, slid on by so many cycles for each tap from the main one.
KERNEL_INLINE struct complex_lanes slid_taps(const float *taps, int first, float cycles)
{
    const struct complex_lanes still =
        complex_lanes_of(lanes_load(taps + first), lanes_load(taps + IMAGINARY + first));
    if (cycles == 0)
        return still;
    return lanes_multiply(still, lanes_phasor(lanes_counting_from(first - MAIN_TAP) * cycles));
}

// The sum of the sources' taps, but for a bypass.
KERNEL_INLINE struct complex_lanes interpolated_taps(const struct tap_source sources[2], int first)
{
    struct complex_lanes sum = complex_lanes_of(lanes_of(0), lanes_of(0));
    UNROLLED
    for (int end = 0; end < 2; end++) {
        const struct tap_source source = sources[end];
        if (source.taps)
            sum = lanes_add(
                sum, lanes_rotate(slid_taps(source.taps, first, source.slide * source.quarters),
                                  source.weight, 0));
    }
    return sum;
}

PORTABLE float weight_of_bypass(const struct tap_source sources[2])
{
    return (sources[0].taps ? 0 : sources[0].weight) + (sources[1].taps ? 0 : sources[1].weight);
}
