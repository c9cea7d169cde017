#include "tests/bench/gpu_timing.h"

#include <stdlib.h>

#include "gpu/bench/gpu_bench.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

// As segment_samples, but with a row for each of the signal's samples a bit.
static float *in_segments(const struct known_signal *signal)
{
    const size_t rate = (size_t)signal->samples_per_bit;
    const size_t bits = (signal->segments + DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS;
    float *segments = must_allocate(bits * rate, sizeof *signal->samples);
    for (size_t bit = 0; bit < bits; bit++) {
        float *column =
            &segments[bit / SEGMENT_BITS * 2 * rate * SEGMENT_BITS + bit % SEGMENT_BITS];
        for (size_t i = 0; i < rate; i++) {
            column[i * SEGMENT_BITS] = crealf(signal->samples[bit * rate + i]);
            column[(rate + i) * SEGMENT_BITS] = cimagf(signal->samples[bit * rate + i]);
        }
    }
    return segments;
}

bool time_our_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                     struct error *error)
{
    *timing = timing_make(signal->segments * SEGMENT_BITS);
    const size_t with_context = signal->segments + DETECTOR_CONTEXT_SEGMENTS;
    const struct detector_slot block = {(struct segment_samples *)in_segments(signal),
                                        must_allocate(with_context, sizeof *block.params),
                                        timing->soft};
    struct detector_params params = timed_detector(0);
    params.window_bits = window_bits;
    for (size_t segment = 0; segment < with_context; segment++)
        block.params[segment] = params;

    double seconds;
    const bool ok = gpu_time_kernel(PREMOD_BESSEL6, block, signal->segments, &seconds, error);
    timing->bits_per_s = (double)timing->bits / seconds;
    free(block.samples);
    free(block.params);
    return ok && check_error_rate(signal, window_bits, timing, error);
}

bool time_papers_kernel(const struct known_signal *signal, int window_bits, struct timing *timing,
                        struct error *error)
{
    *timing = timing_make(signal->segments * SEGMENT_BITS);
    float complex *references = direct_msd_references(
        PREMOD_BESSEL6, window_bits, timed_detector(0).signal, signal->samples_per_bit);
    float *samples = in_segments(signal);
    const struct baseline_block block = {window_bits, signal->samples_per_bit,
                                         (const float *)references, samples, timing->soft};
    double seconds;
    const bool ok = gpu_time_baseline(block, signal->segments, &seconds, error);
    timing->bits_per_s = (double)timing->bits / seconds;
    free(samples);
    free(references);
    return ok && check_error_rate(signal, window_bits, timing, error);
}
