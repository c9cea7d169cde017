// The bounded buffer of samples between one producing thread and one consuming thread. Samples are
// copied in once and read in place. The lock guards only the positions, never a copy.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/pipeline/joiner.h"
#include "dsp/error.h"

struct ring;

struct ring_counts {
    uint64_t arrived_samples; // the dropped ones too
    uint64_t dropped_samples;
    size_t waiting_samples;
    double last_arrival_s; // by clock_now_s
};

// What comes next in the stream: first a gap, if there is one, and then samples.
struct ring_view {
    uint64_t lost_samples; // each is reported once
    struct sample_run run; // stays in the ring until it is released
    bool is_closed;
};

struct ring *ring_create(size_t capacity_samples, size_t sample_bytes, struct error *error);
void ring_destroy(struct ring *ring);
size_t ring_capacity(const struct ring *ring);
struct ring_counts ring_read_counts(struct ring *ring);

// For the producer.

// Never waits. Once the ring has overflowed, it goes on dropping until it is half empty, because a
// few long gaps cost the receiver less than many short ones.
void ring_put_or_drop(struct ring *ring, struct sample_run run);

// Waits for room for up to the timeout, and returns the part of the run that is not yet in.
struct sample_run ring_put_or_wait(struct ring *ring, struct sample_run run, double timeout_s);

// Says that nothing more will be put.
void ring_close(struct ring *ring);

// For the consumer.

// Waits until `wanted_samples` are there, the timeout has passed or the ring is closed.
struct ring_view ring_peek(struct ring *ring, size_t wanted_samples, double timeout_s);

// Frees the first `count` samples of the last view.
struct ring_counts ring_release(struct ring *ring, size_t count);

// Counts all that still waits in a closed ring as dropped.
void ring_abandon(struct ring *ring);
