#include "tests/support/direct_trellis.h"

#include "tests/support/check.h"
#include "tests/support/direct_msd.h"

enum {
    STATES = 16,
    STEPS = 2 * SEGMENT_BITS + 12,
};

struct path {
    double complex reference;
    double cycles; // the phase at which its next bit begins
    double gains;
    double behind[SEGMENT_BITS][2]; // how far, for the best path here with each value of each bit
};

static double complex correlate_bit(const struct phase_pulse *pulse, struct detector_slot block,
                                    int step, unsigned pattern)
{
    double complex sum = 0;
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        sum += segment_sample(block.samples, (size_t)step * SAMPLES_PER_BIT + (size_t)i) *
               conj(waveform_at(pulse, block.params[step / SEGMENT_BITS].signal, 1, pattern, i));
    return sum;
}

static struct path extend(struct path path, double complex correlation,
                          struct detector_params params, int bit)
{
    const double complex sum = path.reference + correlation * exact_phasor(-path.cycles);
    path.gains += cabs(sum) - cabs(path.reference);
    path.reference = sum * (1 - 1 / (double)params.memory_bits);
    path.cycles += (double)params.signal.carrier_cycles_per_bit +
                   (bit ? 0.5 : -0.5) * (double)params.signal.mod_index;
    return path;
}

static struct path merge(const struct path *one, const struct path *other)
{
    struct path winner = one->gains > other->gains ? *one : *other;
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        for (int value = 0; value < 2; value++)
            winner.behind[bit][value] =
                winner.gains - fmax(one->gains - one->behind[bit][value],
                                    other->gains - other->behind[bit][value]);
    return winner;
}

void direct_trellis_soft_bits(enum premod premod, struct detector_slot block,
                              double soft[SEGMENT_BITS])
{
    struct phase_pulse pulse;
    phase_pulse_design(&pulse, premod);
    struct path paths[STATES] = {0};
    for (int step = 0; step < STEPS; step++) {
        const struct detector_params params = block.params[step / SEGMENT_BITS];
        struct path next[STATES];
        for (unsigned state = 0; state < STATES; state++) {
            const int bit = (int)(state >> 1 & 1);
            const double complex correlation = correlate_bit(&pulse, block, step, state % 8);
            const struct path zero = extend(paths[state / 2], correlation, params, bit);
            const struct path one = extend(paths[(STATES + state) / 2], correlation, params, bit);
            next[state] = merge(&zero, &one);
            if (step / SEGMENT_BITS == 1)
                next[state].behind[step - SEGMENT_BITS][!bit] = INFINITY;
        }
        memcpy(paths, next, sizeof paths);
    }
    for (int state = 1; state < STATES; state++)
        paths[0] = merge(&paths[0], &paths[state]);
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        soft[bit] = paths[0].behind[bit][0] - paths[0].behind[bit][1];
}
