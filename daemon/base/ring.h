// A ring buffer of samples, between one writing thread and several reading threads. Samples are
// copied in once and read in place. Gaps and retunings are queued with them. Every reader sees
// every sample and every gap, so the slowest sets the pace. The lock guards only the positions, and
// is never held during a copy.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/field.h"
#include "daemon/base/joiner.h"
#include "dsp/base/error.h"

enum {
    RING_MAX_READERS = 64,
    RING_MAX_GAPS = 256, // the ring also counts as full while this many wait
};

struct ring;

struct ring_counts {
    uint64_t arrived_samples; // the dropped ones too
    uint64_t dropped_samples;
    uint64_t next_sample;   // in the stream, where those that never arrived have numbers too
    size_t waiting_samples; // for the slowest reader
    bool is_half_full, is_full;
    double last_arrival_s; // by clock_now_s
};

// What comes next in the stream: first a gap, if there is one, and then samples.
struct sample_block {
    bool has_gap;                               // each is reported once to each reader
    uint64_t lost_samples;                      // in it; 0 if that is not known
    struct optional_number center_frequency_hz; // of the run
    uint64_t first_sample;                      // of the run, in the stream
    struct sample_run run;                      // stays in the ring until it is released
    bool is_closed;
};

struct ring *ring_create(size_t capacity_samples, size_t sample_bytes, size_t reader_count,
                         struct error *error);
void ring_destroy(struct ring *ring);
size_t ring_capacity(const struct ring *ring);
void *ring_memory(const struct ring *ring); // that holds the samples
struct ring_counts ring_read_counts(struct ring *ring);

// For the producer.

// Never waits. Once the ring has overflowed, it goes on dropping until it is half empty, because a
// few long gaps cost the receiver less than many short ones. Returns the samples dropped.
size_t ring_put_or_drop(struct ring *ring, struct sample_run run);

// Waits for room for up to the timeout, and returns the part of the run that is not yet in.
struct sample_run ring_put_or_wait(struct ring *ring, struct sample_run run, double timeout_s);

// Says that so many samples never arrived. Readers see that gap when samples follow it.
void ring_lose(struct ring *ring, uint64_t samples);

// The same for a gap whose length is not known.
void ring_break(struct ring *ring);

// Gives the centre of the samples from here on. A change takes the place of one gap.
void ring_tune(struct ring *ring, struct optional_number center_frequency_hz);

// While this is on, readers do not see the samples that are put. Closing the ring turns it off.
void ring_withhold(struct ring *ring, bool withholds);

// Says that nothing more will be put.
void ring_close(struct ring *ring);

// Closes `earlier`. This ring, which must be unused, continues its sample numbers and its counts.
void ring_succeed(struct ring *ring, struct ring *earlier);

// For the readers, which are numbered from 0.

// Adds a reader at the place of one that is not reading now, and returns its number.
size_t ring_fork_reader(struct ring *ring, size_t reader);

// Waits until `wanted_samples` are there, the ring is closed or clock_now_s reaches the deadline;
// but not while a gap lies ahead. Returns whether any samples are there.
bool ring_wait(struct ring *ring, size_t reader, size_t wanted_samples, double deadline_s);

// Waits likewise, and gives what comes next. A gap is shown only once it can grow no longer.
struct sample_block ring_peek(struct ring *ring, size_t reader, size_t wanted_samples,
                              double deadline_s);

// Frees the first `count` samples of the last view. The samples waiting are this reader's.
struct ring_counts ring_release(struct ring *ring, size_t reader, size_t count);
