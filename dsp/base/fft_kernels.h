// Kernels that look for a tone in a series: one DFT bin at any frequency, a radix-2 Cooley-Tukey
// FFT, and a search for its peak.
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

// The next number in the bit-reversed count below `limit`, a power of two.
KERNEL_INLINE size_t next_reversed(size_t reversed, size_t limit)
{
    size_t bit = limit / 2;
    for (; reversed & bit; bit /= 2)
        reversed ^= bit;
    return reversed | bit;
}

// The FFT's first step splits it into LANES shorter ones, by decimation in frequency: lane l gets
// the bins l, l + LANES and so on. For that it shifts the series down by l bins, and aliases it to
// `row_count` points, which it leaves in bit-reversed order.
KERNEL_INLINE void fold(const float *re, const float *im, size_t count, size_t row_count,
                        struct complex_lanes *rows)
{
    const lanes cycles_per_point = lanes_counting_from(0) * (-1.0f / (float)(row_count * LANES));
    const struct complex_lanes per_fold = lanes_phasor(cycles_per_point * (float)row_count);
    const size_t whole_folds = count / row_count;
    for (size_t row = 0, place = 0; row < row_count;
         row++, place = next_reversed(place, row_count)) {
        struct complex_lanes sum = {0};
        for (size_t folds = whole_folds + (row < count % row_count); folds-- > 0;) {
            const size_t at = row + folds * row_count;
            sum = complex_lanes_of(re[at] + sum.re * per_fold.re - sum.im * per_fold.im,
                                   im[at] + sum.re * per_fold.im + sum.im * per_fold.re);
        }
        const struct complex_lanes shift = lanes_phasor(cycles_per_point * (float)row);
        rows[place] = complex_lanes_of(sum.re * shift.re - sum.im * shift.im,
                                       sum.re * shift.im + sum.im * shift.re);
    }
}

// Neighbouring bins lie in the lanes, so that no butterfly crosses them. liquid-dsp's FFT is scalar
// unless it was built with FFTW, and then takes a third of the receiver's time.
static void power_spectrum(const float *re, const float *im, size_t count, size_t bins,
                           float *scratch, float *power)
{
    const size_t row_count = bins / LANES;
    struct complex_lanes *restrict rows = (struct complex_lanes *)scratch;
    fold(re, im, count, row_count, rows);

    float *restrict twiddle_re = scratch + 2 * bins;
    float *restrict twiddle_im = scratch + 3 * bins;
    for (size_t at = 0; at < row_count / 2; at += LANES) {
        const struct complex_lanes twiddle =
            lanes_phasor(lanes_counting_from((int)at) * (-1.0f / (float)row_count));
        lanes_store(twiddle_re + at, twiddle.re);
        lanes_store(twiddle_im + at, twiddle.im);
    }
    for (size_t gap = 1, stride = row_count / 2; gap < row_count; gap *= 2, stride /= 2) {
        for (size_t first = 0; first < gap; first++) {
            for (size_t at = first; at < row_count; at += 2 * gap) {
                const struct complex_lanes odd = lanes_rotate(
                    rows[at + gap], twiddle_re[first * stride], twiddle_im[first * stride]);
                rows[at + gap] = complex_lanes_of(rows[at].re - odd.re, rows[at].im - odd.im);
                rows[at] = lanes_add(rows[at], odd);
            }
        }
    }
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
