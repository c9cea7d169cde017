// All that is made from one reading of the configuration. A new setup is opened beside the one that
// runs, shares with it what has not changed, and disturbs it in no way until it takes over.
#pragma once

#include "daemon/monitor/monitor.h"
#include "daemon/pcmfmd/ingest.h"
#include "daemon/pipeline/pipeline_set.h"
#include "daemon/pipeline/sink_set.h"

enum {
    MAX_SOCKETS = MAX_SINKS + 2
};

// What lasts as long as the daemon.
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

// For a setup that has its settings and nothing else. End it even if this fails.
bool setup_open(struct setup *setup, const struct setup *running, const struct grounds *grounds,
                struct interlude interlude, struct error *error);

struct ingest_plan setup_ingest_plan(const struct setup *setup);

// Once the pipelines of `running` rest at `next_sample`: takes the channels that have not changed,
// and the places of the sockets that have. False if a socket cannot have its place; all else works.
bool setup_take_over(struct setup *setup, struct setup *running, uint64_t next_sample,
                     struct error *error);

// Returns their number.
size_t setup_list_sockets(const struct setup *setup, struct message_socket *sockets[MAX_SOCKETS]);

// A setup ends in these three steps, which leave alone what `spared` has too. Taking over includes
// the first. After the second, the counts of its outputs are final.
void setup_hang_up(struct setup *setup, const struct setup *spared);
void setup_settle(struct setup *setup, const struct setup *spared);
void setup_close(struct setup *setup, const struct setup *spared);
