// The combiner's kernels, with a sample in each lane. It is compiled once for each instruction set.
#include "dsp/diversity/kernels.h"

#include "dsp/base/iq_format.h"
#include "dsp/base/lanes.h"
#include "dsp/base/numbers.h"

enum {
    // So many sums are kept at once, which hides the latency of a multiply-add.
    FILTER_SUMS = BLOCK_SAMPLES / WIDEST_LANES
};

// The vector that begins `at` floats on. Nearly any such load with AVX-512 would straddle two cache
// lines, so it takes whole vectors from `from` on, which neighbouring calls share.
KERNEL_INLINE lanes load_shifted(const float *from, int at)
{
#if LANES == 16
    const __m512i places = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const float *first = from + at - at % LANES;
    return at % LANES == 0
               ? lanes_load(first)
               : _mm512_permutex2var_ps(lanes_load(first),
                                        _mm512_add_epi32(places, _mm512_set1_epi32(at % LANES)),
                                        lanes_load(first + LANES));
#else
    return lanes_load(from + at);
#endif
}

// Each load serves every sum that has a tap for it.
static void filter(const struct line_filter *taps, const float *restrict from, float *restrict to)
{
    for (int first = 0; first < BLOCK_SAMPLES; first += FILTER_SUMS * LANES) {
        lanes sums[FILTER_SUMS] = {0};
        UNROLLED
        for (int phase = 0; phase < LANES; phase++) {
            UNROLLED
            for (int at = phase - LINE_FILTER_REACH;
                 at <= (FILTER_SUMS - 1) * LANES + LINE_FILTER_REACH; at += LANES) {
                const lanes samples =
                    load_shifted(from + first - LINE_FILTER_REACH, at + LINE_FILTER_REACH);
                UNROLLED
                for (int i = 0; i < FILTER_SUMS; i++)
                    if (abs(at - i * LANES) <= LINE_FILTER_REACH)
                        sums[i] += samples * taps->from_middle[abs(at - i * LANES)];
            }
        }
        UNROLLED
        for (int i = 0, at = first; i < FILTER_SUMS; i++, at += LANES)
            lanes_store(to + at, sums[i]);
    }
}

KERNEL_INLINE struct complex_lanes load(const float *re, const float *im, int at)
{
    return complex_lanes_of(lanes_load(re + at), lanes_load(im + at));
}

static struct block_moments moments(const float *re, const float *im)
{
    float powers[BLOCK_SAMPLES];
    lanes sum = lanes_of(0);
    for (int at = 0; at < BLOCK_SAMPLES; at += LANES) {
        const lanes power = lanes_power(load(re, im, at));
        lanes_store(powers + at, power);
        sum += power;
    }
    const float power = lanes_sum(sum) / BLOCK_SAMPLES;
    if (power < squared(SMALLEST_SAMPLE))
        return (struct block_moments){0};

    lanes squares = lanes_of(0);
    for (int at = ENVELOPE_LAG; at < BLOCK_SAMPLES; at += LANES) {
        const lanes step =
            (lanes_load(powers + at) - lanes_load(powers + at - ENVELOPE_LAG)) * (1 / power);
        squares += step * step;
    }
    return (struct block_moments){power, lanes_sum(squares) / (2 * (BLOCK_SAMPLES - ENVELOPE_LAG))};
}

// An NCO's phasors for one vector after another. A few rotations lose no precision.
struct nco_lanes {
    struct complex_lanes now, step;
};

KERNEL_INLINE struct nco_lanes nco_start(struct block_nco nco, int first_sample)
{
    const lanes samples = lanes_counting_from(0) + (float)first_sample;
    return (struct nco_lanes){lanes_phasor(samples * nco.cycles_per_sample + nco.cycles),
                              lanes_phasor(lanes_of(nco.cycles_per_sample * LANES))};
}

KERNEL_INLINE struct complex_lanes nco_next(struct nco_lanes *nco)
{
    const struct complex_lanes now = nco->now;
    nco->now = lanes_multiply(now, nco->step);
    return now;
}

static void mix(struct block_view block, struct block_nco nco, struct block_samples *mixed)
{
    lanes energy = lanes_of(squared(SMALLEST_SAMPLE));
    for (int at = 0; at < BLOCK_ROW; at += LANES)
        energy += lanes_power(load(block.re, block.im, at));
    const float gain = sqrtf(BLOCK_ROW / lanes_sum(energy));
    struct nco_lanes phasors = nco_start(nco, -BLOCK_MARGIN);
    phasors.now = complex_lanes_of(phasors.now.re * gain, phasors.now.im * gain);
    for (int at = 0; at < BLOCK_ROW; at += LANES) {
        const struct complex_lanes turned =
            lanes_multiply(load(block.re, block.im, at), nco_next(&phasors));
        lanes_store(mixed->re + at, turned.re);
        lanes_store(mixed->im + at, turned.im);
    }
}

static float complex correlate(const struct block_samples *later,
                               const struct block_samples *earlier, int lag)
{
    struct complex_lanes sum = complex_lanes_of(lanes_of(0), lanes_of(0));
    for (int at = BLOCK_MARGIN; at < BLOCK_MARGIN + BLOCK_SAMPLES; at += LANES) {
        const struct complex_lanes other = load(earlier->re, earlier->im, at);
        sum = lanes_add(sum, lanes_multiply(load(later->re, later->im, at + lag),
                                            complex_lanes_of(other.re, -other.im)));
    }
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im)) * (1.0f / BLOCK_SAMPLES);
}

static void add_weighted(struct block_view block, float fraction, struct block_nco nco,
                         const float complex weights[2], struct block_samples *sum)
{
    lanes taps[CUBIC_POINTS];
    cubic_weights(lanes_of(fraction), taps);
    struct nco_lanes phasors = nco_start(nco, 0);
    const float complex slope = (weights[1] - weights[0]) * (1.0f / BLOCK_SAMPLES);
    for (int sample = 0, at = BLOCK_MARGIN; sample < BLOCK_SAMPLES; sample += LANES, at += LANES) {
        struct complex_lanes value = complex_lanes_of(lanes_of(0), lanes_of(0));
        UNROLLED
        for (int point = 0; point < CUBIC_POINTS; point++) {
            const struct complex_lanes near =
                complex_lanes_of(load_shifted(block.re + sample, BLOCK_MARGIN + point - 1),
                                 load_shifted(block.im + sample, BLOCK_MARGIN + point - 1));
            value = complex_lanes_of(value.re + near.re * taps[point],
                                     value.im + near.im * taps[point]);
        }
        const lanes along = lanes_counting_from(sample) + 0.5f;
        const struct complex_lanes weight = complex_lanes_of(
            along * crealf(slope) + crealf(weights[0]), along * cimagf(slope) + cimagf(weights[0]));
        const struct complex_lanes added =
            lanes_add(load(sum->re, sum->im, at),
                      lanes_multiply(value, lanes_multiply(weight, nco_next(&phasors))));
        lanes_store(sum->re + at, added.re);
        lanes_store(sum->im + at, added.im);
    }
}

const struct diversity_kernels FOR_THESE_LANES(diversity_kernels) = {
    .filter = filter,
    .moments = moments,
    .mix = mix,
    .correlate = correlate,
    .add_weighted = add_weighted,
};
