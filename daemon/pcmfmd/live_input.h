// One input of a generation: its source, its ring, its recording and its hints. An input that keeps
// its name over a reload keeps its stream, and so its numbers of samples and their times.
#pragma once

#include "daemon/pcmfmd/ingest.h"
#include "daemon/pipeline/status.h"

// What lasts for as long as the name does.
struct input_stream {
    struct timeline *timeline;
    struct ingest ingest;
    struct ring *newest_ring;   // during a switch, the next generation's
    uint64_t abandoned_samples; // that a stop left no time for
};

// A zeroed one has nothing, and stands for an input that is not there.
struct live_input {
    const struct input_config *config;
    struct input_stream *stream;
    struct source *source;
    struct sample_recorder *recorder; // or NULL
    struct hint_tracker *hint_tracker;
    struct ring *ring;
    bool is_ring_pinned;
};

double live_input_buffer_bytes(const struct input_config *config);

// The input starts zeroed, and shares what it can with the `running` one. End it even if this
// fails.
bool live_input_open(struct live_input *input, const struct live_input *running,
                     const struct settings *settings, size_t position, struct stop_signal stop,
                     struct error *error);

bool live_input_start(struct live_input *input, struct error *error);

// Cuts the stream between two samples: those before stay in this input's ring, which is closed, and
// those after wait in the next one's. Gives the first of those. False if the ingest thread had
// failed, or cannot go on; the cut is made even then.
bool live_input_cut(struct live_input *input, struct live_input *next, uint64_t *next_sample,
                    struct error *error);

// Fills in all but the name and the level, and returns the ring's counts.
struct ring_counts live_input_read_status(const struct live_input *input,
                                          struct input_status *status);

// The three steps that end it, as for a sink. They leave alone what it shares with `kept`. A ring
// that a failed GPU may still hold is left until the program ends.
void live_input_hang_up(struct live_input *input, const struct live_input *kept);
void live_input_settle(struct live_input *input, const struct live_input *kept, double deadline_s);
void live_input_close(struct live_input *input, const struct live_input *kept, bool has_gpu_failed);
