#include "daemon/pcmfmd/descriptors.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dsp/base/numbers.h"

enum {
    // For recordings and reloads: a quarter of the limit, but no more than all outputs can need.
    KEPT_SHARE = 4,
    MOST_KEPT = 4096,
};

// Each ZeroMQ output takes two or more, and the usual soft limit is 1024.
void descriptors_allow_all(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

// libzmq has no limit on clients, and aborts the process when accepting on ipc finds no descriptor
// free. This takes the place of the C library's function for it, and refuses with errors that it
// bears. A new descriptor is the lowest that is free, so its number tells how many are in use.
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    const int client = (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
    if (client < 0) {
        errno = errno == EMFILE ? ENFILE : errno;
        return -1;
    }
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    if ((rlim_t)client < limit.rlim_cur - fewer(limit.rlim_cur / KEPT_SHARE, MOST_KEPT))
        return client;
    close(client);
    errno = ECONNABORTED;
    return -1;
}
