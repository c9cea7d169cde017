#include "dsp/receiver/host_baseband.h"

#include "dsp/equalizer/equalizer.h"

bool host_baseband_open(struct host_baseband *baseband, const struct stage_settings *settings,
                        enum simd_level simd, struct error *error)
{
    baseband->front_end = front_end_create(&settings->front_end, frontend_kernels_for(simd), error);
    if (!baseband->front_end)
        return false;
    baseband->stages[baseband->stage_count++] = front_end_stage(baseband->front_end);

    baseband->canceller = canceller_create(&settings->canceller, simd, error);
    if (!baseband->canceller)
        return false;
    baseband->stages[baseband->stage_count++] = canceller_stage(baseband->canceller);

    if (!settings->equalizes)
        return true;
    baseband->equalizer = equalizer_create(&settings->equalizer, simd, error);
    if (baseband->equalizer)
        baseband->stages[baseband->stage_count++] = equalizer_stage(baseband->equalizer);
    return baseband->equalizer != NULL;
}

void host_baseband_close(struct host_baseband *baseband)
{
    for (size_t at = 0; at < baseband->stage_count; at++)
        baseband->stages[at].destroy(baseband->stages[at].self);
}

static const struct segment_samples *next_cleaned(struct host_baseband *baseband, float *afc_offset)
{
    const struct segment_samples *segment;
    while (!(segment = canceller_next(baseband->canceller, afc_offset)) &&
           (segment = front_end_next(baseband->front_end, afc_offset)))
        canceller_write(baseband->canceller, segment, *afc_offset);
    return segment;
}

const struct segment_samples *host_baseband_next(struct host_baseband *baseband,
                                                 float *afc_offset_bit_rates)
{
    if (!baseband->equalizer)
        return next_cleaned(baseband, afc_offset_bit_rates);
    const struct segment_samples *segment;
    while (!(segment = equalizer_next(baseband->equalizer, afc_offset_bit_rates)) &&
           (segment = next_cleaned(baseband, afc_offset_bit_rates)))
        equalizer_write(baseband->equalizer, segment, *afc_offset_bit_rates);
    return segment;
}

void host_baseband_save(struct host_baseband *baseband)
{
    for (size_t at = 0; at < baseband->stage_count; at++)
        baseband->stages[at].save(baseband->stages[at].self);
}

void host_baseband_restore(struct host_baseband *baseband)
{
    for (size_t at = 0; at < baseband->stage_count; at++)
        baseband->stages[at].restore(baseband->stages[at].self);
}

void host_baseband_reset(struct host_baseband *baseband)
{
    for (size_t at = 0; at < baseband->stage_count; at++)
        baseband->stages[at].reset(baseband->stages[at].self);
}

struct equalizer_view host_baseband_view_equalizer(const struct host_baseband *baseband,
                                                   const struct input_rates *rates)
{
    return baseband->equalizer ? equalizer_view(baseband->equalizer, rates)
                               : (struct equalizer_view){0};
}

struct interference_view host_baseband_take_interference(struct host_baseband *baseband,
                                                         const struct input_rates *rates)
{
    return interference_view_take(canceller_removal(baseband->canceller), rates);
}
