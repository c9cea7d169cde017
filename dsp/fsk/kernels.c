// Compiled once for each instruction set.
#include "dsp/fsk/kernels.h"

#include "dsp/base/lanes.h"

static float complex correlate(struct split_samples samples, struct split_samples reference,
                               size_t count)
{
    struct complex_lanes sum = {lanes_of(0), lanes_of(0)};
    for (size_t at = 0; at < count; at += LANES) {
        const struct complex_lanes sample = {lanes_load(samples.re + at),
                                             lanes_load(samples.im + at)};
        const struct complex_lanes conjugate = {lanes_load(reference.re + at),
                                                -lanes_load(reference.im + at)};
        sum = lanes_add(sum, lanes_multiply(sample, conjugate));
    }
    return complex_of(lanes_sum(sum.re), lanes_sum(sum.im));
}

static void make_phasors(const float *cycles, const float *gains, size_t count,
                         struct split_samples phasors)
{
    for (size_t at = 0; at < count; at += LANES) {
        const struct complex_lanes phasor = lanes_phasor(lanes_load(cycles + at));
        const lanes gain = gains ? lanes_load(gains + at) : lanes_of(1);
        lanes_store(phasors.re + at, gain * phasor.re);
        lanes_store(phasors.im + at, gain * phasor.im);
    }
}

const struct fsk_kernels FOR_THESE_LANES(fsk_kernels) = {
    .correlate = correlate,
    .make_phasors = make_phasors,
};
