// Kernels that look for a tone in a series: one DFT bin at any frequency, a Cooley-Tukey FFT in
// Bailey's four-step form, and a search for its peak.
#pragma once

#include "dsp/base/kernels.h"
#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"

static float complex project(const float *re, const float *im, size_t count, float first_cycles,
                             float step_cycles)
{
    lanes sum_re = lanes_of(0);
    lanes sum_im = lanes_of(0);
    for (size_t at = 0; at < count; at += LANES) {
        const struct complex_lanes phasor =
            lanes_phasor(lanes_counting_from((int)at) * step_cycles + first_cycles);
        sum_re += lanes_load(re + at) * phasor.re + lanes_load(im + at) * phasor.im;
        sum_im += lanes_load(im + at) * phasor.re - lanes_load(re + at) * phasor.im;
    }
    return complex_of(lanes_sum(sum_re), lanes_sum(sum_im));
}

static void apply_window(const float complex *restrict frame, const float *restrict window,
                         size_t count, float *restrict re, float *restrict im)
{
    const float *parts = (const float *)frame;
    for (size_t at = 0; at < count; at++) {
        re[at] = window[at] * parts[2 * at];
        im[at] = window[at] * parts[2 * at + 1];
    }
}

// The next number in the bit-reversed count below `limit`, a power of two.
KERNEL_INLINE size_t next_reversed(size_t reversed, size_t limit)
{
    size_t bit = limit / 2;
    for (; reversed & bit; bit /= 2)
        reversed ^= bit;
    return reversed | bit;
}

KERNEL_INLINE void butterfly(struct complex_lanes *even, struct complex_lanes *odd)
{
    const struct complex_lanes first = *even, second = *odd;
    *even = lanes_add(first, second);
    *odd = complex_lanes_of(first.re - second.re, first.im - second.im);
}

KERNEL_INLINE struct complex_lanes times_minus_j(struct complex_lanes value)
{
    return complex_lanes_of(value.im, -value.re);
}

// A DFT of LANES points in each lane, with its input in bit-reversed order.
KERNEL_INLINE void short_transform(struct complex_lanes points[LANES])
{
    // Of sixteenths of a cycle, up to three quarters. The sine is that of a quarter less.
    static const float cosines[] = {1,  0.92387953f,  0.70710678f,  0.38268343f,
                                    0,  -0.38268343f, -0.70710678f, -0.92387953f,
                                    -1, -0.92387953f, -0.70710678f, -0.38268343f};
    UNROLLED
    for (int stage = 0; stage < __builtin_ctz(LANES); stage++) {
        const int gap = 1 << stage;
        UNROLLED
        for (int pair = 0; pair < LANES / 2; pair++) {
            const int at = pair / gap * 2 * gap + pair % gap, sixteenths = pair % gap * 8 / gap;
            struct complex_lanes *odd = &points[at + gap];
            if (sixteenths == 4)
                *odd = times_minus_j(*odd);
            else if (sixteenths != 0)
                *odd = lanes_rotate(*odd, cosines[sixteenths], cosines[sixteenths + 4]);
            butterfly(&points[at], odd);
        }
    }
}

