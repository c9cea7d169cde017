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

// At 8 samples a bit, these delays are whole samples.
static void echoes_are_late_and_turned_copies_that_share_the_level(void **state)
{
    (void)state;
    struct generator_settings link = usual_link(10);
    link.format = IQ_CF32;
    link.sample_rate_hz = 8 * link.bit_rate_hz;
    link.has_noise = false;
    struct test_signal direct = test_signal_make(link, 3000);
    link.echo_count = 3;
    link.echoes[0] = (struct echo){0.5, 0.375, 0.25, 0};
    link.echoes[1] = (struct echo){1.5, MAX_ECHO_DELAY_BITS, -0.1, 700};
    link.echoes[2] = (struct echo){0.2, 1e-300, 0.5, -50};
    struct test_signal all = test_signal_make(link, 3000);
    const float complex *rays = (const float complex *)direct.samples;
    for (size_t n = (size_t)8 * MAX_ECHO_DELAY_BITS; n < all.sample_count; n++) {
        double complex sum = (double complex)rays[n];
        double power = 1;
        for (const struct echo *echo = link.echoes; echo < link.echoes + link.echo_count; echo++) {
            const double late = 8 * echo->delay_bits;
            const double cycles = (link.frequency_offset_hz * late + echo->doppler_hz * (double)n) /
                                  link.sample_rate_hz;
            sum += echo->gain * exact_phasor(echo->phase_cycles + cycles) *
                   (double complex)rays[n - (size_t)late];
            power += echo->gain * echo->gain;
        }
        assert_near(cabs((double complex)((float complex *)all.samples)[n] - sum / sqrt(power)), 0,
                    0.001);
    }
    test_signal_free(&direct);
    test_signal_free(&all);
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
        cmocka_unit_test(echoes_are_late_and_turned_copies_that_share_the_level),
        cmocka_unit_test(noise_gives_the_stated_ebn0_and_level),
        cmocka_unit_test(the_signal_does_not_depend_on_the_cuts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
