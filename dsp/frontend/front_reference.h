// The front end's kernels in plain C, a step at a time. front_kernels.h has the same in SIMD.
#pragma once

#include "dsp/base/decode_kernels.h"
#include "dsp/frontend/kernels.h"

static void decimate(struct half_band *half_band, const float complex *samples,
                     float complex *halved)
{
    float complex joined[HALF_BAND_PAST + CHUNK_SAMPLES];
    memcpy(joined, half_band->past, HALF_BAND_PAST * sizeof *joined);
    memcpy(joined + HALF_BAND_PAST, samples, CHUNK_SAMPLES * sizeof *joined);
    memcpy(half_band->past, joined + CHUNK_SAMPLES, HALF_BAND_PAST * sizeof *joined);
    for (size_t i = 0; i < CHUNK_SAMPLES / 2; i++) {
        const float complex *x = joined + 2 * i;
        halved[i] = x[3] * 0.5f + (x[2] + x[4]) * (9.0f / 32) - (x[0] + x[6]) * (1.0f / 32);
    }
}

static float downconvert(const struct downconversion *job, const void *raw, float complex *out)
{
    float complex whole_rate[CHUNK_SAMPLES];
    float complex *samples = job->half_band ? whole_rate : out;
    const float energy = decode(job->format, raw, CHUNK_SAMPLES, samples);
    for (size_t at = 0, piece = 0; at < CHUNK_SAMPLES; piece++) {
        float complex sum = 0;
        for (const size_t end = at + job->sum_samples; at < end; at++) {
            sum += samples[at];
            samples[at] -= job->dc;
        }
        job->sums[piece] = sum;
    }
    const struct nco *nco = job->nco;
    for (size_t at = 0; nco && at < CHUNK_SAMPLES; at++)
        samples[at] *= job->start * complex_of(nco->cosines[at][1], nco->signed_sines[at][1]);
    if (job->half_band)
        decimate(job->half_band, samples, out);
    return energy;
}

static void resample(const struct polyphase_bank *bank, const float complex *inputs,
                     uint64_t position, struct segment_samples *segment)
{
    for (int n = 0; n < SEGMENT_SAMPLES; n++, position += bank->step) {
        const float *parts = (const float *)(inputs + position_whole(position));
        const float *taps = polyphase_taps(bank, position);
        float sums[POLYPHASE_GROUP_PARTS] = {0};
        for (size_t first = 0; first < 2 * bank->taps; first += POLYPHASE_GROUP_PARTS)
            for (size_t i = 0; i < POLYPHASE_GROUP_PARTS; i++)
                sums[i] += parts[first + i] * taps[first + i];
        segment->re[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] =
            sums[0] + sums[4] + sums[2] + sums[6];
        segment->im[n % SAMPLES_PER_BIT][n / SAMPLES_PER_BIT] =
            (sums[1] + sums[5] + sums[3] + sums[7]) * bank->imaginary_sign;
    }
}
