// What the last pass measures of each segment, for the verdict on lock and the detector's plan.
#pragma once

#include "dsp/base/iq_format.h"
#include "dsp/pcmfm/residual_core.h"
#include "dsp/pcmfm/running_sums_core.h"
#include "dsp/pcmfm/runs_core.h"

// A strong signal's bends, for each edge and the square of the index, behind the standard filter
// at h = 0.5. They are less at a higher index.
#define BENDS_PER_EDGE 1.3f
// Alternating bits do not show the index, and on a weak signal its estimate then sinks.
#define LEAST_INDEX_FOR_BENDS 0.5f
// The mean of a sample's square, as a share of its power, is 1 for a real signal. A tone at 0 Hz
// comes this near only from 15 dB, where its ripple is a quarter of the second figure.
#define IMPROPER_SHARE_OF_AUDIO 0.97f
#define LEAST_RIPPLE_OF_AUDIO   0.3f

// But for the clock's, they are weighted by the segment's trust.
enum link_column {
    LINK_SEGMENTS,
    LINK_POWER,
    LINK_AFTER_1, // the residual's coherent power over so many bits
    LINK_AFTER_4,
    LINK_AFTER_12,
    LINK_RIPPLE,
    LINK_BENDS,
    LINK_BENDS_OF_EDGES, // what the decided bits would give without noise
    LINK_CLOCK,
    LINK_CLOCK_VARIANCE,
    // Of the segments with data in them, as against fill.
    LINK_DATA_SEGMENTS,
    LINK_DATA_SHORTFALL,
    LINK_DATA_BENDS
};

// A constant envelope with a share s of the power has a ripple of 1 - s^2. On a true fit, the
// coherent power's square comes to that s^2. This is what it lacks.
PORTABLE double envelope_shortfall(double coherent_share, double ripple)
{
    return 1 - ripple - coherent_share * coherent_share;
}

// A discriminator's audio that is taken for IQ has its samples on one line through zero. Behind a
// low-pass filter it fits h = 0.5 as well as a signal at 4 dB does.
PORTABLE bool is_audio(const struct segment_samples *samples, float ripple)
{
    if (ripple < LEAST_RIPPLE_OF_AUDIO)
        return false;
    complex_float square = complex_of(0, 0);
    float power = 0;
    for (int bit = 0; bit < SEGMENT_BITS; bit += 2) {
        // At one place in the bit, the samples of alternating bits would lie on a line too.
        const int row = bit % SAMPLES_PER_BIT;
        const complex_float sample = complex_of(samples->re[row][bit], samples->im[row][bit]);
        square += sample * sample;
        power += power_of(sample);
    }
    return power_of(square * (1 / (power + squared(SMALLEST_SAMPLE)))) >
           squared(IMPROPER_SHARE_OF_AUDIO);
}

// In the first half of a segment, which is where the bends are measured.
PORTABLE float share_of_edges(uint32_t bits)
{
    const uint32_t first_half = (1U << HALF_SEGMENT_BITS) - 1;
    return (float)count_ones((bits ^ bits >> 1) & first_half) / HALF_SEGMENT_BITS;
}

// `residual` is NULL for a segment that was passed over.
PORTABLE struct sums link_sums_of(const struct timed_segments *segments, int64_t index,
                                  const struct residual *residual)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    struct sums sums = {{0}};
    sums.of[LINK_CLOCK] = segment->clock_line_sum;
    sums.of[LINK_CLOCK_VARIANCE] = segment->clock_line_variance;
    if (residual) {
        const float trust = timed_segments_trust(segments, index);
        sums.of[LINK_SEGMENTS] = trust;
        sums.of[LINK_POWER] = trust * residual->power;
        sums.of[LINK_AFTER_1] = is_audio(&segment->samples, residual->ripple)
                                    ? 0
                                    : trust * crealf(residual->after_one_bit);
        sums.of[LINK_AFTER_4] = trust * crealf(residual->after_four_bits);
        sums.of[LINK_AFTER_12] = trust * residual->after_twelve_bits;
        sums.of[LINK_RIPPLE] = trust * residual->ripple;
        sums.of[LINK_BENDS] = trust * residual->bends;
        sums.of[LINK_BENDS_OF_EDGES] =
            trust * BENDS_PER_EDGE *
            squared(larger(segment->signal.mod_index, LEAST_INDEX_FOR_BENDS)) *
            share_of_edges(residual->bits);
        const double as_data = repeats_a_word(residual->bits, SEGMENT_BITS) ? 0 : trust;
        sums.of[LINK_DATA_SEGMENTS] = as_data;
        sums.of[LINK_DATA_SHORTFALL] =
            as_data * envelope_shortfall(crealf(residual->after_one_bit), residual->ripple);
        sums.of[LINK_DATA_BENDS] = as_data * (double)residual->bends;
    }
    return sums;
}
