// The front end's kernels in SIMD. front_reference.h has the same in plain C.
#pragma once

#include "dsp/base/memory.h"
#include "dsp/base/packed_lanes.h"
#include "dsp/frontend/kernels.h"

enum {
    HALF_BAND_DELAYS = 2 // vectors: the last of even samples, and the last of odd ones
};

KERNEL_INLINE lanes halve_step(lanes delayed[HALF_BAND_DELAYS], lanes early, lanes late)
{
    const lanes even = packed_every_other(early, late, 0);
    const lanes odd = packed_every_other(early, late, 1);
    const lanes outer = even + packed_delayed(delayed[0], even, 3);
    const lanes inner = packed_delayed(delayed[0], even, 1) + packed_delayed(delayed[0], even, 2);
    const lanes middle = packed_delayed(delayed[1], odd, 2);
    delayed[0] = even;
    delayed[1] = odd;
    return middle * 0.5f + inner * (9.0f / 32) - outer * (1.0f / 32);
}

static void decimate(struct half_band *half_band, const float complex *samples,
                     float complex *halved)
{
    lanes delayed[HALF_BAND_DELAYS];
    memcpy(delayed, half_band, sizeof delayed);
    for (size_t at = 0; at < CHUNK_SAMPLES; at += LANES)
        packed_store(halved + at / 2, halve_step(delayed, packed_load(samples + at),
                                                 packed_load(samples + at + PACKED_SAMPLES)));
    memcpy(half_band, delayed, sizeof delayed);
}

struct input_sums {
    lanes energy, samples; // in the format's own units
};

// A vector's samples, less the DC, and mixed as if the oscillator started at 1.
KERNEL_INLINE lanes take_samples(const struct downconversion *job, const uint8_t *raw, size_t at,
                                 struct input_sums *sums)
{
    const lanes decoded = packed_decode(job->format, raw + at * iq_sample_bytes(job->format));
    sums->energy += decoded * decoded;
    sums->samples += decoded;
    const lanes samples =
        decoded * (1 / iq_full_scale(job->format)) - packed_of(crealf(job->dc), cimagf(job->dc));
    return job->nco ? packed_turn(samples, lanes_load(job->nco->cosines[at]),
                                  lanes_load(job->nco->signed_sines[at]))
                    : samples;
}

// The oscillator's start comes in last, where there are half as many samples.
KERNEL_INLINE lanes from_start(const struct downconversion *job, lanes samples)
{
    return job->nco ? packed_times(samples, job->start) : samples;
}

// No sample leaves the registers between its decoding and its halving.
KERNEL_INLINE float downconvert_from(enum iq_format format, struct downconversion job,
                                     const uint8_t *raw, float complex *restrict out)
{
    job.format = format;
    const float unit = 1 / iq_full_scale(format);
    lanes delayed[HALF_BAND_DELAYS] = {0};
    for (size_t i = 0; job.half_band && i < HALF_BAND_DELAYS; i++) {
        const lanes past = packed_load(job.half_band->past + i * PACKED_SAMPLES);
        delayed[i] = job.nco ? packed_times(past, conjf(job.start)) : past;
    }

    struct input_sums sums[2] = {0}; // two chains hide the adder's latency
    for (size_t at = 0, piece = 0; at < CHUNK_SAMPLES; piece++) {
        sums[0].samples = sums[1].samples = lanes_of(0);
        for (const size_t end = at + job.sum_samples; at < end; at += LANES) {
            for (size_t byte = 0; byte < LANES * iq_sample_bytes(format); byte += CACHE_LINE_BYTES)
                __builtin_prefetch(job.later_raw + at * iq_sample_bytes(format) + byte);
            const lanes early = take_samples(&job, raw, at, &sums[0]);
            const lanes late = take_samples(&job, raw, at + PACKED_SAMPLES, &sums[1]);
            if (job.half_band) {
                packed_store(out + at / 2, from_start(&job, halve_step(delayed, early, late)));
            } else {
                packed_store(out + at, from_start(&job, early));
                packed_store(out + at + PACKED_SAMPLES, from_start(&job, late));
            }
        }
        job.sums[piece] = packed_sum(sums[0].samples + sums[1].samples) * unit;
    }

    for (size_t i = 0; job.half_band && i < HALF_BAND_DELAYS; i++)
        packed_store(job.half_band->past + i * PACKED_SAMPLES, from_start(&job, delayed[i]));
    return lanes_sum(sums[0].energy + sums[1].energy) * unit * unit;
}

