// A generation is all that is made from one reading of the configuration. On a reload, the next one
// is opened beside the running one and shares with it whatever has not changed. It does not disturb
// the running one until it takes over, so a reload that is refused costs nothing.
#pragma once

#include "daemon/monitor/monitor.h"
#include "daemon/pcmfmd/live_input.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/pipeline/sink_set.h"

// What all generations share, since it lasts as long as the daemon.
struct service_resources {
    struct stop_signal stop;
    void *zmq_context;
};

// A zeroed one has nothing, and stands for the time before the start or after the end.
struct generation {
    struct settings settings;
    struct live_input inputs[MAX_INPUTS + 1];
    struct timeline *timelines[MAX_INPUTS]; // of those
    struct pipeline_set pipelines;
    struct sink_set sinks;
    struct message_socket *status_socket; // or NULL
    struct monitor *monitor;              // or NULL

    // All ZeroMQ sockets of the above, from when it is open until it hangs up.
    size_t socket_count;
    struct message_socket *sockets[MAX_SINKS + MAX_INPUTS + 1];
};

// The generation must have its settings and nothing else. End it even if this fails.
bool generation_open(struct generation *generation, const struct generation *running,
                     const struct service_resources *resources, struct opening_hook hook,
                     struct error *error);

// The position in `other` of the input with the same name as the generation's at that position.
// Where there is none, it is that of a zeroed one.
size_t generation_find_input(const struct generation *other, const struct generation *generation,
                             size_t position);

// The pipelines of `running` must have stopped, at the `next_samples` of the generation's inputs.
// Takes the channels that have not changed, and binds the sockets whose addresses `running` held.
// False if a socket cannot be bound; everything else works even then.
bool generation_take_over(struct generation *generation, struct generation *running,
                          const uint64_t *next_samples, struct error *error);

// A generation ends in the same three steps as a sink, which leave alone what it shares with
// `kept`. Being taken over includes the first. After the second, its outputs' counts are final.
void generation_hang_up(struct generation *generation, const struct generation *kept);
void generation_settle(struct generation *generation, const struct generation *kept);
void generation_close(struct generation *generation, const struct generation *kept);
