#include "dsp/frontend/front_end.h"

#include <math.h>

#include "dsp/frontend/afc.h"
#include "dsp/frontend/resampler.h"

struct front_end {
    struct afc *afc; // or NULL
    struct afc_timing timing;
    bool swap_iq;
    struct resampler *resampler;
    uint64_t segments, saved_segments;
};

static bool create_stages(struct front_end *front_end, struct front_end_settings settings,
                          const struct frontend_kernels *kernels, struct error *error)
{
    if (settings.afc_range_bit_rates > 0) {
        front_end->afc = afc_create(&settings, kernels, &front_end->timing, error);
        if (!front_end->afc)
            return false;
        settings.format = IQ_CF32;
        settings.keeps_dc = true; // these samples have been mixed already
        settings.samples_per_bit = ldexp(settings.samples_per_bit, -front_end->timing.halvings);
        settings.offset_cycles_per_sample = 0;
        settings.delay_samples = front_end->timing.delay_samples;
    }
    front_end->swap_iq = settings.swap_iq;
    front_end->resampler = resampler_create(&settings, kernels, error);
    return front_end->resampler != NULL;
}

static void destroy(void *self)
{
    struct front_end *front_end = self;
    if (!front_end)
        return;
    afc_destroy(front_end->afc);
    resampler_destroy(front_end->resampler);
    free(front_end);
}

struct front_end *front_end_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error)
{
    struct front_end *front_end = allocate_aligned(sizeof *front_end, error);
    if (front_end && create_stages(front_end, *settings, kernels, error))
        return front_end;
    destroy(front_end);
    return NULL;
}

static void reset(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_reset(front_end->afc);
    resampler_reset(front_end->resampler);
    front_end->segments = 0;
}

void front_end_tune(struct front_end *front_end, double offset_cycles_per_sample)
{
    if (front_end->afc)
        afc_tune(front_end->afc, offset_cycles_per_sample);
    else
        resampler_tune(front_end->resampler, offset_cycles_per_sample);
}

static void resample_steered(struct front_end *front_end)
{
    const float complex *chunk = afc_read(front_end->afc);
    double counted_already = 0;
    if (chunk)
        resampler_write(front_end->resampler, chunk, CHUNK_SAMPLES, &counted_already);
}

size_t front_end_write(struct front_end *front_end, const void *raw, size_t count, double *energy)
{
    if (!front_end->afc)
        return resampler_write(front_end->resampler, raw, count, energy);
    const size_t taken = afc_write(front_end->afc, raw, count, energy);
    resample_steered(front_end);
    return taken;
}

void front_end_write_silence(struct front_end *front_end)
{
    if (!front_end->afc) {
        resampler_write_silence(front_end->resampler);
        return;
    }
    afc_write_silence(front_end->afc);
    resample_steered(front_end);
}

const struct segment_samples *front_end_next(struct front_end *front_end,
                                             float *afc_offset_bit_rates)
{
    const struct segment_samples *segment = resampler_next(front_end->resampler);
    *afc_offset_bit_rates = 0;
    if (segment && front_end->afc) {
        const double middle = ((double)front_end->segments++ + 0.5) * SEGMENT_SAMPLES *
                              resampler_step_samples(front_end->resampler);
        // Until the resampler has swapped I and Q, the spectrum is mirrored.
        *afc_offset_bit_rates = (front_end->swap_iq ? -1.0f : 1.0f) *
                                afc_bit_rates_at(front_end->afc, (uint64_t)middle);
    }
    return segment;
}

double front_end_step_samples(const struct front_end *front_end)
{
    return ldexp(resampler_step_samples(front_end->resampler), front_end->timing.halvings);
}

static void save(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_save(front_end->afc);
    resampler_save(front_end->resampler);
    front_end->saved_segments = front_end->segments;
}

static void restore(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_restore(front_end->afc);
    resampler_restore(front_end->resampler);
    front_end->segments = front_end->saved_segments;
}

struct stage front_end_stage(struct front_end *front_end)
{
    return (struct stage){front_end, save, restore, reset, destroy};
}
