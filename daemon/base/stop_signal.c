// The signals are blocked and read through signalfd, so no handler ever runs.
#include "daemon/base/stop_signal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "dsp/base/numbers.h"

static bool open_signal_fd(int *fd, int first_signal, int second_signal, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, first_signal);
    sigaddset(&signals, second_signal);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    *fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return *fd >= 0 || error_set(error, "cannot watch for signals: %s", strerror(errno));
}

bool stop_signal_open(struct stop_signal *stop, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return open_signal_fd(&stop->fd, SIGINT, SIGTERM, error);
}

bool reload_signal_open(struct reload_signal *reload, struct error *error)
{
    return open_signal_fd(&reload->fd, SIGHUP, SIGHUP, error);
}

bool reload_signal_take(struct reload_signal reload)
{
    struct signalfd_siginfo unused;
    return read(reload.fd, &unused, sizeof unused) > 0;
}

void stop_signal_raise(void)
{
    kill(getpid(), SIGTERM);
}

static bool becomes_ready(int fd, short events, double timeout_s)
{
    struct pollfd watched = {.fd = fd, .events = events};
    const struct timespec timeout = clock_timespec(timeout_s);
    return ppoll(&watched, 1, &timeout, NULL) > 0;
}

bool stop_signal_wait(struct stop_signal stop, double timeout_s)
{
    return becomes_ready(stop.fd, POLLIN, timeout_s);
}

bool stop_signal_wait_for_fd(struct stop_signal stop, int fd, short events, double grace_s)
{
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = stop.fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    return watched[0].revents || becomes_ready(fd, events, grace_s);
}
