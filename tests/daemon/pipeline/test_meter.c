// Averaging the link's estimates.
#include "tests/support/check.h"

#include "daemon/pipeline/meter.h"

#define assert_figure(figure, expected)                                                            \
    assert_true((figure).is_set &&fabs((figure).value - (expected)) < 1e-6)

enum {
    BIT_RATE_HZ = 100000,
    INPUT_SAMPLES_PER_BIT = 10,
    STEP_BITS = 25,
};

static struct meter new_meter(void)
{
    struct meter meter;
    meter_init(&meter, BIT_RATE_HZ * INPUT_SAMPLES_PER_BIT, BIT_RATE_HZ);
    return meter;
}

// At -20 dBFS and a quarter of real time.
static void run_for_a_second(struct meter *meter, struct link_estimate link)
{
    for (int bit = 0; bit < BIT_RATE_HZ; bit += STEP_BITS) {
        meter_take_bits(meter, &(struct soft_bits){.count = STEP_BITS, .link = link});
        const size_t samples = (size_t)STEP_BITS * INPUT_SAMPLES_PER_BIT;
        meter_take_step(meter, (struct input_energy){0.01 * (double)samples, samples},
                        0.25 * STEP_BITS / BIT_RATE_HZ);
    }
}

static struct link_estimate locked_link(double signal_energy, double noise_density,
                                        double offset_hz)
{
    return (struct link_estimate){
        .locked = true,
        .signal_energy = signal_energy,
        .noise_density = noise_density,
        .frequency_offset_hz = offset_hz,
    };
}

static void nothing_is_known_at_first(void **state)
{
    (void)state;
    const struct meter meter = new_meter();
    const struct channel_status status = meter_read(&meter, METER_WHOLE_RUN);
    assert_false(status.ebn0_db.is_set || status.bit_rate_hz.is_set);
    assert_false(meter_input_level_dbfs(&meter, METER_WHOLE_RUN).is_set ||
                 status.level_dbfs.is_set);
    assert_true(status.load == 0);
}

static void recent_figures_forget_and_the_whole_run_averages(void **state)
{
    (void)state;
    struct meter meter = new_meter();
    run_for_a_second(&meter, locked_link(10, 3, 1000));
    run_for_a_second(&meter, locked_link(390, 1, 3000));
    const struct channel_status recent = meter_read(&meter, METER_RECENT);
    const struct channel_status whole = meter_read(&meter, METER_WHOLE_RUN);
    assert_figure(recent.frequency_offset_hz, 3000);
    assert_figure(meter_input_level_dbfs(&meter, METER_RECENT), -20);
    assert_true(fabs(recent.load - 0.25) < 1e-6);
    assert_figure(whole.frequency_offset_hz, 2000);
    assert_figure(whole.ebn0_db, 20); // the ratio of the means, not the mean of the ratios
}

static void the_load_is_that_of_the_busier_of_host_and_gpu(void **state)
{
    (void)state;
    struct meter meter = new_meter();
    run_for_a_second(&meter, locked_link(10, 3, 1000));
    meter_take_gpu_time(&meter, 0.1);
    assert_true(fabs(meter_read(&meter, METER_WHOLE_RUN).load - 0.25) < 1e-6);
    meter_take_gpu_time(&meter, 0.3);
    assert_true(fabs(meter_read(&meter, METER_WHOLE_RUN).load - 0.4) < 1e-6);
}

static void time_without_lock_is_counted_but_not_averaged(void **state)
{
    (void)state;
    struct meter meter = new_meter();
    run_for_a_second(&meter, locked_link(10, 1, 1000));
    const struct soft_bits lost = {.count = 7, .link.frequency_offset_hz = 9e9};
    meter_take_bits(&meter, &lost);
    meter_take_bits(&meter, &lost);

    const struct channel_status recent = meter_read(&meter, METER_RECENT);
    assert_false(recent.locked || recent.ebn0_db.is_set || recent.frequency_offset_hz.is_set);
    assert_int_equal(recent.bits, BIT_RATE_HZ + 14);
    assert_int_equal(recent.locked_bits, BIT_RATE_HZ);
    assert_int_equal(recent.lock_losses, 1);
    const struct channel_status whole = meter_read(&meter, METER_WHOLE_RUN);
    assert_figure(whole.frequency_offset_hz, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_known_at_first),
        cmocka_unit_test(recent_figures_forget_and_the_whole_run_averages),
        cmocka_unit_test(the_load_is_that_of_the_busier_of_host_and_gpu),
        cmocka_unit_test(time_without_lock_is_counted_but_not_averaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
