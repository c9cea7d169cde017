#include "dsp/pcmfm/residual.h"

static void keep_steps(const struct timed_segments *segments, int64_t index, const float *soft,
                       const struct bit_steps *steps, struct segment_steps *kept)
{
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    const float trust = timed_segments_trust(segments, index);
    kept->signal =
        (struct signal_params){timed_segment_carrier(segment), segment->signal.mod_index};
    for (int k = 0; k < SEGMENT_BITS; k++)
        kept->steps[k] = complex_of(trust * steps->re[k], trust * steps->im[k]);
    kept->turns[0] = 0;
    for (int k = 1; k < SEGMENT_BITS; k++)
        kept->turns[k] = (int8_t)((soft[k - 1] > 0) + (soft[k] > 0) - 1);
}

static bool decide_alike(const struct decided_segment *one, const struct decided_segment *other)
{
    int differences = 0;
    for (int k = 0; k < SEGMENT_BITS; k++)
        differences += (one->soft[k] > 0) != (other->soft[k] > 0);
    return differences == 0;
}

struct stripped {
    struct decided_segment decided;
    struct residual residual;
    struct bit_steps steps;
};

static void try_short_window(const struct pcmfm_kernels *kernels,
                             const struct references *references, struct stripped *best)
{
    struct stripped rival;
    rival.decided = best->decided;
    kernels->detect(rival.decided.correlations, references, RESIDUAL_SHORT_WINDOW_BITS,
                    rival.decided.soft);
    if (decide_alike(&rival.decided, &best->decided))
        return;
    rival.residual = best->residual;
    kernels->residual(&rival.decided, &rival.residual, &rival.steps);
    if (residual_fits_better(&rival.residual, &best->residual))
        *best = rival;
}

struct residual residual_measure(struct signal_model *model, const struct timed_segments *segments,
                                 int64_t index, struct segment_steps *kept)
{
    const struct pcmfm_kernels *kernels = model->kernels;
    const struct timed_segment *segment = &RING_AT(segments->ring, index);
    struct references references;
    kernels->tune(&model->waveform, segment->signal, &references);
    kernels->correlate(&segment->samples, &references, &model->scratch, STRIP_MIDDLE);

    struct stripped best;
    best.decided = (struct decided_segment){
        .correlations = &model->scratch, .signal = segment->signal, .gain = residual_gain(segment)};
    best.residual = (struct residual){.ripple = kernels->ripple(&segment->samples, segment->power)};
    kernels->detect(&model->scratch, &references, RESIDUAL_LONGEST_WINDOW_BITS, best.decided.soft);
    kernels->residual(&best.decided, &best.residual, &best.steps);
    if (residual_tries_short_window(best.residual.ripple))
        try_short_window(kernels, &references, &best);

    if (kept) {
        keep_steps(segments, index, best.decided.soft, &best.steps, kept);
        return best.residual;
    }
    best.residual.bends =
        crealf(kernels->bends((const float *)segment->samples.re,
                              (const float *)segment->samples.im, SEGMENT_BITS, segment->power));
    uint32_t bits = 0;
    for (int k = 0; k < SEGMENT_BITS; k++)
        bits |= (uint32_t)(best.decided.soft[k] > 0) << k;
    best.residual.bits = bits;
    return best.residual;
}
