#include "dsp/sync/channel_filter.h"

#include <liquid/liquid.h>
#include <math.h>

#define STOPBAND_DB 55.0f

double channel_half_width_bit_rates(const struct sync_settings *settings)
{
    // This passes h = 0.8 with the carrier half a bit rate off. A larger index widens it.
    const double usual = 1.1;
    const double for_index =
        settings->mod_index_is_known
            ? fmax(0, (1 + INDEX_TOLERANCE / 2) * settings->mod_index - 0.8) / 2
            : 0;
    return fmin(usual + for_index, settings->input_samples_per_bit / 2);
}

void channel_filter_design(struct filter_taps *filter, const struct sync_settings *settings)
{
    const float cutoff = (float)(channel_half_width_bit_rates(settings) / SAMPLES_PER_BIT);
    *filter = (struct filter_taps){0};
    float *taps = &filter->padded[FILTER_PADDING];
    liquid_firdes_kaiser(FILTER_TAPS, cutoff, STOPBAND_DB, 0, taps);
    for (int tap = 0; tap < FILTER_TAPS; tap++)
        taps[tap] *= 2 * cutoff;
}

void channel_filter_run(const struct filter_taps *filter, const struct kernels *kernels,
                        struct sample_strip *strip, const struct cell_samples *newest,
                        struct cell_samples *filtered)
{
    strip_advance(strip->re, SAMPLES_PER_BIT);
    strip_advance(strip->im, SAMPLES_PER_BIT);
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        memcpy(&strip->re[i][STRIP_NEWEST], newest->re[i], sizeof newest->re[i]);
        memcpy(&strip->im[i][STRIP_NEWEST], newest->im[i], sizeof newest->im[i]);
    }
    kernels->filter(strip, filter, filtered);
}

double channel_filter_noise_correlation(const struct filter_taps *filter, int lag)
{
    const float *taps = &filter->padded[FILTER_PADDING];
    double sum = 0;
    for (int tap = lag; tap < FILTER_TAPS; tap++)
        sum += (double)(taps[tap] * taps[tap - lag]);
    return sum;
}
