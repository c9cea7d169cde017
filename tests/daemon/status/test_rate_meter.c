// The rate at which samples arrive, on a clock that the tests move.
#include "tests/support/check.h"

#include "daemon/status/hints.h"

struct sender {
    struct rate_meter meter;
    double now_s, samples;
};

// Updates the meter ten times a second, and returns the furthest from `usual_hz` that a steady rate
// has been.
static double send(struct sender *sender, double seconds, double rate_hz, double usual_hz)
{
    double worst = 0;
    for (long step = 0; step < lround(10 * seconds); step++) {
        sender->now_s += 0.1;
        sender->samples += 0.1 * rate_hz;
        rate_meter_take(&sender->meter, (uint64_t)sender->samples, sender->now_s, true);
        if (sender->meter.steady_hz.is_set)
            worst = fmax(worst, fabs(sender->meter.steady_hz.value / usual_hz - 1));
    }
    return worst;
}

static void a_new_rate_shows_within_seconds(void **state)
{
    (void)state;
    struct sender sender = {0};
    send(&sender, 4, 1e6, 1e6);
    assert_near(sender.meter.steady_hz.value, 1e6, 10);
    send(&sender, 5, 1.05e6, 1e6);
    assert_near(sender.meter.steady_hz.value, 1.05e6, 10);
    rate_meter_take(&sender.meter, (uint64_t)sender.samples, sender.now_s, false);
    assert_false(sender.meter.steady_hz.is_set);
}

static void a_delay_that_is_made_up_for_shows_no_other_rate(void **state)
{
    (void)state;
    for (int tenths = 40; tenths < 60; tenths++) {
        struct sender sender = {0};
        send(&sender, tenths / 10.0, 1e6, 1e6);
        assert_near(send(&sender, 0.6, 0, 1e6) + send(&sender, 0.2, 4e6, 1e6) +
                        send(&sender, 6, 1e6, 1e6),
                    0, 0.02);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_rate_shows_within_seconds),
        cmocka_unit_test(a_delay_that_is_made_up_for_shows_no_other_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
