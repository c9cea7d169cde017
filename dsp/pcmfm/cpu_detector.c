// The CPU's back end: correlates each segment, and runs MSD or the trellis as its parameters ask.
#include "dsp/pcmfm/cpu_detector.h"

#include "dsp/pcmfm/kernels.h"

enum {
    // A block is one batch of the trellis. A longer one would have fewer context segments, but
    // loses more by leaving the L1 cache.
    CAPACITY_SEGMENTS = TRELLIS_BATCH_SEGMENTS,
    SLOT_SEGMENTS = CAPACITY_SEGMENTS + DETECTOR_CONTEXT_SEGMENTS,
};

struct cpu_detector {
    struct detector base;
    const struct pcmfm_kernels *kernels;
    struct reference_phases phases;
    _Alignas(CACHE_LINE_BYTES) float strip_track[sizeof(struct correlation_strip) / sizeof(float) +
                                                 (size_t)SLOT_SEGMENTS * SEGMENT_BITS];
    struct segment_samples samples[DETECTOR_SLOTS][SLOT_SEGMENTS];
    struct trellis_batch batch;
    struct detector_params params[DETECTOR_SLOTS][SLOT_SEGMENTS];
    float soft[DETECTOR_SLOTS][CAPACITY_SEGMENTS * SEGMENT_BITS];
};

static bool is_same_signal(struct signal_params a, struct signal_params b)
{
    return a.carrier_cycles_per_bit == b.carrier_cycles_per_bit && a.mod_index == b.mod_index;
}

// On a steady link, most segments have the references of the one before.
static void detect_by_msd(struct cpu_detector *detector, struct detector_slot part, size_t segments)
{
    const struct pcmfm_kernels *kernels = detector->kernels;
    struct references references[2];
    size_t in_use = 0;
    for (size_t newest = 0; newest < segments + DETECTOR_CONTEXT_SEGMENTS; newest++) {
        const struct references *of_middle = &references[in_use];
        const struct signal_params signal = part.params[newest].signal;
        if (newest == 0 || !is_same_signal(signal, part.params[newest - 1].signal)) {
            in_use = 1 - in_use;
            kernels->make_references(&detector->phases, signal, &references[in_use]);
        }
        struct correlation_strip *strip = strip_slid(detector->strip_track, newest);
        kernels->correlate(&part.samples[newest], &references[in_use], strip, STRIP_NEWEST);
        if (newest >= DETECTOR_CONTEXT_SEGMENTS)
            kernels->msd(strip, of_middle, part.params[newest - 1].window_bits,
                         &part.soft[(newest - DETECTOR_CONTEXT_SEGMENTS) * SEGMENT_BITS]);
    }
}

// Transposes the correlations, so that each segment gets a lane.
static void detect_by_trellis(struct cpu_detector *detector, struct detector_slot part,
                              size_t segments)
{
    struct trellis_batch *batch = &detector->batch;
    struct correlation_strip *strip = strip_slid(detector->strip_track, 0);
    for (size_t segment = 0; segment < segments + DETECTOR_CONTEXT_SEGMENTS; segment++) {
        struct references references;
        detector->kernels->make_references(&detector->phases, part.params[segment].signal,
                                           &references);
        detector->kernels->correlate(&part.samples[segment], &references, strip, STRIP_NEWEST);
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            for (int pattern = 0; pattern < PATTERNS; pattern++) {
                batch->correlations[bit][pattern][segment] = strip->re[pattern][STRIP_NEWEST + bit];
                batch->correlations[bit][PATTERNS + pattern][segment] =
                    strip->im[pattern][STRIP_NEWEST + bit];
            }
        }
        for (int bit = 0; bit < 2; bit++) {
            batch->advance_re[bit][segment] = references.re[ADVANCE_PHASORS + bit];
            batch->advance_im[bit][segment] = references.im[ADVANCE_PHASORS + bit];
        }
        batch->memory_bits[segment] = part.params[segment].memory_bits;
    }
    detector->kernels->trellis(batch, (int)segments, part.soft);
}

static bool wants_trellis(struct detector_slot part, size_t segment)
{
    return part.params[1 + segment].window_bits == WINDOW_OF_TRELLIS;
}

// Takes the block in parts, each of consecutive segments that want the same detector.
static bool submit(struct detector *base, int slot_index, size_t segments, struct error *error)
{
    (void)error;
    struct cpu_detector *detector = (struct cpu_detector *)base;
    struct detector_slot part = base->slots[slot_index];
    while (segments > 0) {
        const bool by_trellis = wants_trellis(part, 0);
        size_t length = 1;
        while (length < segments && wants_trellis(part, length) == by_trellis)
            length++;
        (by_trellis ? detect_by_trellis : detect_by_msd)(detector, part, length);
        part = (struct detector_slot){part.samples + length, part.params + length,
                                      part.soft + length * SEGMENT_BITS};
        segments -= length;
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

struct detector *cpu_detector_create(enum premod premod, enum simd_level simd, struct error *error)
{
    const struct pcmfm_kernels *kernels = pcmfm_kernels_for(simd);
    struct cpu_detector *detector =
        simd_check(simd, error) ? allocate_aligned(sizeof *detector, error) : NULL;
    if (!detector)
        return NULL;

    detector->base = (struct detector){.name = "cpu",
                                       .capacity_segments = CAPACITY_SEGMENTS,
                                       .submit = submit,
                                       .collect = collect,
                                       .destroy = destroy};
    for (int slot = 0; slot < DETECTOR_SLOTS; slot++)
        detector->base.slots[slot] = (struct detector_slot){.samples = detector->samples[slot],
                                                            .params = detector->params[slot],
                                                            .soft = detector->soft[slot]};
    for (int segment = 0; segment < TRELLIS_BATCH_COLUMNS; segment++)
        detector->batch.memory_bits[segment] = 1; // an idle lane divides by it too
    detector->kernels = kernels;
    reference_phases_design(&detector->phases, premod);
    return &detector->base;
}
