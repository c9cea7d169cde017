// One thread's part in MSD: the three steps of dsp/pcmfm/msd_core.h, in pairs of half-precision
// (FP16) numbers. The halves of a pair belong to bits in two different segments, and never meet. So
// every instruction serves two bits, as it serves a bit in each lane on a CPU.
//
// FP16 has little range. Each bit's samples are therefore divided by their own size, and a window
// weighs its bits by their sizes over the largest. Any signal level then rounds alike, even
// straight after a step.
#pragma once

#include "gpu/pcmfm/half_pair.cuh"

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/msd_core.h"

// Something for the low halves, and something for the high ones. Two floats take one load.
template <typename T> struct alignas(8) halves {
    T low, high;
};

// Those of struct references.
struct alignas(16) paired_references {
    complex_pair of[USED_PHASORS + 1]; // made two at a time
};

// A bit's correlations with two patterns that differ in the next bit, as one load takes them.
struct alignas(16) two_patterns {
    complex_pair of[2];
};

// Consecutive bits lie side by side, so a warp reads them without conflicts.
template <int BITS> struct correlated_bits {
    two_patterns patterns[PATTERNS / 2][BITS];
    halves<float> sizes[BITS];
};

KERNEL_INLINE float reciprocal(float value)
{
#ifdef __CUDA_ARCH__
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
#else
    return 1 / value;
#endif
}

// ---- The correlations

// Returns the bit's size, which is a sixteenth of the sum of its samples' absolute parts. So no
// scaled correlation exceeds 16, and no window's power exceeds (11 * 16)^2, which FP16 can hold.
KERNEL_INLINE float load_scaled(const struct segment_samples *segment, int bit,
                                struct complex_lanes samples[SAMPLES_PER_BIT])
{
    float sum = 1e-30f; // far below any signal: it keeps silence from dividing by zero
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        samples[i] = msd_sample(segment, i, bit);
        sum += fabsf(samples[i].re) + fabsf(samples[i].im);
    }
    const float size = sum * (1.0f / 16);
    const float scale = reciprocal(size);
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        samples[i] = {scale * samples[i].re, scale * samples[i].im};
    return size;
}