// Swaps the rows and the columns of a square, by perfect shuffles.
KERNEL_INLINE void transpose(lanes square[LANES])
{
    UNROLLED
    for (int stage = 0; stage < __builtin_ctz(LANES); stage++) {
        lanes zipped[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            zipped[i] = lanes_zip(square[i / 2], square[i / 2 + LANES / 2], i % 2);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            square[i] = zipped[i];
    }
}

VECTOR_STEP lanes load_last(const float *rest, size_t count)
{
    float padded[LANES] = {0};
    memcpy(padded, rest, count * sizeof *rest);
    return lanes_load(padded);
}

KERNEL_INLINE lanes load_or_zeros(const float *series, size_t at, size_t count)
{
    if (at + LANES <= count)
        return lanes_load(series + at);
    return at < count ? load_last(series + at, count - at) : lanes_of(0);
}

// The FFT's first steps split it into LANES shorter ones, by decimation in frequency: lane l gets
// the bins l, l + LANES and so on. Each has `row_count` points, which are left in bit-reversed
// order.
static void split_into_lanes(const float *re, const float *im, size_t count, size_t row_count,
                             struct complex_lanes *restrict rows)
{
    static const int reversed[] = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
    for (size_t first = 0, place = 0; first < row_count; first += LANES) {
        struct complex_lanes points[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++) {
            const size_t at = first + (size_t)(reversed[i] * LANES / WIDEST_LANES) * row_count;
            points[i] =
                complex_lanes_of(load_or_zeros(re, at, count), load_or_zeros(im, at, count));
        }
        short_transform(points);

        struct complex_lanes twiddles[LANES + 1];
        twiddles[1] =
            lanes_phasor(lanes_counting_from((int)first) * (-1.0f / (float)(row_count * LANES)));
        lanes square_re[LANES] = {points[0].re}, square_im[LANES] = {points[0].im};
        UNROLLED
        for (int i = 1; i < LANES; i++) {
            if (i > 1)
                twiddles[i] = lanes_multiply(twiddles[i / 2], twiddles[i - i / 2]);
            const struct complex_lanes shifted = lanes_multiply(points[i], twiddles[i]);
            square_re[i] = shifted.re;
            square_im[i] = shifted.im;
        }
        transpose(square_re);
        transpose(square_im);
        // The lowest bits of a row's number become the highest of its place.
        for (size_t i = 0; i < fewer(LANES, row_count); i++)
            rows[place + (size_t)reversed[i] * row_count / WIDEST_LANES] =
                complex_lanes_of(square_re[i], square_im[i]);
        place = next_reversed(place, row_count / LANES);
    }
}

// Two radix-2 stages at once, on four rows that lie `gap` apart. The twiddle factors are those at
// `angle`, for the second stage, and at twice that.
KERNEL_INLINE void two_stages(struct complex_lanes *rows, size_t gap, const float *twiddle_re,
                              const float *twiddle_im, size_t angle)
{
    struct complex_lanes a = rows[0], c = rows[2 * gap];
    struct complex_lanes b = lanes_rotate(rows[gap], twiddle_re[2 * angle], twiddle_im[2 * angle]);
    struct complex_lanes d =
        lanes_rotate(rows[3 * gap], twiddle_re[2 * angle], twiddle_im[2 * angle]);
    butterfly(&a, &b);
    butterfly(&c, &d);
    c = lanes_rotate(c, twiddle_re[angle], twiddle_im[angle]);
    d = lanes_rotate(d, twiddle_im[angle], -twiddle_re[angle]);
    butterfly(&a, &c);
    butterfly(&b, &d);
    rows[0] = a;
    rows[gap] = b;
    rows[2 * gap] = c;
    rows[3 * gap] = d;
}

// Neighbouring bins lie in the lanes, so that no butterfly crosses them.
static void power_spectrum(const float *re, const float *im, size_t count, size_t bins,
                           float *scratch, float *power)
{
    const size_t row_count = bins / LANES;
    struct complex_lanes *restrict rows = (struct complex_lanes *)scratch;
    split_into_lanes(re, im, count, row_count, rows);

    float *restrict twiddle_re = scratch + 2 * bins;
    float *restrict twiddle_im = scratch + 3 * bins;
    for (size_t at = 0; at < row_count / 2; at += LANES) {
        const struct complex_lanes twiddle =
            lanes_phasor(lanes_counting_from((int)at) * (-1.0f / (float)row_count));
        lanes_store(twiddle_re + at, twiddle.re);
        lanes_store(twiddle_im + at, twiddle.im);
    }
    const bool has_odd_stage = __builtin_ctzl(row_count) % 2 == 1;
    for (size_t at = 0; has_odd_stage && at < row_count; at += 2)
        butterfly(&rows[at], &rows[at + 1]);
    for (size_t gap = has_odd_stage ? 2 : 1, stride = row_count / (4 * gap); gap < row_count;
         gap *= 4, stride /= 4)
        for (size_t first = 0; first < row_count; first += 4 * gap)
            for (size_t at = 0; at < gap; at++)
                two_stages(rows + first + at, gap, twiddle_re, twiddle_im, at * stride);
    for (size_t row = 0; row < row_count; row++)
        lanes_store(power + row * LANES, lanes_power(rows[row]));
}

// Finds the best lane first, so that only its own bins need a second look.
static size_t find_peak(const float *power, const float *penalties, float scale, size_t bins)
{
    float merits[PEAK_MAX_BINS];
    lanes most = lanes_of(-INFINITY);
    for (size_t at = 0; at < bins; at += LANES) {
        const lanes merit = lanes_load(power + at) - lanes_load(penalties + at) * scale;
        lanes_store(merits + at, merit);
        most = lanes_max(most, merit);
    }
    float most_in_lane[LANES];
    lanes_store(most_in_lane, most);
    size_t lane = 0;
    for (size_t other = 1; other < LANES; other++)
        lane = most_in_lane[other] > most_in_lane[lane] ? other : lane;

    size_t peak = lane;
    while (peak + LANES < bins && merits[peak] < most_in_lane[lane])
        peak += LANES;
    return peak;
}
