// Gathers segments into blocks for the detector's back end, keeps two blocks in flight, and
// delivers each segment's soft bits in order. Blocks overlap, so the soft bits do not depend on
// their length.
#pragma once

#include "dsp/pcmfm/delivery.h"
#include "dsp/pcmfm/detector.h"

struct block_queue;

struct block_queue *block_queue_create(struct detector *detector, struct bit_counter *counter,
                                       struct error *error);
void block_queue_destroy(struct block_queue *queue);

// A segment is decided once the segment after it has been added.
bool block_queue_add(struct block_queue *queue, const struct segment_samples *samples,
                     const struct segment_report *report, struct error *error);

// Decides and delivers all that can be. The next three may be called only straight after it.
bool block_queue_drain(struct block_queue *queue, struct error *error);

void block_queue_reset(struct block_queue *queue);
void block_queue_save(struct block_queue *queue);
void block_queue_restore(struct block_queue *queue);
