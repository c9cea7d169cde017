// Joins the AFC, if there is one, to the resampler.
#include "dsp/frontend/front_end.h"

#include "dsp/base/memory.h"
#include "dsp/frontend/afc.h"
#include "dsp/frontend/resampler.h"

struct front_end {
    struct afc *afc; // or NULL
    struct resampler *resampler;
    double afc_decimation; // raw samples for each that reaches the resampler
    bool swap_iq;
};

static void destroy(void *self)
{
    struct front_end *front_end = self;
    afc_destroy(front_end->afc);
    resampler_destroy(front_end->resampler);
    free(front_end);
}

static bool create_stages(struct front_end *front_end, const struct front_end_settings *settings,
                          const struct frontend_kernels *kernels, struct error *error)
{
    struct front_end_settings resampled = *settings;
    if (settings->afc_range_bit_rates > 0 &&
        !(front_end->afc = afc_create(settings, kernels, &resampled, error)))
        return false;
    front_end->afc_decimation = settings->samples_per_bit / resampled.samples_per_bit;
    front_end->swap_iq = settings->swap_iq;
    front_end->resampler = resampler_create(&resampled, kernels, error);
    return front_end->resampler != NULL;
}

struct front_end *front_end_create(const struct front_end_settings *settings,
                                   const struct frontend_kernels *kernels, struct error *error)
{
    struct front_end *front_end = allocate_aligned(sizeof *front_end, error);
    if (!front_end || create_stages(front_end, settings, kernels, error))
        return front_end;
    destroy(front_end);
    return NULL;
}

void front_end_tune(struct front_end *front_end, double offset_cycles_per_sample)
{
    if (front_end->afc)
        afc_tune(front_end->afc, offset_cycles_per_sample);
    else
        resampler_tune(front_end->resampler, offset_cycles_per_sample);
}

size_t front_end_write(struct front_end *front_end, const void *raw, size_t count, double *energy)
{
    if (!front_end->afc)
        return resampler_write(front_end->resampler, raw, count, energy);
    const size_t taken = afc_write(front_end->afc, raw, count, energy);
    const float complex *chunk = afc_read(front_end->afc);
    double counted_already = 0;
    if (chunk)
        resampler_write(front_end->resampler, chunk, CHUNK_SAMPLES, &counted_already);
    return taken;
}

void front_end_write_silence(struct front_end *front_end)
{
    double energy = 0;
    front_end_write(front_end, NULL, 0, &energy);
}

const struct segment_samples *front_end_next(struct front_end *front_end,
                                             float *afc_offset_bit_rates)
{
    const struct segment_samples *segment = resampler_next(front_end->resampler);
    *afc_offset_bit_rates = 0;
    if (segment && front_end->afc) {
        const uint64_t middle = resampler_middle_sample(front_end->resampler);
        // The resampler swaps I and Q, so the AFC saw the spectrum mirrored.
        *afc_offset_bit_rates =
            (front_end->swap_iq ? -1.0f : 1.0f) * afc_offset_at(front_end->afc, middle);
    }
    return segment;
}

double front_end_step_samples(const struct front_end *front_end)
{
    return resampler_step_samples(front_end->resampler) * front_end->afc_decimation;
}

static void save(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_save(front_end->afc);
    resampler_save(front_end->resampler);
}

static void restore(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_restore(front_end->afc);
    resampler_restore(front_end->resampler);
}

static void reset(void *self)
{
    struct front_end *front_end = self;
    if (front_end->afc)
        afc_reset(front_end->afc);
    resampler_reset(front_end->resampler);
}

struct stage front_end_stage(struct front_end *front_end)
{
    return (struct stage){front_end, save, restore, reset, destroy};
}
