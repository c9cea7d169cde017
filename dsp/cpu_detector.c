#include "dsp/cpu_detector.h"

#include "dsp/kernels/kernels.h"
#include "dsp/memory.h"

enum {
    // Few enough to stay in the cache; enough that the context cells add little work.
    CAPACITY_CELLS = 62,
    SLOT_CELLS = CAPACITY_CELLS + DETECTOR_CONTEXT_CELLS,
};

struct cpu_detector {
    struct detector base;
    const struct kernels *kernels;
    int window_bits;
    struct waveform waveform;
    _Alignas(CACHE_LINE_BYTES) struct correlation_strip strip;
    struct cell_samples samples[DETECTOR_SLOTS][SLOT_CELLS];
    struct tuning tunings[DETECTOR_SLOTS][SLOT_CELLS];
    float margins[DETECTOR_SLOTS][CAPACITY_CELLS * CELL_BITS];
};

static bool submit(struct detector *base, int slot_index, size_t cells, struct error *error)
{
    (void)error;
    struct cpu_detector *detector = (struct cpu_detector *)base;
    const struct kernels *kernels = detector->kernels;
    const struct detector_slot *slot = &base->slots[slot_index];
    struct references references[2]; // by turns the newest cell's and the middle one's

    for (size_t newest = 0; newest < cells + DETECTOR_CONTEXT_CELLS; newest++) {
        strip_advance(detector->strip.re, PATTERNS);
        strip_advance(detector->strip.im, PATTERNS);
        kernels->tune(&detector->waveform, slot->tunings[newest], &references[newest % 2]);
        kernels->correlate(&slot->samples[newest], &references[newest % 2], &detector->strip,
                           STRIP_NEWEST);
        if (newest >= DETECTOR_CONTEXT_CELLS)
            kernels->detect(&detector->strip, &references[(newest - 1) % 2], detector->window_bits,
                            &slot->margins[(newest - DETECTOR_CONTEXT_CELLS) * CELL_BITS]);
    }
    return true;
}

// The work was done when the slot was submitted.
static bool collect(struct detector *base, int slot_index, struct error *error)
{
    (void)base;
    (void)slot_index;
    (void)error;
    return true;
}

static void destroy(struct detector *base)
{
    free(base);
}

struct detector *cpu_detector_create(const struct detector_settings *settings, enum simd_level simd,
                                     struct error *error)
{
    const struct kernels *kernels = kernels_select(simd, error);
    if (!kernels || !detector_check_settings(settings, error))
        return NULL;
    struct cpu_detector *detector = allocate_aligned(sizeof *detector, error);
    if (!detector)
        return NULL;

    detector->base = (struct detector){.name = "cpu",
                                       .capacity_cells = CAPACITY_CELLS,
                                       .submit = submit,
                                       .collect = collect,
                                       .destroy = destroy};
    for (int slot = 0; slot < DETECTOR_SLOTS; slot++)
        detector->base.slots[slot] = (struct detector_slot){.samples = detector->samples[slot],
                                                            .tunings = detector->tunings[slot],
                                                            .margins = detector->margins[slot]};
    detector->kernels = kernels;
    detector->window_bits = settings->window_bits;
    waveform_design(&detector->waveform, settings->premod);
    return &detector->base;
}
