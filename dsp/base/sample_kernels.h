// Kernels on runs of samples. Most are plain loops, shaped so that the compiler vectorises them
// for whichever instruction set it is building.
#pragma once

#include <string.h>

#include "dsp/base/decode_kernels.h"
#include "dsp/base/kernels.h"
#include "dsp/base/numbers.h"

static float mean_power(const struct segment_samples *segment)
{
    return sum_of_squares((const float *)segment, sizeof *segment / sizeof(float)) /
           SEGMENT_SAMPLES;
}

// The nearest of 2 * full_scale levels, counted from the lowest; `zero` is the level of no signal.
KERNEL_INLINE int32_t quantise(float part, float full_scale, float zero)
{
    return (int32_t)clamp(part * full_scale + (zero + 0.5f), 0, 2 * full_scale - 1);
}

static void encode(enum iq_format format, const float complex *samples, size_t count, void *raw)
{
    const float *restrict parts = (const float *)samples;
    uint8_t *restrict bytes = raw;
    const size_t part_count = 2 * count;
    switch (format) {
    case IQ_CI16:
        for (size_t i = 0; i < part_count; i++) {
            const int16_t part =
                (int16_t)(quantise(parts[i], INT16_FULL_SCALE, INT16_FULL_SCALE) + INT16_MIN);
            memcpy(bytes + i * sizeof part, &part, sizeof part);
        }
        break;
    case IQ_CF32:
        memcpy(bytes, parts, part_count * sizeof *parts);
        break;
    case IQ_CI8:
        for (size_t i = 0; i < part_count; i++)
            bytes[i] = (uint8_t)(quantise(parts[i], INT8_FULL_SCALE, INT8_FULL_SCALE) + INT8_MIN);
        break;
    case IQ_CU8:
        for (size_t i = 0; i < part_count; i++)
            bytes[i] = (uint8_t)quantise(parts[i], INT8_FULL_SCALE, UINT8_ZERO);
        break;
    }
}

static void mix(float complex *samples, size_t count, float complex start, const float complex *nco)
{
    float *restrict parts = (float *)samples;
    const float *restrict phasors = (const float *)nco;
    for (size_t i = 0; i < 2 * count; i += 2) {
        const float phasor_re = phasors[i] * crealf(start) - phasors[i + 1] * cimagf(start);
        const float phasor_im = phasors[i] * cimagf(start) + phasors[i + 1] * crealf(start);
        const float re = parts[i];
        const float im = parts[i + 1];
        parts[i] = re * phasor_re - im * phasor_im;
        parts[i + 1] = re * phasor_im + im * phasor_re;
    }
}

// samples[i] += amplitudes[i] * exp(2 pi j cycles[i]), for WIDEST_LANES samples.
KERNEL_INLINE void add_polar(const float *amplitudes, const float *cycles, float complex *samples)
{
    float re[WIDEST_LANES];
    float im[WIDEST_LANES];
    for (int i = 0; i < WIDEST_LANES; i += LANES) {
        const struct complex_lanes phasor = lanes_phasor(lanes_load(cycles + i));
        lanes_store(re + i, phasor.re * lanes_load(amplitudes + i));
        lanes_store(im + i, phasor.im * lanes_load(amplitudes + i));
    }
    float *parts = (float *)samples;
    for (size_t i = 0; i < WIDEST_LANES; i++) {
        parts[2 * i] += re[i];
        parts[2 * i + 1] += im[i];
    }
}

static void modulate(const float *cycles, size_t count, float amplitude, float complex *samples)
{
    float amplitudes[WIDEST_LANES];
    for (int i = 0; i < WIDEST_LANES; i++)
        amplitudes[i] = amplitude;
    memset(samples, 0, count * sizeof *samples);
    for (size_t at = 0; at < count; at += WIDEST_LANES)
        add_polar(amplitudes, cycles + at, samples + at);
}

// Uniform in (0, 1], in steps of 2^-31.
KERNEL_INLINE void draw_uniform(struct noise_source *restrict source, float *restrict uniform)
{
    uint32_t(*state)[WIDEST_LANES] = source->state;
    for (int i = 0; i < WIDEST_LANES; i++) {
        uniform[i] = ((float)(int32_t)((state[0][i] + state[3][i]) >> 1) + 0.5f) * 0x1p-31f;
        const uint32_t shifted = state[1][i] << 9;
        state[2][i] ^= state[0][i];
        state[3][i] ^= state[1][i];
        state[1][i] ^= state[2][i];
        state[0][i] ^= state[3][i];
        state[2][i] ^= shifted;
        state[3][i] = state[3][i] << 11 | state[3][i] >> 21;
    }
}

// Box and Muller's method: exponentially distributed power, at a uniform angle.
static void add_noise(struct noise_source *source, float rms, size_t count, float complex *samples)
{
    for (size_t at = 0; at < count; at += WIDEST_LANES) {
        float amplitudes[WIDEST_LANES];
        float cycles[WIDEST_LANES];
        draw_uniform(source, amplitudes);
        draw_uniform(source, cycles);
        for (int i = 0; i < WIDEST_LANES; i++)
            amplitudes[i] = rms * sqrtf(fabsf(natural_log(amplitudes[i])));
        add_polar(amplitudes, cycles, samples + at);
    }
}
