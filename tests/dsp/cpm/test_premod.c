// The phase pulses, against the frequency responses that define their filters.
#include "dsp/cpm/premod.h"
#include "tests/support/check.h"

// The frequency pulse's spectrum over that of a square bit.
static double gain_at(const struct phase_pulse *pulse, double bit_rates)
{
    const double step = 1.0 / 64;
    double complex sum = 0;
    for (int i = -3 * 64; i < 4 * 64; i++)
        sum += (phase_pulse_at(pulse, (i + 1) * step) - phase_pulse_at(pulse, i * step)) *
               exact_phasor(bit_rates * i * step);
    return cabs(sum) * M_PI * bit_rates / sin(M_PI * bit_rates);
}

static void filters_have_their_stated_responses(void **state)
{
    (void)state;
    static const struct {
        enum premod premod;
        double bit_rates, gain_db;
    } points[] = {
        {PREMOD_BESSEL6, 0.7, -3.01},  {PREMOD_BESSEL6, 1.4, -14.17},
        {PREMOD_BESSEL4, 0.7, -3.01},  {PREMOD_BESSEL4, 1.4, -13.41},
        {PREMOD_GAUSSIAN, 0.5, -3.01}, {PREMOD_GAUSSIAN, 0.75, -6.77},
        {PREMOD_NONE, 0.7, 0},
    };
    for (size_t i = 0; i < COUNT_OF(points); i++) {
        struct phase_pulse pulse;
        phase_pulse_design(&pulse, points[i].premod);
        assert_near(20 * log10(fabs(gain_at(&pulse, points[i].bit_rates))), points[i].gain_db,
                    0.03);
    }
}

static void pulses_are_centred_and_complete(void **state)
{
    (void)state;
    for (enum premod premod = PREMOD_BESSEL6; premod <= PREMOD_NONE; premod++) {
        struct phase_pulse pulse;
        phase_pulse_design(&pulse, premod);
        assert_near(phase_pulse_at(&pulse, -1.99), 0, 1e-3);
        assert_near(phase_pulse_at(&pulse, 0.5), 0.5, 5e-3);
        assert_near(phase_pulse_at(&pulse, 2.99), 1, 1e-3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_have_their_stated_responses),
        cmocka_unit_test(pulses_are_centred_and_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
