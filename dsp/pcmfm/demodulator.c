// A segment passes four parts in turn:
//
// 1. synchroniser.c recovers the carrier, the modulation index and the bit timing.
// 2. block_queue.c takes it to the detector, MSD or the trellis, on the CPU or on a GPU.
// 3. delivery.c numbers the soft bits and adds the estimate of the link.
// 4. lock_check.c confirms the lock from the decided bits.
#include "dsp/pcmfm/demodulator.h"

#include <math.h>

#include "dsp/base/memory.h"
#include "dsp/pcmfm/block_queue.h"
#include "dsp/pcmfm/lock_check.h"
#include "dsp/pcmfm/synchroniser.h"

#define USUAL_MOD_INDEX 0.7 // as IRIG 106 recommends
// This passes an index of up to 0.8 with the carrier half a bit rate off.
#define USUAL_HALF_WIDTH_BIT_RATES 1.1
#define WIDEST_USUAL_MOD_INDEX     0.8

struct pcmfm_demodulator {
    struct demodulator base;
    struct synchroniser *synchroniser;
    struct block_queue *queue;
    struct lock_check *lock_check;
};

struct bandwidth pcmfm_bandwidth(const struct waveform_settings *settings)
{
    const double index = settings->mod_index_is_known ? settings->mod_index : USUAL_MOD_INDEX;
    // The two tones lie h / 2 bit rates from the carrier, so a larger index widens the channel.
    const double widening = fmax(0, (1 + INDEX_TOLERANCE / 2) * index - WIDEST_USUAL_MOD_INDEX) / 2;
    return (struct bandwidth){.half_width_bit_rates = fmin(USUAL_HALF_WIDTH_BIT_RATES + widening,
                                                           settings->input_samples_per_bit / 2),
                              .mod_index = index};
}

static enum demodulator_result write_segment(struct demodulator *base,
                                             const struct segment_samples *segment,
                                             float afc_offset_bit_rates, struct error *error)
{
    struct pcmfm_demodulator *demodulator = (struct pcmfm_demodulator *)base;
    synchroniser_write(demodulator->synchroniser, segment, afc_offset_bit_rates);
    struct segment_report report;
    while ((segment = synchroniser_next(demodulator->synchroniser, &report))) {
        if (!block_queue_add(demodulator->queue, segment, &report, error))
            return DEMODULATOR_FAILED;
        if (segment_is_past_the_end(&base->counter, &report))
            return DEMODULATOR_PASSED_THE_END;
    }
    return DEMODULATOR_NEEDS_MORE;
}

static bool drain(struct demodulator *base, struct error *error)
{
    return block_queue_drain(((struct pcmfm_demodulator *)base)->queue, error);
}

static void save(void *self)
{
    struct pcmfm_demodulator *demodulator = self;
    synchroniser_save(demodulator->synchroniser);
    block_queue_save(demodulator->queue);
    lock_check_save(demodulator->lock_check);
    bit_counter_save(&demodulator->base.counter);
}

// This ends a flush, so the bits that wait in the lock check go out too.
static void restore(void *self)
{
    struct pcmfm_demodulator *demodulator = self;
    if (demodulator->base.counter.is_previewing)
        lock_check_restore(demodulator->lock_check);
    else
        lock_check_flush(demodulator->lock_check);
    synchroniser_restore(demodulator->synchroniser);
    block_queue_restore(demodulator->queue);
    bit_counter_restore(&demodulator->base.counter);
}

static void reset(void *self)
{
    struct pcmfm_demodulator *demodulator = self;
    synchroniser_reset(demodulator->synchroniser);
    block_queue_reset(demodulator->queue);
    lock_check_reset(demodulator->lock_check);
}

static void destroy(void *self)
{
    struct pcmfm_demodulator *demodulator = self;
    free(demodulator->lock_check);
    block_queue_destroy(demodulator->queue);
    synchroniser_destroy(demodulator->synchroniser);
    free(demodulator);
}

static struct demodulator *create(const struct demodulator_setup *setup, struct error *error)
{
    struct pcmfm_demodulator *demodulator = allocate_aligned(sizeof *demodulator, error);
    if (!demodulator)
        return NULL;
    struct demodulator *base = &demodulator->base;
    *base = (struct demodulator){.stage = {demodulator, save, restore, reset, destroy},
                                 .write = write_segment,
                                 .drain = drain};
    if (!(demodulator->synchroniser = synchroniser_create(&setup->settings, setup->simd, error)) ||
        !(demodulator->lock_check = lock_check_create(setup->sink, error)) ||
        !(demodulator->queue = block_queue_create(setup->detector, &base->counter, error))) {
        destroy(demodulator);
        return NULL;
    }
    bit_counter_init(&base->counter, setup->rates, lock_check_sink(demodulator->lock_check));
    return base;
}

const struct waveform pcmfm_waveform = {pcmfm_bandwidth, create};