static float downconvert(const struct downconversion *job, const void *raw, float complex *out)
{
    switch (job->format) {
    case IQ_CI16:
        return downconvert_from(IQ_CI16, *job, raw, out);
    case IQ_CI8:
        return downconvert_from(IQ_CI8, *job, raw, out);
    case IQ_CU8:
        return downconvert_from(IQ_CU8, *job, raw, out);
    default:
        return downconvert_from(IQ_CF32, *job, raw, out);
    }
}

// The dot products take 256 bits at a time with AVX-512 too. The filter is short, and wider vectors
// would be half padding, and straddle a cache line on every load.
enum {
    RESAMPLED_BITS = 8 // at once
};

// An output, as four partial sums.
KERNEL_INLINE __m256 dot_product(const float complex *inputs, const float *doubled_taps,
                                 size_t taps)
{
    const float *parts = (const float *)inputs;
    __m256 sums = _mm256_loadu_ps(parts) * _mm256_loadu_ps(doubled_taps);
    for (size_t at = POLYPHASE_GROUP_PARTS; at < 2 * taps; at += POLYPHASE_GROUP_PARTS)
        sums += _mm256_loadu_ps(parts + at) * _mm256_loadu_ps(doubled_taps + at);
    return sums;
}

// Finishes eight outputs together. Each step halves the partial sums and transposes, so that they
// end up side by side, as a segment's row has them.
KERNEL_INLINE void sum_into_row(const __m256 fours[RESAMPLED_BITS], float imaginary_sign, float *re,
                                float *im)
{
    __m256 twos[4]; // of outputs i and i + 4
    UNROLLED
    for (int i = 0; i < 4; i++)
        twos[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x21) +
                  _mm256_blend_ps(fours[i], fours[i + 4], 0xF0);
    const __m256 early =
        _mm256_unpacklo_ps(twos[0], twos[1]) + _mm256_unpackhi_ps(twos[0], twos[1]);
    const __m256 late = _mm256_unpacklo_ps(twos[2], twos[3]) + _mm256_unpackhi_ps(twos[2], twos[3]);
    _mm256_storeu_ps(re, _mm256_shuffle_ps(early, late, _MM_SHUFFLE(1, 0, 1, 0)));
    _mm256_storeu_ps(im, _mm256_shuffle_ps(early, late, _MM_SHUFFLE(3, 2, 3, 2)) * imaginary_sign);
}

// Where a bit is a whole number of inputs, a row's outputs are `in_phase`: they share their taps,
// which halves the loads.
KERNEL_INLINE void resample_rows(const struct polyphase_bank bank, bool in_phase,
                                 const float complex *inputs, uint64_t position,
                                 struct segment_samples *restrict segment)
{
    const uint64_t bit_step = SAMPLES_PER_BIT * bank.step;
    const size_t whole_bit_step = position_whole(bit_step + UINT32_MAX / 2);
    for (int row = 0; row < SAMPLES_PER_BIT; row++, position += bank.step) {
        uint64_t at = position;
        const float complex *next = inputs + position_whole(position);
        const float *taps = polyphase_taps(&bank, position);
        for (int bit = 0; bit < SEGMENT_BITS; bit += RESAMPLED_BITS) {
            __m256 fours[RESAMPLED_BITS];
            UNROLLED
            for (int i = 0; i < RESAMPLED_BITS; i++, at += bit_step, next += whole_bit_step)
                fours[i] = in_phase ? dot_product(next, taps, bank.taps)
                                    : dot_product(inputs + position_whole(at),
                                                  polyphase_taps(&bank, at), bank.taps);
            sum_into_row(fours, bank.imaginary_sign, &segment->re[row][bit],
                         &segment->im[row][bit]);
        }
    }
}

KERNEL_INLINE void resample_with_taps(struct polyphase_bank bank, size_t taps,
                                      const float complex *inputs, uint64_t position,
                                      struct segment_samples *segment)
{
    bank.taps = taps;
    // The step was rounded, so seven of them may miss a whole number by this many units.
    const uint32_t slack = SAMPLES_PER_BIT / 2;
    if ((uint32_t)(SAMPLES_PER_BIT * bank.step + slack) <= 2 * slack)
        resample_rows(bank, true, inputs, position, segment);
    else
        resample_rows(bank, false, inputs, position, segment);
}

// The usual channel needs one of these three lengths at any rate, and their loops are unrolled.
static void resample(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment)
{
    if (bank->taps == 8)
        resample_with_taps(*bank, 8, inputs, position, segment);
    else if (bank->taps == 12)
        resample_with_taps(*bank, 12, inputs, position, segment);
    else if (bank->taps == 16)
        resample_with_taps(*bank, 16, inputs, position, segment);
    else
        resample_with_taps(*bank, bank->taps, inputs, position, segment);
}
