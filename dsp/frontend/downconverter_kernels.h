// The downconverter's kernels: first in plain C, a step at a time, and then in SIMD. The vectors
// hold samples as they arrive, with I and Q interleaved.
#pragma once

#include "dsp/base/lanes.h"
#include "dsp/frontend/downconverter.h"

#if LANES == 1
#include "dsp/base/decode_kernels.h"

static void decimate(struct half_band *half_band, const float complex *samples,
                     float complex *decimated)
{
    float complex joined[HALF_BAND_PAST + CHUNK_SAMPLES];
    memcpy(joined, half_band->past, HALF_BAND_PAST * sizeof *joined);
    memcpy(joined + HALF_BAND_PAST, samples, CHUNK_SAMPLES * sizeof *joined);
    memcpy(half_band->past, joined + CHUNK_SAMPLES, HALF_BAND_PAST * sizeof *joined);
    for (size_t i = 0; i < CHUNK_SAMPLES / 2; i++) {
        const float complex *x = joined + 2 * i;
        decimated[i] = x[3] * 0.5f + (x[2] + x[4]) * (9.0f / 32) - (x[0] + x[6]) * (1.0f / 32);
    }
}

static float downconvert(const struct downconversion *job, const void *raw, float complex *out)
{
    float complex whole_rate[CHUNK_SAMPLES];
    float complex *samples = job->half_band ? whole_rate : out;
    const float energy = decode(job->format, raw, CHUNK_SAMPLES, samples);
    for (size_t at = 0, sum_index = 0; at < CHUNK_SAMPLES; sum_index++) {
        float complex sum = 0;
        for (const size_t end = at + job->sum_samples; at < end; at++) {
            sum += samples[at];
            samples[at] -= job->dc;
        }
        job->sums[sum_index] = sum;
    }
    const struct nco *nco = job->nco;
    for (size_t at = 0; nco && at < CHUNK_SAMPLES; at++)
        samples[at] *= job->start * complex_of(nco->cosines[at][1], nco->signed_sines[at][1]);
    if (job->half_band)
        decimate(job->half_band, samples, out);
    return energy;
}

#else
#include "dsp/base/packed_lanes.h"

enum {
    // In vectors: the last of even samples, the last of odd ones, and with NEON, whose vectors hold
    // only two samples, the last but one of even samples.
    HALF_BAND_DELAYS = LANES == 4 ? 3 : 2
};

// The half-band filter in polyphase form: the even samples meet four taps, and the odd ones only
// the middle one.
KERNEL_INLINE lanes decimate_step(lanes delayed[HALF_BAND_DELAYS], lanes early, lanes late)
{
    const lanes even = packed_every_other(early, late, 0);
    const lanes odd = packed_every_other(early, late, 1);
#if LANES == 4
    const lanes outer = even + packed_delayed(delayed[2], delayed[0], 1);
    delayed[2] = delayed[0];
#else
    const lanes outer = even + packed_delayed(delayed[0], even, 3);
#endif
    const lanes inner = packed_delayed(delayed[0], even, 1) + packed_delayed(delayed[0], even, 2);
    const lanes middle = packed_delayed(delayed[1], odd, 2);
    delayed[0] = even;
    delayed[1] = odd;
    return middle * 0.5f + inner * (9.0f / 32) - outer * (1.0f / 32);
}

static void decimate(struct half_band *half_band, const float complex *samples,
                     float complex *decimated)
{
    lanes delayed[HALF_BAND_DELAYS];
    memcpy(delayed, half_band, sizeof delayed);
    for (size_t at = 0; at < CHUNK_SAMPLES; at += LANES)
        packed_store(decimated + at / 2, decimate_step(delayed, packed_load(samples + at),
                                                       packed_load(samples + at + PACKED_SAMPLES)));
    memcpy(half_band, delayed, sizeof delayed);
}

struct job_kind {
    enum iq_format format;
    bool mixes, decimates;
};

struct input_sums {
    lanes energy, samples; // in the format's own units
};

