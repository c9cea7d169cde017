#include "tests/support/comparisons.h"

#include "dsp/pcmfm/cpu_detector.h"
#include "tests/support/check.h"
#include "tests/support/direct_msd.h"
#include "tests/support/direct_trellis.h"

double worst_difference_from_direct_msd(struct detector *detector, enum premod premod,
                                        int window_bits)
{
    static const struct signal_params tunings[DETECTOR_SLOTS] = {{0.013f, 0.7f}, {-1.37f, 1.94f}};
    static const size_t segments[DETECTOR_SLOTS] = {9, 1};
    struct error error;
    for (int slot = 0; slot < DETECTOR_SLOTS; slot++) {
        fill_block(detector->slots[slot], segments[slot],
                   (struct detector_params){tunings[slot], window_bits, 1}, (unsigned)slot);
        if (!detector->submit(detector, slot, segments[slot], &error))
            return INFINITY;
    }

    double worst = 0;
    for (int slot = 0; slot < DETECTOR_SLOTS; slot++) {
        if (!detector->collect(detector, slot, &error))
            return INFINITY;
        struct direct_msd msd = direct_msd_make(premod, window_bits, tunings[slot]);
        for (size_t bit = 0; bit < segments[slot] * SEGMENT_BITS; bit++) {
            double best[2];
            direct_msd_best(&msd, detector->slots[slot].samples, SEGMENT_BITS + bit, best);
            const double difference = (double)detector->slots[slot].soft[bit] - (best[1] - best[0]);
            worst = isnan(difference) ? (double)INFINITY : fmax(worst, fabs(difference));
        }
        direct_msd_free(&msd);
    }
    return worst;
}

double msd_tolerance(const struct detector *detector, int window_bits)
{
    return strcmp(detector->name, "cuda") == 0 ? half_precision_tolerance(window_bits)
                                               : DIRECT_MSD_TOLERANCE;
}

void run_block(struct detector *detector, int slot, size_t segments)
{
    struct error error;
    memset(detector->slots[slot].soft, 0xFF, segments * SEGMENT_BITS * sizeof(float));
    if (!detector->submit(detector, slot, segments, &error) ||
        !detector->collect(detector, slot, &error))
        fail_msg("%s", error.text);
}

double share_unlike_direct_trellis(struct detector *detector, enum premod premod)
{
    // On a GPU, more than two tiles. The last tile, or the CPU's one batch, is not full.
    const size_t segments = fewer(37, detector->capacity_segments - 1);
    const struct detector_slot block = detector->slots[1];
    uint64_t seed = 1;
    fill_block(block, segments, (struct detector_params){{0.21f, 0.7f}, WINDOW_OF_TRELLIS, 1}, 1);
    for (size_t segment = 0; segment < segments + DETECTOR_CONTEXT_SEGMENTS; segment++) {
        block.params[segment].signal.carrier_cycles_per_bit += (float)draw(&seed, -0.01, 0.01);
        block.params[segment].signal.mod_index += (float)draw(&seed, -0.03, 0.03);
        block.params[segment].memory_bits = (float)draw(&seed, 2, 20);
    }
    run_block(detector, 1, segments);

    double unlike = 0;
    for (size_t segment = 0; segment < segments; segment++) {
        double soft[SEGMENT_BITS];
        direct_trellis_soft_bits(
            premod, (struct detector_slot){block.samples + segment, block.params + segment, NULL},
            soft);
        for (size_t bit = 0; bit < SEGMENT_BITS; bit++)
            unlike += !(fabs((double)block.soft[segment * SEGMENT_BITS + bit] - soft[bit]) <
                        TRELLIS_TOLERANCE);
    }
    return unlike / (double)(segments * SEGMENT_BITS);
}

void fill_with_random_params(struct detector_slot block, size_t segments, int window_bits)
{
    static const int windows[] = {
        WINDOW_OF_TRELLIS, WINDOW_OF_TRELLIS, WINDOW_OF_TRELLIS, 1, TAPERED_WINDOW_BITS, 3, 7, 9};
    uint64_t seed = segments << 20;
    fill_with_noisy_signal(block.samples, segments + DETECTOR_CONTEXT_SEGMENTS,
                           (struct signal_params){0, 0.7f}, (unsigned)segments);
    for (size_t segment = 0; segment < segments + DETECTOR_CONTEXT_SEGMENTS; segment++) {
        block.params[segment].signal.carrier_cycles_per_bit = (float)draw(&seed, -0.5, 0.5);
        block.params[segment].signal.mod_index = (float)draw(&seed, 0.4, 1.1);
        block.params[segment].memory_bits = (float)draw(&seed, 2, 20);
        block.params[segment].window_bits = window_bits == ANY_WINDOW
                                                ? windows[random_at(seed++) % COUNT_OF(windows)]
                                                : window_bits;
    }
}

double share_unlike_plain_segments(struct detector *detector, size_t segments, int window_bits)
{
    const int slot = (int)(segments % DETECTOR_SLOTS);
    const struct detector_slot block = detector->slots[slot];
    fill_with_random_params(block, segments, window_bits);
    run_block(detector, slot, segments);

    struct error error;
    struct detector *plain = cpu_detector_create(PREMOD_BESSEL6, SIMD_PLAIN, &error);
    const struct detector_slot alone = plain->slots[0];
    const size_t with_context = 1 + DETECTOR_CONTEXT_SEGMENTS;
    double unlike = 0;
    for (size_t segment = 0; segment < segments; segment++) {
        memcpy(alone.samples, &block.samples[segment], with_context * sizeof *block.samples);
        memcpy(alone.params, &block.params[segment], with_context * sizeof *block.params);
        run_block(plain, 0, 1);
        const double tolerance = alone.params[1].window_bits == WINDOW_OF_TRELLIS
                                     ? TRELLIS_TOLERANCE
                                     : msd_tolerance(detector, alone.params[1].window_bits);
        for (size_t bit = 0; bit < SEGMENT_BITS; bit++)
            unlike += !(fabs((double)(block.soft[segment * SEGMENT_BITS + bit] - alone.soft[bit])) <
                        tolerance);
    }
    plain->destroy(plain);
    return unlike / (double)(segments * SEGMENT_BITS);
}
