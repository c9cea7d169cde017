#include "dsp/pcmfm/incidental_fm.h"

// In bit rates: how gently the samples' own phase is restored afterwards, which then saves the
// work.
#define GENTLE_SWING 0.001f

_Static_assert(COUNT_OF((struct steadier){0}.ring) > LOOK_AHEAD_SEGMENTS + 2, "the ring is lapped");

static void measure_swing(const struct steadier *steadier, int64_t index, float mod_index,
                          float swing[SEGMENT_BITS])
{
    float complex steps[STRIP_BITS] = {0};
    for (int segment = 0; segment < 3; segment++) {
        if (!RING_AT(steadier->is_measured, index - 1 + segment))
            continue;
        const struct segment_steps *kept = &RING_AT(steadier->ring, index - 1 + segment);
        const struct step_corrections corrections =
            swing_corrections(kept, steadier->hold.held_bit_rates, mod_index);
        for (int bit = 0; bit < SEGMENT_BITS; bit++)
            steps[segment * SEGMENT_BITS + bit] = swing_step(kept, &corrections, bit);
    }
    for (int bit = 0; bit < SEGMENT_BITS; bit++)
        swing[bit] = swing_at(&steadier->hold, &steps[STRIP_MIDDLE + bit]);
}

static void turn_back(struct steadier *steadier, const struct pcmfm_kernels *kernels,
                      const float swing[SEGMENT_BITS], struct segment_samples *samples)
{
    float cycles[SAMPLES_PER_BIT][SEGMENT_BITS];
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            cycles[i][bit] =
                -steadier->turned_cycles - swing[bit] * (((float)i + 0.5f) / SAMPLES_PER_BIT);
        steadier->turned_cycles += swing[bit];
    }
    steadier->turned_cycles -= rintf(steadier->turned_cycles);

    float complex turns[SAMPLES_PER_BIT][SEGMENT_BITS];
    kernels->base->modulate((const float *)cycles, SEGMENT_SAMPLES, 1, (float complex *)turns);
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        for (int bit = 0; bit < SEGMENT_BITS; bit++) {
            const float complex sample =
                complex_of(samples->re[i][bit], samples->im[i][bit]) * turns[i][bit];
            samples->re[i][bit] = crealf(sample);
            samples->im[i][bit] = cimagf(sample);
        }
    }
}

void steadier_run(struct steadier *steadier, const struct pcmfm_kernels *kernels,
                  struct timed_segments *segments, int64_t index)
{
    struct timed_segment *segment = &RING_AT(segments->ring, index);
    const bool is_measured = RING_AT(steadier->is_measured, index);
    const struct likeness likeness = is_measured
                                         ? swing_likeness(&RING_AT(steadier->ring, index), segment)
                                         : (struct likeness){0};
    swing_follow(&steadier->hold, is_measured ? &likeness : NULL, timed_segment_carrier(segment),
                 index == segment->stretch_start);

    float swing[SEGMENT_BITS];
    if (steadier->hold.is_holding) {
        swing_hold_tuning(&steadier->hold, segment);
        measure_swing(steadier, index, segment->signal.mod_index, swing);
    } else if (fabsf(steadier->turned_cycles) > GENTLE_SWING) {
        for (int bit = 0; bit < SEGMENT_BITS; bit++)
            swing[bit] =
                clamp(-steadier->turned_cycles / SEGMENT_BITS, -GENTLE_SWING, GENTLE_SWING);
    } else {
        return;
    }
    turn_back(steadier, kernels, swing, &segment->samples);
}
