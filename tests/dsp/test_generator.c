// The generator, against the definition of the signal.
#include <stdlib.h>

#include "tests/support/check.h"
#include "tests/support/link.h"

static struct test_signal float_signal(bool has_noise, size_t bits)
{
    struct generator_settings link = usual_link(10);
    link.format = IQ_CF32;
    link.sample_rate_hz = 10.1e6;
    link.has_noise = has_noise;
    return test_signal_make(link, bits);
}

static void phase_is_the_sum_of_the_bits_pulses(void **state)
{
    (void)state;
    struct test_signal signal = float_signal(false, 1000);
    const struct generator_settings *link = &signal.settings;
    const float complex *samples = (const float complex *)signal.samples;
    struct phase_pulse pulse;
    phase_pulse_design(&pulse, link->premod);

    double complex start = 0;
    for (size_t n = 20; n < signal.sample_count - 20; n++) {
        const double seconds = (double)n / link->sample_rate_hz;
        double cycles = link->frequency_offset_hz * seconds;
        for (size_t bit = 0; bit < signal.bit_count; bit++)
            cycles += (signal.bits[bit] ? 1 : -1) * link->mod_index / 2 *
                      phase_pulse_at(&pulse, seconds * link->bit_rate_hz - (double)bit);
        const double complex residual = (double complex)samples[n] * exact_phasor(-cycles);
        start = n == 20 ? residual : start;
        assert_near(cabs(residual), link->rms_level, 1e-6);
        assert_near(carg(residual / start), 0, 0.006);
    }
    test_signal_free(&signal);
}

static void noise_gives_the_stated_ebn0_and_level(void **state)
{
    (void)state;
    struct test_signal clean = float_signal(false, 40000);
    struct test_signal noisy = float_signal(true, 40000);
    double power = 0;
    double amplitude = 0;
    for (size_t n = 0; n < clean.sample_count; n++) {
        const float complex sample = ((float complex *)noisy.samples)[n];
        power += (double)power_of(sample) / (double)clean.sample_count;
        amplitude += (double)crealf(sample * conjf(((float complex *)clean.samples)[n])) /
                     clean.settings.rms_level / (double)clean.sample_count;
    }
    const double samples_per_bit = noisy.settings.sample_rate_hz / noisy.settings.bit_rate_hz;
    const double signal_power = amplitude * amplitude;
    assert_near(10 * log10(signal_power * samples_per_bit / (power - signal_power)), 10, 0.05);
    assert_near(sqrt(power), noisy.settings.rms_level, 1e-3);
    test_signal_free(&clean);
    test_signal_free(&noisy);
}

static bool alternate(void *last)
{
    return *(bool *)last = !*(bool *)last;
}

static void the_signal_does_not_depend_on_the_cuts(void **state)
{
    (void)state;
    enum {
        COUNT = 5000
    };
    const struct generator_settings link = usual_link(10);
    uint32_t samples[2][COUNT];
    for (int cut = 0; cut < 2; cut++) {
        bool last = false;
        struct error error;
        struct generator *generator =
            generator_create(&link, (struct bit_source){alternate, &last}, &error);
        uint64_t seed = 1;
        for (size_t at = 0, count; at < COUNT; at += count) {
            count = cut ? (size_t)fmin(draw(&seed, 0, 1500), (double)(COUNT - at)) : COUNT;
            generator_fill(generator, &samples[cut][at], count);
        }
        generator_destroy(generator);
    }
    assert_memory_equal(samples[0], samples[1], sizeof samples[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(phase_is_the_sum_of_the_bits_pulses),
        cmocka_unit_test(noise_gives_the_stated_ebn0_and_level),
        cmocka_unit_test(the_signal_does_not_depend_on_the_cuts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