// A vector's samples, less the DC, and mixed as if the NCO started at phase 0.
KERNEL_INLINE lanes take_samples(struct job_kind kind, const struct downconversion *job,
                                 const uint8_t *raw, size_t at, struct input_sums *sums)
{
    const lanes decoded = packed_decode(kind.format, raw + at * iq_sample_bytes(kind.format));
    sums->energy += decoded * decoded;
    sums->samples += decoded;
    const lanes samples =
        decoded * (1 / iq_full_scale(kind.format)) - packed_of(crealf(job->dc), cimagf(job->dc));
    return kind.mixes ? packed_rotate(samples, lanes_load(job->nco->cosines[at]),
                                      lanes_load(job->nco->signed_sines[at]))
                      : samples;
}

// The NCO's starting phase is applied last, where there are half as many samples.
KERNEL_INLINE lanes at_phase(struct job_kind kind, float complex phasor, lanes samples)
{
    return kind.mixes ? packed_times(samples, phasor) : samples;
}

// No sample leaves the registers between its decoding and its decimation.
KERNEL_INLINE float downconvert_as(struct job_kind kind, const struct downconversion *given,
                                   const uint8_t *raw, float complex *restrict out)
{
    const struct downconversion job = *given;
    const size_t sample_bytes = iq_sample_bytes(kind.format);
    const float unit = 1 / iq_full_scale(kind.format);
    lanes delayed[HALF_BAND_DELAYS] = {0};
    for (size_t i = 0; kind.decimates && i < HALF_BAND_DELAYS; i++)
        delayed[i] =
            at_phase(kind, conjf(job.start), packed_load(job.half_band->past + i * PACKED_SAMPLES));

    struct input_sums sums[2] = {0}; // two chains hide the adder's latency
    for (size_t first = 0, sum_index = 0; first < CHUNK_SAMPLES; sum_index++) {
        sums[0].samples = sums[1].samples = lanes_of(0);
        for (const size_t end = first + job.sum_samples; first < end; first += WIDEST_LANES) {
            for (size_t byte = 0; byte < WIDEST_LANES * sample_bytes; byte += CACHE_LINE_BYTES)
                __builtin_prefetch(job.later_raw + first * sample_bytes + byte);
            UNROLLED
            for (size_t step = 0; step < WIDEST_LANES; step += LANES) {
                const size_t at = first + step;
                const lanes early = take_samples(kind, &job, raw, at, &sums[0]);
                const lanes late = take_samples(kind, &job, raw, at + PACKED_SAMPLES, &sums[1]);
                if (kind.decimates) {
                    packed_store(out + first / 2 + step / 2,
                                 at_phase(kind, job.start, decimate_step(delayed, early, late)));
                } else {
                    packed_store(out + at, at_phase(kind, job.start, early));
                    packed_store(out + at + PACKED_SAMPLES, at_phase(kind, job.start, late));
                }
            }
        }
        job.sums[sum_index] = packed_sum(sums[0].samples + sums[1].samples) * unit;
    }

    for (size_t i = 0; kind.decimates && i < HALF_BAND_DELAYS; i++)
        packed_store(job.half_band->past + i * PACKED_SAMPLES,
                     at_phase(kind, job.start, delayed[i]));
    return lanes_sum(sums[0].energy + sums[1].energy) * unit * unit;
}

// Each kind of job gets a loop of its own, with no test inside it.
KERNEL_INLINE float downconvert_format(enum iq_format format, const struct downconversion *job,
                                       const void *raw, float complex *out)
{
    if (job->half_band)
        return job->nco ? downconvert_as((struct job_kind){format, true, true}, job, raw, out)
                        : downconvert_as((struct job_kind){format, false, true}, job, raw, out);
    return job->nco ? downconvert_as((struct job_kind){format, true, false}, job, raw, out)
                    : downconvert_as((struct job_kind){format, false, false}, job, raw, out);
}

static float downconvert(const struct downconversion *job, const void *raw, float complex *out)
{
    switch (job->format) {
    case IQ_CI16:
        return downconvert_format(IQ_CI16, job, raw, out);
    case IQ_CI8:
        return downconvert_format(IQ_CI8, job, raw, out);
    case IQ_CU8:
        return downconvert_format(IQ_CU8, job, raw, out);
    default:
        return downconvert_format(IQ_CF32, job, raw, out);
    }
}
#endif
