// Fills one of the back end's slots while the back end works on the other.
#include "dsp/pcmfm/block_queue.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// The last segments of one block, which are the first of the next.
struct overlap {
    size_t segments;
    struct segment_samples samples[DETECTOR_CONTEXT_SEGMENTS];
    struct segment_report reports[DETECTOR_CONTEXT_SEGMENTS];
};

struct block_queue {
    struct detector *detector;
    struct bit_counter *counter;
    int filling;   // which slot
    size_t filled; // segments in it, the context included
    size_t segments_in_flight[DETECTOR_SLOTS];
    struct segment_report *reports[DETECTOR_SLOTS];
    struct overlap saved;
    struct segment_report all_reports[];
};

static void read_overlap(const struct block_queue *queue, struct overlap *overlap)
{
    const struct detector_slot *slot = &queue->detector->slots[queue->filling];
    overlap->segments = fewer(queue->filled, DETECTOR_CONTEXT_SEGMENTS);
    for (size_t i = 0, from = queue->filled - overlap->segments; i < overlap->segments;
         i++, from++) {
        overlap->samples[i] = slot->samples[from];
        overlap->reports[i] = queue->reports[queue->filling][from];
    }
}

static void append(struct block_queue *queue, const struct segment_samples *samples,
                   const struct segment_report *report)
{
    const struct detector_slot *slot = &queue->detector->slots[queue->filling];
    // The C library copies with the widest vectors there are; inlined, it would be 16 bytes at a
    // time.
    memmove(&slot->samples[queue->filled], samples, sizeof *samples);
    slot->params[queue->filled] = report->params;
    queue->reports[queue->filling][queue->filled++] = *report;
}

static void start_block(struct block_queue *queue, const struct overlap *overlap)
{
    queue->filled = 0;
    for (size_t i = 0; i < overlap->segments; i++)
        append(queue, &overlap->samples[i], &overlap->reports[i]);
}

static bool deliver_slot(struct block_queue *queue, int slot, struct error *error)
{
    const size_t segments = queue->segments_in_flight[slot];
    if (segments == 0)
        return true;
    if (!queue->detector->collect(queue->detector, slot, error))
        return false;
    queue->segments_in_flight[slot] = 0;
    for (size_t segment = 0; segment < segments; segment++)
        segment_deliver(queue->counter, &queue->reports[slot][segment + 1],
                        &queue->detector->slots[slot].soft[segment * SEGMENT_BITS]);
    segments_show(queue->counter, &queue->reports[slot][1],
                  &queue->detector->slots[slot].samples[1], segments);
    return true;
}

// Submits the block, and only then waits for the one before it, so that the two overlap.
static bool change_slot(struct block_queue *queue, struct error *error)
{
    struct overlap overlap;
    read_overlap(queue, &overlap);
    const size_t segments = queue->filled - DETECTOR_CONTEXT_SEGMENTS;
    if (!queue->detector->submit(queue->detector, queue->filling, segments, error))
        return false;
    queue->segments_in_flight[queue->filling] = segments;
    queue->filling = (queue->filling + 1) % DETECTOR_SLOTS;
    if (!deliver_slot(queue, queue->filling, error))
        return false;
    start_block(queue, &overlap);
    return true;
}

struct block_queue *block_queue_create(struct detector *detector, struct bit_counter *counter,
                                       struct error *error)
{
    const size_t slot_segments = detector->capacity_segments + DETECTOR_CONTEXT_SEGMENTS;
    struct block_queue *queue = allocate_aligned(
        sizeof *queue + DETECTOR_SLOTS * slot_segments * sizeof *queue->all_reports, error);
    if (!queue)
        return NULL;
    queue->detector = detector;
    queue->counter = counter;
    for (size_t slot = 0; slot < DETECTOR_SLOTS; slot++)
        queue->reports[slot] = &queue->all_reports[slot * slot_segments];
    block_queue_reset(queue);
    return queue;
}

void block_queue_destroy(struct block_queue *queue)
{
    free(queue);
}

bool block_queue_add(struct block_queue *queue, const struct segment_samples *samples,
                     const struct segment_report *report, struct error *error)
{
    append(queue, samples, report);
    return queue->filled < queue->detector->capacity_segments + DETECTOR_CONTEXT_SEGMENTS ||
           change_slot(queue, error);
}

bool block_queue_drain(struct block_queue *queue, struct error *error)
{
    if (queue->filled > DETECTOR_CONTEXT_SEGMENTS && !change_slot(queue, error))
        return false;
    for (int later = 1; later < DETECTOR_SLOTS; later++)
        if (!deliver_slot(queue, (queue->filling + later) % DETECTOR_SLOTS, error))
            return false;
    return true;
}

void block_queue_reset(struct block_queue *queue)
{
    const struct overlap silence_before_the_start = {.segments = 1,
                                                     .reports = {{.params.memory_bits = 1}}};
    start_block(queue, &silence_before_the_start);
}

void block_queue_save(struct block_queue *queue)
{
    read_overlap(queue, &queue->saved);
}

void block_queue_restore(struct block_queue *queue)
{
    start_block(queue, &queue->saved);
}
