// The equalizer's filter, and the blocks that it is fitted to.
#pragma once

#include "dsp/base/numbers.h"
#include "dsp/base/segment.h"
#include "dsp/frontend/channel_filter.h"

enum {
    // A tap every 4/7 bit spans 1.75 bit rates, which the signal just fits in. The fit sees every
    // fourth sample, and calls those points.
    TAP_SPACING = 4,
    // 17 bits either way. The inverse of an echo repeats at its delay: after the main tap if the
    // echo is the weaker ray, and before it if not.
    MAIN_TAP = 30,
    TAPS = 2 * MAIN_TAP + 1,
    TAP_REACH_SAMPLES = MAIN_TAP * TAP_SPACING,
    PADDED_TAPS = 64,   // in whole vectors
    RESPONSE_BINS = 64, // across that span, from its lowest frequency

    // Fitted to fewer bits, the taps would be noisy; to more, late for an echo that moves.
    CMA_BLOCK_SEGMENTS = 64,
    FIT_SAMPLES = CMA_BLOCK_SEGMENTS * SEGMENT_SAMPLES,
    CMA_BLOCK_POINTS = FIT_SAMPLES / TAP_SPACING,
    // The envelope is judged against its mean over 128 bits, so that a fade is not taken for
    // ripple.
    CMA_SUBBLOCK_POINTS = 4 * SEGMENT_SAMPLES / TAP_SPACING,
    CMA_SUBBLOCKS = CMA_BLOCK_POINTS / CMA_SUBBLOCK_POINTS,
    // The most that a segment waits: for the fit of the block after its own.
    EQUALIZER_LAG_SEGMENTS = CMA_BLOCK_SEGMENTS + CMA_BLOCK_SEGMENTS / 2 + 1,
};

// A block's input begins MAIN_TAP points early, so that output[n] = sum of taps[k] input[n + k].
struct cma_points {
    alignas(64) float re[CMA_BLOCK_POINTS + PADDED_TAPS];
    float im[CMA_BLOCK_POINTS + PADDED_TAPS];
};

struct equalizer_taps {
    float re[PADDED_TAPS], im[PADDED_TAPS];
};

// Sums over a block's pieces.
struct envelope_sums {
    float level_power; // the square of a piece's mean magnitude
    float power, squared_power;
};

// What an output lacks of a constant magnitude, as a share of itself, given the mean magnitude and
// power of its piece. Taken over the piece, it asks for no change of level: the taps would
// otherwise turn down data, to favour the quieter runs of one tone between them.
PORTABLE float modulus_error_factor(float magnitude, float mean_magnitude, float power)
{
    const float far_below_the_block = 1e-12f;
    return mean_magnitude / (magnitude + far_below_the_block) -
           squared(mean_magnitude) / (power + squared(far_below_the_block));
}

// What is in force at the middle of a block. All zeros lets the signal pass.
struct correction {
    bool is_active;
    struct equalizer_taps taps;
    float power_gains[RESPONSE_BINS];
};

PORTABLE complex_float correction_tap(const struct correction *correction, int tap)
{
    if (correction->is_active)
        return complex_of(correction->taps.re[tap], correction->taps.im[tap]);
    return complex_of(tap == MAIN_TAP ? 1.0f : 0.0f, 0);
}

// The taps glide from one block's middle to the next, so the synchroniser sees no step in phase or
// timing. The first block's hold from the start.
struct tap_interpolation {
    int64_t from_block, to_block;
    float share; // of the way
};

PORTABLE struct tap_interpolation tap_interpolation_at(int64_t segment)
{
    const int64_t shifted = segment + CMA_BLOCK_SEGMENTS / 2;
    const int64_t block = shifted / CMA_BLOCK_SEGMENTS;
    const struct tap_interpolation interpolation = {block > 0 ? block - 1 : 0, block,
                                                    ((float)(shifted % CMA_BLOCK_SEGMENTS) + 0.5f) /
                                                        (float)CMA_BLOCK_SEGMENTS};
    return interpolation;
}

PORTABLE complex_float interpolated_tap(const struct correction *from, const struct correction *to,
                                        float share, int tap)
{
    return correction_tap(from, tap) * (1 - share) + correction_tap(to, tap) * share;
}

// All that an equalizer works out from its settings. The host makes it for a GPU's as well.

// The solver is real, so a complex vector is all its real parts, and then all its imaginary ones.
enum {
    TAP_PARTS = 2 * TAPS,
    BIN_PARTS = 2 * RESPONSE_BINS,
};

struct equalizer_settings {
    double bit_rate_hz;
    double half_width_bit_rates; // of the channel filter
};

struct equalizer_design {
    double transform[BIN_PARTS * TAP_PARTS]; // the matrix that takes taps to their response
    struct filter_taps filter;               // the channel filter, through which the fit looks
    int blocks_per_update;
};

void equalizer_design_make(struct equalizer_design *design,
                           const struct equalizer_settings *settings);

// In cycles a point.
PORTABLE double bin_frequency(int bin)
{
    return (double)bin / RESPONSE_BINS - 0.5;
}
