// pcmfmd: reads the command line and the configuration, sets what holds for the whole process, and
// runs the service.
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/command.h"
#include "daemon/config/settings.h"
#include "daemon/pcmfmd/service.h"
#include "dsp/base/numbers.h"

// Clients may not take the last file descriptors, which recordings and reloads need. A quarter of
// the limit is reserved, but no more than all outputs together can use.
enum {
    RESERVED_DIVISOR = 4,
    MAX_RESERVED_DESCRIPTORS = 4096,
};

struct options {
    const char *config;
    struct text_list assignments;
    bool check;
    bool list_keys;
};

#define AT(member) offsetof(struct options, member)

static const struct field FLAGS[] = {
    {"config", AT(config), FIELD_TEXT, .letter = 'c', .placeholder = "FILE",
     .help = "the configuration"},
    {"set", AT(assignments), FIELD_TEXT_LIST, .placeholder = "KEY=VALUE",
     .help = "override one of its keys; may be repeated"},
    {"check", AT(check), FIELD_SWITCH, .help = "print it with the defaults filled in, and exit"},
    {"list-keys", AT(list_keys), FIELD_SWITCH,
     .help = "print every key with its range and default, and exit"},
    {0},
};

static const struct command COMMAND = {
    .name = "pcmfmd",
    .synopsis = "--config FILE [FLAG]...",
    .description = "Receives PCM/FM telemetry: IQ samples in over ZeroMQ, and bits out.\n"
                   "SIGHUP has it read the configuration again.",
    .example = "pcmfmd --config /etc/pcmfm/pcmfmd.conf --set signal.bit_rate=5M",
    .flags = FLAGS,
};

static enum outcome run(const struct options *options)
{
    if (options->list_keys) {
        keys_print_reference(stdout);
        return command_finish_printing();
    }
    if (!options->config)
        return command_complain(OUTCOME_REFUSED,
                                &(struct error){"--config FILE is missing (see 'pcmfmd --help')"});
    if (!options->check)
        return service_run(options->config, &options->assignments);
    struct settings settings;
    struct error error;
    if (!settings_load(&settings, options->config, &options->assignments, &error))
        return command_complain(OUTCOME_REFUSED, &error);
    settings_print(&settings, stdout);
    return command_finish_printing();
}

// This replaces the C library's accept4. libzmq has no limit on clients, and aborts the process
// when accepting on ipc finds no descriptor free. So clients are turned away earlier, with errors
// that libzmq tolerates. A new descriptor is the lowest that is free, so its number tells how many
// are in use.
int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len, int flags)
{
    const int client = (int)syscall(SYS_accept4, fd, addr, addr_len, flags);
    if (client < 0) {
        errno = errno == EMFILE ? ENFILE : errno;
        return -1;
    }
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    if ((rlim_t)client <
        limit.rlim_cur - fewer(limit.rlim_cur / RESERVED_DIVISOR, MAX_RESERVED_DESCRIPTORS))
        return client;
    close(client);
    errno = ECONNABORTED;
    return -1;
}

int main(int argc, char **argv)
{
    // Otherwise the new threads of each reload fill further arenas with freed messages, and
    // malloc_trim() shortens only the first.
    mallopt(M_ARENA_MAX, 1);
    // Each ZeroMQ output takes two or more descriptors, and the usual soft limit is only 1024.
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    struct options options = {0};
    enum outcome outcome;
    if (command_parse(&COMMAND, argc, argv, &options, &outcome))
        outcome = run(&options);
    return (int)outcome;
}
