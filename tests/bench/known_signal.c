#include "tests/bench/known_signal.h"

#include <stdlib.h>

#include "dsp/base/numbers.h"
#include "tests/bench/bench.h"
#include "tests/support/link.h"

// The generator's first sample is at the start of a bit, and the detectors' half a sample into it.
// So every second sample is taken of a signal at twice the rate, which costs 3 dB.
struct known_signal known_signal_make(int samples_per_bit, size_t samples)
{
    struct generator_settings link = usual_link(EBN0_DB + 10 * log10(2));
    link.format = IQ_CF32;
    link.sample_rate_hz = 2 * samples_per_bit;
    link.bit_rate_hz = 1;
    link.frequency_offset_hz = timed_detector(0).signal.carrier_cycles_per_bit;
    link.mod_index = timed_detector(0).signal.mod_index;
    link.rms_level = 1;
    const size_t segments = samples / (size_t)samples_per_bit / SEGMENT_BITS;
    const struct test_signal sent =
        test_signal_make(link, (segments + DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS);

    float complex *taken = (float complex *)sent.samples;
    for (size_t n = 0; n < sent.sample_count / 2; n++)
        taken[n] = taken[2 * n + 1];
    return (struct known_signal){samples_per_bit, segments, taken, sent.bits};
}

void known_signal_free(struct known_signal *signal)
{
    free(signal->samples);
    free(signal->bits);
}

struct timing timing_make(size_t bits)
{
    return (struct timing){.bits = bits, .soft = must_allocate(bits, sizeof(float))};
}

void timing_free(struct timing *timing)
{
    free(timing->soft);
}

// Measured on the CPU back end, with 30 million bits.
static double expected_error_rate(int window_bits)
{
    static const double by_reach[] = {6.83e-2, 4.30e-3, 7.87e-4, 3.62e-4, 2.77e-4, 2.49e-4};
    return window_bits == WINDOW_OF_TRELLIS ? 2.07e-4 : by_reach[window_bits / 2];
}

bool check_error_rate(const struct known_signal *signal, int window_bits, struct timing *timing,
                      struct error *error)
{
    size_t errors = 0;
    for (size_t bit = 0; bit < timing->bits; bit++)
        if (!((signal->bits[SEGMENT_BITS + bit] ? 1.0f : -1.0f) * timing->soft[bit] > 0))
            errors++;
    timing->error_rate = (double)errors / (double)timing->bits;

    // Errors come in pairs, which doubles the count's variance. This allows four deviations, and
    // two pairs more for the shortest runs. On 4 million bits, that is a loss of about 0.1 dB.
    const double expected = expected_error_rate(window_bits) * (double)timing->bits;
    return (double)errors <= expected + 4 * sqrt(2 * expected) + 4 ||
           error_set(error, "%zu of %zu bits are wrong, where about %.0f should be", errors,
                     timing->bits, expected);
}

bool check_agreement(const struct timing *one, const struct timing *other, double tolerance,
                     struct error *error)
{
    for (size_t bit = 0; bit < fewer(one->bits, other->bits); bit++)
        if (!(fabs((double)(one->soft[bit] - other->soft[bit])) < tolerance))
            return error_set(error, "two methods disagree on bit %zu", bit);
    return true;
}
