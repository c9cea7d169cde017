// A generation is all that is made from one reading of the configuration. On a reload, the next one
// is opened beside the running one and shares with it whatever has not changed. It does not disturb
// the running one until it takes over, so a reload that is refused costs nothing.
#pragma once

#include "daemon/monitor/monitor.h"
#include "daemon/pcmfmd/ingest.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/pipeline/sink_set.h"

enum {
    MAX_SOCKETS = MAX_SINKS + 2 // with those for the input and for status
};

// What all generations share, since it lasts as long as the daemon.
struct grounds {
    struct timeline *timeline;
    struct stop_signal stop;
    void *publishers_context;
};

// A zeroed one has nothing, and stands for the time before the start or after the end.
struct setup {
    struct settings settings;
    struct source *source;
    struct sample_recorder *recorder; // or NULL
    struct advisor *advisor;
    struct ring *ring;
    struct pipeline_set pipelines;
    struct sink_set sinks;
    struct message_socket *status_socket; // or NULL
    struct monitor *monitor;              // or NULL
};

// The generation must have its settings and nothing else. End it even if this fails.
bool setup_open(struct setup *setup, const struct setup *running, const struct grounds *grounds,
                struct interlude interlude, struct error *error);

struct ingest_plan setup_ingest_plan(const struct setup *setup);

// The pipelines of `running` must have stopped at `next_sample`. Takes the channels that have not
// changed, and binds the sockets whose addresses `running` held. False if a socket cannot be bound;
// everything else works even then.
bool setup_take_over(struct setup *setup, struct setup *running, uint64_t next_sample,
                     struct error *error);

// Lists its ZeroMQ sockets, and returns their number.
size_t setup_list_sockets(const struct setup *setup, struct message_socket *sockets[MAX_SOCKETS]);

// A generation ends in the same three steps as a sink, which leave alone what it shares with
// `spared`. Being taken over includes the first. After the second, its outputs' counts are final.
void setup_hang_up(struct setup *setup, const struct setup *spared);
void setup_settle(struct setup *setup, const struct setup *spared);
void setup_close(struct setup *setup, const struct setup *spared);
