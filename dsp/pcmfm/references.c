#include "dsp/pcmfm/references.h"

static double sign_of(int bit)
{
    return bit & 1 ? 1 : -1;
}

// In units of pi * h, from the phase at which all earlier bits' whole turns leave off.
static double phase_in_bit(const struct phase_pulse *pulse, int pattern, double time_bits)
{
    return sign_of(pattern >> 2) * (phase_pulse_at(pulse, time_bits + 1) - 1) +
           sign_of(pattern >> 1) * phase_pulse_at(pulse, time_bits) +
           sign_of(pattern) * phase_pulse_at(pulse, time_bits - 1);
}

void reference_phases_design(struct reference_phases *waveform, enum premod premod)
{
    struct phase_pulse pulse;
    phase_pulse_design(&pulse, premod);

    *waveform = (struct reference_phases){0};
    for (int sample = 0; sample < SAMPLES_PER_BIT; sample++) {
        const double time_bits = (sample + 0.5) / SAMPLES_PER_BIT;
        waveform->cycles_per_carrier[CARRIER_PHASORS + sample] = (float)time_bits;
        for (int shape = 0; shape < SHAPES; shape++)
            waveform->cycles_per_index[SHAPE_PHASORS + shape * SAMPLES_PER_BIT + sample] =
                (float)(phase_in_bit(&pulse, shape, time_bits) / 2);
    }
    for (int bit = 0; bit < 2; bit++) {
        waveform->cycles_per_carrier[TURN_PHASORS + bit] = 1;
        waveform->cycles_per_index[TURN_PHASORS + bit] = (float)(sign_of(bit) / 2);
    }
}
