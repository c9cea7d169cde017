// Works out the references' phases from the premodulation filter's phase pulse.
#include "dsp/pcmfm/references.h"

static double sign_of(int bit)
{
    return bit & 1 ? 1 : -1;
}

// The phase within a bit, in units of pi h, counted from the sum of all earlier bits' advances.
static double phase_in_bit(const struct phase_pulse *pulse, int pattern, double time_bits)
{
    return sign_of(pattern >> 2) * (phase_pulse_at(pulse, time_bits + 1) - 1) +
           sign_of(pattern >> 1) * phase_pulse_at(pulse, time_bits) +
           sign_of(pattern) * phase_pulse_at(pulse, time_bits - 1);
}

void reference_phases_design(struct reference_phases *phases, enum premod premod)
{
    struct phase_pulse pulse;
    phase_pulse_design(&pulse, premod);

    *phases = (struct reference_phases){0};
    for (int sample = 0; sample < SAMPLES_PER_BIT; sample++) {
        const double time_bits = (sample + 0.5) / SAMPLES_PER_BIT;
        phases->cycles_per_carrier[CARRIER_PHASORS + sample] = (float)time_bits;
        for (int shape = 0; shape < SHAPES; shape++)
            phases->cycles_per_index[SHAPE_PHASORS + shape * SAMPLES_PER_BIT + sample] =
                (float)(phase_in_bit(&pulse, shape, time_bits) / 2);
    }
    for (int bit = 0; bit < 2; bit++) {
        phases->cycles_per_carrier[ADVANCE_PHASORS + bit] = 1;
        phases->cycles_per_index[ADVANCE_PHASORS + bit] = (float)(sign_of(bit) / 2);
    }
}
