// The front end's kernels in SIMD. front_reference.h has the same in plain C.
#pragma once

#include "dsp/kernels/kernels.h"
#include "dsp/kernels/packed.h"
#include "dsp/memory.h"

// The even and the odd samples of two vectors.
struct dealt {
    lanes even, odd;
};

KERNEL_INLINE struct dealt deal(lanes early, lanes late)
{
    return (struct dealt){packed_every_other(early, late, 0), packed_every_other(early, late, 1)};
}

KERNEL_INLINE lanes halve_step(struct dealt *past, struct dealt now)
{
    const lanes inner =
        packed_delayed(past->even, now.even, 1) + packed_delayed(past->even, now.even, 2);
    const lanes outer = now.even + packed_delayed(past->even, now.even, 3);
    const lanes middle = packed_delayed(past->odd, now.odd, 2);
    *past = now;
    return middle * 0.5f + inner * (9.0f / 32) - outer * (1.0f / 32);
}

static void halve(struct halver *halver, const float complex *samples, float complex *halved)
{
    struct dealt past;
    memcpy(&past, halver, sizeof past);
    for (size_t at = 0; at < CHUNK_SAMPLES; at += LANES) {
        const struct dealt now =
            deal(packed_load(samples + at), packed_load(samples + at + PACKED_SAMPLES));
        packed_store(halved + at / 2, halve_step(&past, now));
    }
    memcpy(halver, &past, sizeof past);
}

// No sample leaves the registers between its decoding and its halving.
KERNEL_INLINE float downconvert_from(enum iq_format format, const struct downconversion job,
                                     const uint8_t *raw, float complex *restrict out)
{
    const size_t sample_bytes = iq_sample_bytes(format);
    const float unit = 1 / iq_full_scale(format);
    const lanes dc = packed_of(crealf(job.dc), cimagf(job.dc));
    const lanes start_cosines = lanes_of(crealf(job.start));
    const lanes start_sines = packed_of(-cimagf(job.start), cimagf(job.start));
    struct dealt past = {0};
    if (job.halver)
        memcpy(&past, job.halver, sizeof past);

    lanes energies[2] = {0};
    for (size_t at = 0, piece = 0; at < CHUNK_SAMPLES; piece++) {
        lanes sum = lanes_of(0);
        for (const size_t end = at + job.piece_samples; at < end; at += LANES) {
            lanes two[2];
            UNROLLED
            for (size_t i = 0, first = at; i < 2; i++, first += PACKED_SAMPLES) {
                if (i * PACKED_SAMPLES * sample_bytes % CACHE_LINE_BYTES == 0)
                    __builtin_prefetch(job.later_raw + first * sample_bytes);
                const lanes decoded = packed_decode(format, raw + first * sample_bytes);
                energies[i] += decoded * decoded;
                sum += decoded;
                two[i] = decoded * unit - dc;
                if (job.oscillator)
                    two[i] = packed_turn(packed_turn(two[i], start_cosines, start_sines),
                                         lanes_load(job.oscillator->cosines[first]),
                                         lanes_load(job.oscillator->signed_sines[first]));
                if (!job.halver)
                    packed_store(out + first, two[i]);
            }
            if (job.halver)
                packed_store(out + at / 2, halve_step(&past, deal(two[0], two[1])));
        }
        job.piece_sums[piece] = packed_sum(sum) * unit;
    }
    if (job.halver)
        memcpy(job.halver, &past, sizeof past);
    return lanes_sum(energies[0] + energies[1]) * unit * unit;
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
// end up side by side, as a cell's row has them.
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
                                 struct cell_samples *restrict cell)
{
    const uint64_t bit_step = SAMPLES_PER_BIT * bank.step;
    const size_t whole_bit_step = position_whole(bit_step + UINT32_MAX / 2);
    for (int row = 0; row < SAMPLES_PER_BIT; row++, position += bank.step) {
        uint64_t at = position;
        const float complex *next = inputs + position_whole(position);
        const float *taps = polyphase_taps(&bank, position);
        for (int bit = 0; bit < CELL_BITS; bit += RESAMPLED_BITS) {
            __m256 fours[RESAMPLED_BITS];
            UNROLLED
            for (int i = 0; i < RESAMPLED_BITS; i++, at += bit_step, next += whole_bit_step)
                fours[i] = in_phase ? dot_product(next, taps, bank.taps)
                                    : dot_product(inputs + position_whole(at),
                                                  polyphase_taps(&bank, at), bank.taps);
            sum_into_row(fours, bank.imaginary_sign, &cell->re[row][bit], &cell->im[row][bit]);
        }
    }
}

KERNEL_INLINE void resample_with_taps(struct polyphase_bank bank, size_t taps,
                                      const float complex *inputs, uint64_t position,
                                      struct cell_samples *cell)
{
    bank.taps = taps;
    // The step was rounded, so seven of them may miss a whole number by this many units.
    const uint32_t slack = SAMPLES_PER_BIT / 2;
    if ((uint32_t)(SAMPLES_PER_BIT * bank.step + slack) <= 2 * slack)
        resample_rows(bank, true, inputs, position, cell);
    else
        resample_rows(bank, false, inputs, position, cell);
}

// The usual channel needs one of these three lengths at any rate, and their loops are unrolled.
static void resample(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct cell_samples *cell)
{
    if (bank->taps == 8)
        resample_with_taps(*bank, 8, inputs, position, cell);
    else if (bank->taps == 12)
        resample_with_taps(*bank, 12, inputs, position, cell);
    else if (bank->taps == 16)
        resample_with_taps(*bank, 16, inputs, position, cell);
    else
        resample_with_taps(*bank, bank->taps, inputs, position, cell);
}
