// Multi-symbol detection (MSD): the noncoherent detector of Osborne and Luntz (1974), which
// correlates N bits of signal with all 2^N waveforms, keeps the middle bit of the best, and slides
// on by one. With r the received samples and s_a the waveform of the N bits a,
//
//     soft bit = max |<r, s_a>| over a whose middle bit is 1 - max |<r, s_a>| where it is 0
//
// This is a max-log LLR once it is scaled by the lock detector's `llr_scale`.
//
// The correlations are factored, which gives the same numbers for far less work:
//
// 1. msd_correlate: each bit is correlated once with the 8 patterns of references.h.
// 2. msd_sum_side: a window's correlation is a sum of those, each rotated by the phase advance of
//    the bits between it and the middle. The sums on either side of the middle grow as trees.
// 3. msd_best_powers: only the join of the two sides has 2^N terms, of two multiply-adds each.
//
// A signal whose phase soon strays from the model gets a tapered window: three bits, of which the
// outer two weigh less. It spans about as much as a discriminator's filter does, and errs no more
// often than that under phase noise, phase hits or overshoot. One bit alone would be 2 dB worse.
//
// This arithmetic is written on `lanes`, for the CPU's kernels (msd_kernels.h) and for CUDA alike.
// The GPU's detector has steps 2 and 3 again, in half precision.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/pcmfm/references.h"

// The synchroniser judges a trial carrier, index or delay by the "MSD metric": the best magnitude
// of a 3-bit window, averaged over half a segment. This scales it so that a perfect match gives the
// signal's amplitude. The window at the segment's end has only two bits.
#define METRIC_PER_MAGNITUDE (1.0f / ((3 * HALF_SEGMENT_BITS - 1) * SAMPLES_PER_BIT))

// Of a tapered window's outer bits. In simulation 0.2 did best under the worst overshoot, and 0.5
// under phase noise.
#define TAPER_WEIGHT 0.3f

enum {
    MSD_MAX_REACH = 5, // bits either side of the middle one
    MSD_MAX_SIDE_SUMS = 2 << MSD_MAX_REACH,
};

// Fills in LANES phasors, from `first` on.
KERNEL_INLINE void msd_make_references(const struct reference_phases *phases,
                                       struct signal_params signal, int first,
                                       struct references *references)
{
    const struct complex_lanes phasor = lanes_phasor(
        lanes_load(&phases->cycles_per_carrier[first]) * signal.carrier_cycles_per_bit +
        lanes_load(&phases->cycles_per_index[first]) * signal.mod_index);
    lanes_store(&references->re[first], phasor.re);
    lanes_store(&references->im[first], phasor.im);
}

// Correlations are kept as rows of `stride` bits: a row for each pattern's real part, then one for
// each imaginary part. `column` points into the first row.
KERNEL_INLINE struct complex_lanes msd_load(const float *column, int stride, int pattern)
{
    const int re_at = pattern * stride;
    const int im_at = (PATTERNS + pattern) * stride;
    return complex_lanes_of(lanes_load(column + re_at), lanes_load(column + im_at));
}

KERNEL_INLINE void msd_store(float *column, int stride, int pattern, lanes re, lanes im)
{
    const int re_at = pattern * stride;
    const int im_at = (PATTERNS + pattern) * stride;
    lanes_store(column + re_at, re);
    lanes_store(column + im_at, im);
}

KERNEL_INLINE struct complex_lanes msd_sample(const struct segment_samples *segment, int sample,
                                              int bit)
{
    return complex_lanes_of(lanes_load(&segment->re[sample][bit]),
                            lanes_load(&segment->im[sample][bit]));
}

// Correlates LANES bits of a segment, from `bit` on, with every pattern. The carrier is mixed
// out first. A shape's cosine and sine parts then give both its pattern and the conjugate one.
KERNEL_INLINE void msd_correlate(const struct segment_samples *segment, int bit,
                                 const struct references *references, float *column, int stride)
{
    struct complex_lanes mixed[SAMPLES_PER_BIT];
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        mixed[i] = lanes_rotate(msd_sample(segment, i, bit), references->re[CARRIER_PHASORS + i],
                                -references->im[CARRIER_PHASORS + i]);

    UNROLLED
    for (int shape = 0; shape < SHAPES; shape++) {
        struct complex_lanes with_cosine = complex_lanes_of(lanes_of(0), lanes_of(0));
        struct complex_lanes with_sine = with_cosine;
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++) {
            const int phasor = SHAPE_PHASORS + shape * SAMPLES_PER_BIT + i;
            with_cosine.re += mixed[i].re * references->re[phasor];
            with_cosine.im += mixed[i].im * references->re[phasor];
            with_sine.re += mixed[i].re * references->im[phasor];
            with_sine.im += mixed[i].im * references->im[phasor];
        }
        msd_store(column, stride, shape, with_cosine.re + with_sine.im,
                  with_cosine.im - with_sine.re);
        msd_store(column, stride, PATTERNS - 1 - shape, with_cosine.re - with_sine.im,
                  with_cosine.im + with_sine.re);
    }
}

// A side is walked from its far end inwards. A path's lowest three bits are then the outer
// neighbour (4), the bit being added (2) and the inner neighbour (1).
enum msd_side {
    MSD_EARLIER = -1,
    MSD_LATER = 1,
};

KERNEL_INLINE int msd_pattern_on(enum msd_side side, int path)
{
    return side == MSD_EARLIER ? path & 7 : (path & 1) << 2 | (path & 2) | (path >> 2 & 1);
}

