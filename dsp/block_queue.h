// Gathers cells into the detector's blocks, keeps two blocks in flight, and hands back each cell's
// margins in order. A cell's margins are the same wherever the blocks happen to end.
#pragma once

#include <stdint.h>

#include "dsp/detector.h"
#include "dsp/link_estimate.h"

// What goes along with a cell while the detector has it.
struct cell_label {
    int64_t first_bit;
    double first_sample;
    double samples_per_bit;
    int bits; // that count; fewer than a whole cell only where the input ends
    struct link_estimate link;
};

struct cell_sink {
    void (*take)(void *context, const struct cell_label *label, const float margins[CELL_BITS]);
    void *context;
};

struct block_queue;

struct block_queue *block_queue_create(struct detector *detector, struct cell_sink sink,
                                       struct error *error);
void block_queue_destroy(struct block_queue *queue);

// A cell is decided once the cell after it has been added.
bool block_queue_add(struct block_queue *queue, const struct cell_samples *samples,
                     struct cell_plan plan, const struct cell_label *label, struct error *error);

// Decides and hands back all that can be. The next three may be called only straight after it.
bool block_queue_drain(struct block_queue *queue, struct error *error);

void block_queue_reset(struct block_queue *queue);
void block_queue_save(struct block_queue *queue);
void block_queue_restore(struct block_queue *queue);
