// One thread's search of one MSD window: the method of dsp/pcmfm/msd_core.h, in pairs of
// half-precision numbers. The sums over the bits before and after the middle each grow as a binary
// tree. Every pair of a sum before (a head) and one after (a tail) is then one candidate.
//
// The low half of each pair follows a path of bits, and the high half its complement. So only the
// paths whose middle bit is 0 are walked, and those whose middle bit is 1 come with them.
//
// Half precision (FP16) has little range. Each bit's samples are therefore divided by their own
// size, and a window weighs its bits by their sizes over the largest. Any signal level then rounds
// alike, even straight after a step.
#pragma once

#include "gpu/pcmfm/half_correlation.cuh"

// Consecutive bits lie side by side, so a warp reads them without conflicts.
template <int BITS> struct correlated_bits {
    shape_pairs re[BITS], im[BITS];
    float sizes[BITS];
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

// Correlates a bit of a segment, and keeps the result at `at`. Its size is a sixteenth of the sum
// of its samples' absolute parts, so no scaled correlation exceeds 16, and no window's power
// exceeds (11 * 16)^2, which FP16 can hold.
template <int BITS>
KERNEL_INLINE void correlate_bit(const struct segment_samples &segment, int bit,
                                 const half_references &references, correlated_bits<BITS> &bits,
                                 int at)
{
    struct complex_lanes samples[SAMPLES_PER_BIT];
    float sum = 1e-30f; // far below any signal: it keeps silence from dividing by zero
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        samples[i] = msd_sample(&segment, i, bit);
        sum += fabsf(samples[i].re) + fabsf(samples[i].im);
    }
    const float size = sum * (1.0f / 16);
    const float scale = reciprocal(size);
    half_pair scaled[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        scaled[i] = pair_of(scale * samples[i].re, scale * samples[i].im);

    const bit_correlations correlations = correlate_in_half(scaled, references);
    bits.re[at] = correlations.re;
    bits.im[at] = correlations.im;
    bits.sizes[at] = size;
}

// One bit of a window.
struct window_bit : bit_correlations {
    half_pair weight;

    __device__ complex_pair added_to(complex_pair sum, int pattern) const
    {
        const complex_pair term = with(pattern);
        return {__hfma2(term.re, weight, sum.re), __hfma2(term.im, weight, sum.im)};
    }
};

// The phasor that refers a path's sum to the next bit inwards, as in msd_rotate_inwards.
KERNEL_INLINE complex_pair rotation_inwards(enum msd_side side, int path, advance_pairs advance)
{
    if (side == MSD_LATER)
        return {advance.across[0].re,
                -advance.across[0].im}; // across the inner neighbour, which is always 0
    return advance.across[path >> 1 & 1];
}

// As msd_sum_side, but only the paths whose innermost bit is 0, which is left out of the index. The
// last rotation inwards is left to the caller.
template <int REACH>
KERNEL_INLINE void sum_side(const window_bit *middle, enum msd_side side, advance_pairs advance,
                            complex_pair sums[1 << REACH])
{
    const int outermost_at = side * REACH;
    const window_bit &outermost = middle[outermost_at];
    const half_pair weight = outermost.weight * pair_of(0.5f, 0.5f);
    UNROLLED
    for (int path = 0; path < 4; path += 2) {
        const complex_pair both = outermost.with(msd_pattern_on(side, path)) +
                                  outermost.with(msd_pattern_on(side, path | 4));
        sums[path / 2] = REACH == 1
                             ? both * weight
                             : pair_multiply(both, rotation_inwards(side, path, advance) * weight);
    }

    UNROLLED
    for (int level = 1; level < REACH; level++) {
        const int offset = side * (REACH - level);
        const int paths = 2 << level;
        complex_pair outer[1 << REACH]; // every path so far: the odd ones are complements
        UNROLLED
        for (int path = 0; path < 1 << REACH; path++)
            if (path < paths)
                outer[path] =
                    path % 2 == 0 ? sums[path / 2] : complement_of(sums[(paths - 1 - path) / 2]);
        UNROLLED
        for (int path = 0; path < 1 << REACH; path++) {
            if (path >= paths)
                continue;
            sums[path] = middle[offset].added_to(outer[path], msd_pattern_on(side, 2 * path));
            if (level + 1 < REACH)
                sums[path] = pair_multiply(sums[path], rotation_inwards(side, 2 * path, advance));
        }
    }
}

// As msd_best_powers: the best with the middle bit 0 in the low half, and with it 1 in the high.
// The phase is referred to the end of the middle bit, so the tails need no last rotation. They
// come doubled from their weights, for the cross term of |head + tail|^2.
template <int REACH>
KERNEL_INLINE half_pair best_powers(const window_bit *middle, advance_pairs advance)
{
    constexpr int HEADS = 1 << REACH;
    complex_pair earlier[HEADS];
    complex_pair later[HEADS];
    sum_side<REACH>(middle, MSD_LATER, advance, later);
    sum_side<REACH>(middle, MSD_EARLIER, advance, earlier);

    // The compiler keeps what the loops share, such as each tail's power. A pair of
    // a head and a tail thus costs two multiply-adds.
    const complex_pair across_middle = advance.across[0];
    half_pair best = pair_of(0, 0);
    UNROLLED
    for (int next = 0; next < 2; next++) {
        UNROLLED
        for (int before = 0; before < HEADS; before++) {
            const complex_pair head =
                pair_multiply(earlier[before],
                              pair_multiply(advance.across[before & 1], across_middle)) +
                pair_multiply(middle->with((before & 1) << 2 | next),
                              across_middle * middle->weight);
            half_pair most = {};
            UNROLLED
            for (int after = next; after < HEADS; after += 2) {
                const complex_pair twice_tail = later[after];
                const half_pair rest =
                    pair_dot(head, twice_tail, pair_power(twice_tail) * pair_of(0.25f, 0.25f));
                most = after == next ? rest : pair_max(most, rest);
            }
            best = pair_max(best, pair_dot(head, head, most));
        }
    }
    return best;
}

// As msd_one_bit_power: a window of one bit, averaged over its unknown neighbours.
KERNEL_INLINE half_pair one_bit_powers(window_bit bit)
{
    bit.weight = pair_of(0.25f, 0.25f);
    complex_pair mean = {pair_of(0, 0), pair_of(0, 0)};
    UNROLLED
    for (int pattern = 0; pattern < PATTERNS; pattern++)
        if ((pattern & 2) == 0)
            mean = bit.added_to(mean, pattern);
    return pair_power(mean);
}

// The soft value of bit `middle`.
template <int REACH, int BITS>
KERNEL_INLINE float window_soft_bit(const correlated_bits<BITS> &bits, int middle,
                                    advance_pairs advance, float outermost_weight)
{
    float largest = 0;
    UNROLLED
    for (int offset = -REACH; offset <= REACH; offset++)
        largest = fmaxf(largest, bits.sizes[middle + offset]);
    const float scale = reciprocal(largest);

    window_bit window[2 * REACH + 1];
    UNROLLED
    for (int offset = -REACH; offset <= REACH; offset++) {
        const int at = middle + offset;
        const float weight = (offset > 0 ? 2 * scale : scale) * bits.sizes[at] *
                             (abs(offset) == REACH ? outermost_weight : 1);
        window[REACH + offset] = {{bits.re[at], bits.im[at]}, pair_of(weight, weight)};
    }

    half_pair best;
    if constexpr (REACH == 0)
        best = one_bit_powers(window[0]);
    else
        best = best_powers<REACH>(&window[REACH], advance);
    return largest * (lanes_sqrt(__high2float(best)) - lanes_sqrt(__low2float(best)));
}