// Refers a sum's phase to the next bit inwards: forwards across the bit just added, or backwards
// across its inner neighbour.
KERNEL_INLINE struct complex_lanes msd_rotate_inwards(struct complex_lanes sum, enum msd_side side,
                                                      int path, const struct references *references,
                                                      float weight)
{
    const int advance = ADVANCE_PHASORS + (side == MSD_EARLIER ? path >> 1 & 1 : path & 1);
    return lanes_rotate(sum, weight * references->re[advance],
                        (side == MSD_EARLIER ? weight : -weight) * references->im[advance]);
}

KERNEL_INLINE float msd_outermost_weight(int window_bits)
{
    return window_bits == TAPERED_WINDOW_BITS ? TAPER_WEIGHT : 1;
}

// The 2^(reach + 1) sums over one side, indexed by its bits with the window's middle bit lowest.
KERNEL_INLINE void msd_sum_side(const float *middle, int stride, int window_bits,
                                enum msd_side side, const struct references *references,
                                struct complex_lanes *sums)
{
    const int reach = window_bits / 2;
    // The outermost bit's outer neighbour is beyond the window: average over both its values.
    const int outermost = side * reach;
    UNROLLED
    for (int path = 0; path < 4; path++)
        sums[path] = msd_rotate_inwards(
            lanes_add(msd_load(middle + outermost, stride, msd_pattern_on(side, path)),
                      msd_load(middle + outermost, stride, msd_pattern_on(side, path | 4))),
            side, path, references, 0.5f * msd_outermost_weight(window_bits));

    UNROLLED
    for (int level = 1; level < reach; level++) {
        const int offset = side * (reach - level);
        UNROLLED
        for (int path = MSD_MAX_SIDE_SUMS - 1; path >= 0; path--) // downwards, to work in place
            if (path < 4 << level) // as the loop's bound, this would keep nvcc from unrolling it
                sums[path] = msd_rotate_inwards(
                    lanes_add(sums[path >> 1],
                              msd_load(middle + offset, stride, msd_pattern_on(side, path))),
                    side, path, references, 1.0f);
    }
}

struct msd_sides {
    struct complex_lanes earlier[MSD_MAX_SIDE_SUMS], later[MSD_MAX_SIDE_SUMS];
};

// Joins the sides in every way that has the middle bit and the next as in `inner`.
KERNEL_INLINE void msd_join(const float *middle, int stride, int window_bits,
                            const struct msd_sides *sides, int inner, lanes best[2])
{
    const int heads = 1 << window_bits / 2;
    const int tails = heads / 2;
    const int own = inner >> 1;
    const int next = inner & 1;
    UNROLLED
    for (int before = 0; before < heads; before++) {
        const struct complex_lanes head = lanes_add(
            sides->earlier[before << 1 | own], msd_load(middle, stride, (before & 1) << 2 | inner));
        // |head + tail|^2 = |head|^2 + |tail|^2 + 2 head . tail, and only the last term is new for
        // each pair: two multiply-adds and a maximum.
        const struct complex_lanes twice = lanes_add(head, head);
        lanes most = lanes_of(0);
        UNROLLED
        for (int after = 0; after < tails; after++) {
            const struct complex_lanes tail = sides->later[after << 2 | next << 1 | own];
            const lanes rest = lanes_power(tail) + twice.re * tail.re + twice.im * tail.im;
            most = after == 0 ? rest : lanes_max(most, rest);
        }
        best[own] = lanes_max(best[own], most + head.re * head.re + head.im * head.im);
    }
}

// The best correlation power with the middle bit 0 and with it 1, for LANES windows. Their
// length must be a constant, so that the trees unroll into registers.
KERNEL_INLINE void msd_best_powers(const float *middle, int stride, int window_bits,
                                   const struct references *references, lanes best[2])
{
    struct msd_sides sides;
    msd_sum_side(middle, stride, window_bits, MSD_EARLIER, references, sides.earlier);
    msd_sum_side(middle, stride, window_bits, MSD_LATER, references, sides.later);
    best[0] = best[1] = lanes_of(0);
#if LANES > 1
    // Sums that far outnumber the registers lie in memory anyway, and a loop is then up to a third
    // faster. AVX2 has half the registers of the others.
    if (window_bits >= (LANES == 8 ? 7 : 9)) {
        NOT_UNROLLED
        for (int inner = 0; inner < 4; inner++)
            msd_join(middle, stride, window_bits, &sides, inner, best);
        return;
    }
#endif
    UNROLLED
    for (int inner = 0; inner < 4; inner++)
        msd_join(middle, stride, window_bits, &sides, inner, best);
}

// A window of one bit has no sides, and both the bit's neighbours are averaged over.
KERNEL_INLINE lanes msd_one_bit_power(const float *middle, int stride, int own)
{
    struct complex_lanes sum = complex_lanes_of(lanes_of(0), lanes_of(0));
    UNROLLED
    for (int pattern = 0; pattern < PATTERNS; pattern++)
        if ((pattern >> 1 & 1) == own)
            sum = lanes_add(sum, msd_load(middle, stride, pattern));
    const int neighbours = PATTERNS / 2; // the values of the bits on either side, averaged over
    return lanes_power(sum) * (1.0f / (float)(neighbours * neighbours));
}

// The soft bits of LANES windows. `middle` is the column of the first one's middle bit.
KERNEL_INLINE lanes msd_soft_bit(const float *middle, int stride, int window_bits,
                                 const struct references *references)
{
    lanes best[2];
    if (window_bits > 1)
        msd_best_powers(middle, stride, window_bits, references, best);
    for (int own = 0; window_bits == 1 && own < 2; own++)
        best[own] = msd_one_bit_power(middle, stride, own);
    return lanes_sqrt(best[1]) - lanes_sqrt(best[0]);
}
