// Reads the uploaded samples, in any format, as floats. Kernels convert as they load, so
// the input is never stored as floats at its full rate.
#pragma once

#include "gpu/base/stage.cuh"

#include "dsp/base/iq_format.h"

// Samples in a ring, with silence before the first and from `end` on.
struct sample_source {
    const void *ring;
    uint32_t mask;
    enum iq_format format;
    bool swap_iq;
    int64_t end;
    device_ring<complex_float> dc; // to be removed from each group of 2^dc_shift samples
    int dc_shift;
};

// NaN, infinity and values whose squares would leave a float's range become 0.
__device__ inline float usable(float part)
{
    return fabsf(part) <= LARGEST_SAMPLE && fabsf(part) >= SMALLEST_SAMPLE ? part : 0;
}

// With a full scale of 1, and I and Q as they came.
template <enum iq_format FORMAT>
__device__ complex_float raw_sample(const sample_source &source, uint32_t index)
{
    index &= source.mask;
    if constexpr (FORMAT == IQ_CF32) {
        const complex_float sample = static_cast<const complex_float *>(source.ring)[index];
        return {usable(sample.re), usable(sample.im)};
    } else if constexpr (FORMAT == IQ_CI16) {
        const int32_t parts = static_cast<const int32_t *>(source.ring)[index];
        return complex_of(static_cast<int16_t>(parts), static_cast<float>(parts >> 16)) *
               (1 / INT16_FULL_SCALE);
    } else {
        const uint16_t parts = static_cast<const uint16_t *>(source.ring)[index];
        const auto part = [](uint8_t byte) {
            return FORMAT == IQ_CI8 ? static_cast<float>(static_cast<int8_t>(byte))
                                    : static_cast<float>(byte) - UINT8_ZERO;
        };
        return complex_of(part(parts), part(parts >> 8)) * (1 / INT8_FULL_SCALE);
    }
}

// Calls `work` with the format as a constant, so that its loop over the samples has no branch.
template <typename Work> __device__ void with_format(enum iq_format format, Work work)
{
    switch (format) {
    case IQ_CI16:
        return work(std::integral_constant<enum iq_format, IQ_CI16>{});
    case IQ_CF32:
        return work(std::integral_constant<enum iq_format, IQ_CF32>{});
    case IQ_CI8:
        return work(std::integral_constant<enum iq_format, IQ_CI8>{});
    default:
        return work(std::integral_constant<enum iq_format, IQ_CU8>{});
    }
}