// As msd_correlate, for one bit of two segments. The result is kept at `at`.
template <int BITS>
KERNEL_INLINE void correlate_bit(halves<const struct segment_samples *> segments, int bit,
                                 const paired_references &references, correlated_bits<BITS> &bits,
                                 int at)
{
    struct complex_lanes low[SAMPLES_PER_BIT], high[SAMPLES_PER_BIT];
    bits.sizes[at] = {load_scaled(segments.low, bit, low), load_scaled(segments.high, bit, high)};
    complex_pair mixed[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        mixed[i] = pair_multiply({pair_of(low[i].re, high[i].re), pair_of(low[i].im, high[i].im)},
                                 conjugate_of(references.of[CARRIER_PHASORS + i]));

    complex_pair with[PATTERNS];
    UNROLLED
    for (int shape = 0; shape < SHAPES; shape++) {
        const int first = SHAPE_PHASORS + shape * SAMPLES_PER_BIT;
        complex_pair cosine = mixed[0] * references.of[first].re;
        complex_pair sine = mixed[0] * references.of[first].im;
        UNROLLED
        for (int i = 1; i < SAMPLES_PER_BIT; i++) {
            cosine = pair_scale_add(mixed[i], references.of[first + i].re, cosine);
            sine = pair_scale_add(mixed[i], references.of[first + i].im, sine);
        }
        with[shape] = cosine + complex_pair{sine.im, -sine.re};
        with[PATTERNS - 1 - shape] = cosine + complex_pair{-sine.im, sine.re};
    }
    UNROLLED
    for (int pattern = 0; pattern < PATTERNS; pattern += 2)
        bits.patterns[pattern / 2][at] = {{with[pattern], with[pattern + 1]}};
}

// ---- The search

// The window around a bit, with REACH bits on either side. Its functions take a bit's `offset` from
// the middle.
template <int REACH, int BITS> class msd_window
{
  public:
    __device__ msd_window(const correlated_bits<BITS> &bits, int middle,
                          const paired_references &references, float outermost_weight)
        : bits_(bits), middle_(middle), advances_{references.of[ADVANCE_PHASORS],
                                                  references.of[ADVANCE_PHASORS + 1]}
    {
        largest_ = bits.sizes[middle];
        UNROLLED
        for (int at = middle - REACH; at <= middle + REACH; at++)
            largest_ = {fmaxf(largest_.low, bits.sizes[at].low),
                        fmaxf(largest_.high, bits.sizes[at].high)};
        const halves<float> scale = {reciprocal(largest_.low), reciprocal(largest_.high)};
        UNROLLED
        for (int offset = -REACH; offset <= REACH; offset++) {
            // The tails come doubled, for the cross term of |head + tail|^2. An outermost bit is
            // summed over its neighbour beyond the window.
            const float share =
                (offset > 0 ? 2.0f : 1.0f) * (abs(offset) == REACH ? outermost_weight / 2 : 1);
            const halves<float> size = bits.sizes[middle + offset];
            weights_[REACH + offset] =
                pair_of(share * scale.low * size.low, share * scale.high * size.high);
        }
    }

    __device__ halves<float> soft_bits() const
    {
        complex_pair earlier[PATHS], later[PATHS];
        if constexpr (REACH > 1) {
            sum_outer_bits(MSD_LATER, later);
            sum_outer_bits(MSD_EARLIER, earlier);
        }
        halves<float> difference = {}; // of the best magnitudes: with a 1, less with a 0
        // Unrolled, a long window would outgrow the instruction cache.
#pragma unroll(REACH > 3 ? 1 : 2)
        for (int own = 0; own < 2; own++) {
            half_pair power;
            if constexpr (REACH == 0)
                power = one_bit_power(own);
            else
                power = best_power(earlier, later, own);
            difference = {lanes_sqrt(__low2float(power)) - difference.low,
                          lanes_sqrt(__high2float(power)) - difference.high};
        }
        return {largest_.low * difference.low, largest_.high * difference.high};
    }

  private:
    static constexpr int PATHS = 1 << REACH; // of one side's bits, with the innermost lowest

    __device__ complex_pair correlation(int offset, int pattern) const
    {
        return bits_.patterns[pattern >> 1][middle_ + offset].of[pattern & 1];
    }

    // The outermost bit's two values, which both have `path` for their inner neighbours.
    __device__ complex_pair outermost(enum msd_side side, int path) const
    {
        return correlation(side * REACH, msd_pattern_on(side, path)) +
               correlation(side * REACH, msd_pattern_on(side, path | 4));
    }

    // As in msd_rotate_inwards.
    __device__ complex_pair rotation(enum msd_side side, int path) const
    {
        return side == MSD_EARLIER ? advances_[path >> 1 & 1] : conjugate_of(advances_[path & 1]);
    }

    __device__ complex_pair extend(enum msd_side side, int offset, const complex_pair *outer,
                                   int path) const
    {
        return pair_scale_add(correlation(offset, msd_pattern_on(side, path)),
                              weights_[REACH + offset], outer[path >> 1]);
    }

    // As msd_sum_side, but without the side's innermost bit, whose terms depend on the middle one.
    __device__ void sum_outer_bits(enum msd_side side, complex_pair sums[PATHS]) const
    {
        UNROLLED
        for (int path = 0; path < 4; path++)
            sums[path] = pair_multiply(outermost(side, path),
                                       rotation(side, path) * weights_[REACH + side * REACH]);
        UNROLLED
        for (int level = 1; level < REACH - 1; level++) {
            UNROLLED
            for (int path = PATHS - 1; path >= 0; path--) // downwards, to work in place
                if (path < 4 << level)
                    sums[path] = pair_multiply(extend(side, side * (REACH - level), sums, path),
                                               rotation(side, path));
        }
    }

    // A whole side's sum, with its phase referred to the start of its innermost bit.
    __device__ complex_pair side_sum(enum msd_side side, const complex_pair *outer, int path,
                                     int own) const
    {
        if constexpr (REACH == 1)
            return outermost(side, path << 1 | own) * weights_[REACH + side];
        else
            return extend(side, side, outer, path << 1 | own);
    }

    // As msd_best_powers, for one value of the middle bit. The phase is referred to that bit's end,
    // so the tails need no last rotation. The compiler keeps what the loops share.
    __device__ half_pair best_power(const complex_pair *earlier, const complex_pair *later,
                                    int own) const
    {
        complex_pair twice_tails[PATHS];
        UNROLLED
        for (int after = 0; after < PATHS; after++)
            twice_tails[after] = side_sum(MSD_LATER, later, after, own);
        const complex_pair across = own ? advances_[1] : advances_[0];
        half_pair best = pair_of(0, 0);
        UNROLLED
        for (int before = 0; before < PATHS; before++) {
            const complex_pair side = pair_multiply(side_sum(MSD_EARLIER, earlier, before, own),
                                                    pair_multiply(advances_[before & 1], across));
            UNROLLED
            for (int next = 0; next < 2; next++) {
                const complex_pair middle = correlation(0, (before & 1) << 2 | own << 1 | next);
                const complex_pair head = side + pair_multiply(middle, across * weights_[REACH]);
                best = pair_max(best, best_with(head, twice_tails + next));
            }
        }
        return best;
    }

    // The best power of a head with every other one of these tails.
    static __device__ half_pair best_with(complex_pair head, const complex_pair *twice_tails)
    {
        half_pair most = {};
        UNROLLED
        for (int after = 0; after < PATHS; after += 2) {
            const complex_pair twice = twice_tails[after];
            const half_pair rest = pair_dot(head, twice, pair_power(twice) * pair_of(0.25f, 0.25f));
            most = after == 0 ? rest : pair_max(most, rest);
        }
        return pair_dot(head, head, most);
    }

    // As msd_one_bit_power: a window of one bit, averaged over its unknown neighbours.
    __device__ half_pair one_bit_power(int own) const
    {
        const complex_pair sum =
            outermost(MSD_EARLIER, 2 * own) + outermost(MSD_EARLIER, 2 * own + 1);
        return pair_power(sum * pair_of(0.25f, 0.25f));
    }

    const correlated_bits<BITS> &bits_;
    int middle_;
    complex_pair advances_[2]; // across a 0 and across a 1
    halves<float> largest_;    // of the bits' sizes
    half_pair weights_[2 * REACH + 1];
};
