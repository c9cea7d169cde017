#include "daemon/pcmfmd/watchdog.h"

#include <systemd/sd-daemon.h>

#include "daemon/base/clock.h"

enum {
    FEEDS_PER_TIMEOUT = 4 // systemd advises 2; the rest allows for a late look at the loops
};

struct watchdog watchdog_from_environment(void)
{
    uint64_t timeout_us;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0)
        return (struct watchdog){0};
    return (struct watchdog){.period_s = (double)timeout_us / 1e6 / FEEDS_PER_TIMEOUT};
}

void watchdog_feed(struct watchdog *watchdog, double all_turned_s)
{
    const double now_s = clock_now_s();
    if (watchdog->period_s == 0 || all_turned_s <= watchdog->fed_s ||
        now_s - watchdog->fed_s < watchdog->period_s)
        return;
    sd_notify(0, "WATCHDOG=1");
    watchdog->fed_s = now_s;
}
