#include "dsp/receiver/stage_settings.h"

#include <math.h>

#define USUAL_MOD_INDEX 0.7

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

struct stage_settings stage_settings_of(const struct receiver_settings *settings)
{
    const double range = settings->search_range_hz / settings->bit_rate_hz;
    const struct sync_settings sync = {.premod = settings->premod,
                                       .detection = settings->detection,
                                       .search_range_bit_rates = fmin(range, WIDEST_SYNC_RANGE),
                                       .mod_index_is_known = settings->mod_index_is_known,
                                       .mod_index = settings->mod_index,
                                       .input_samples_per_bit = nominal_samples_per_bit(settings)};
    return (struct stage_settings){
        .front_end = {.resampler = settings->resampler,
                      .format = settings->format,
                      .swap_iq = settings->swap_iq,
                      .keeps_dc = settings->keeps_dc,
                      .trusts_mean_as_dc =
                          !settings->has_carrier_line ||
                          fabs(settings->frequency_offset_hz) > settings->search_range_hz,
                      .samples_per_bit = nominal_samples_per_bit(settings),
                      .offset_cycles_per_sample =
                          settings->frequency_offset_hz / settings->sample_rate_hz,
                      .passband_bit_rates = channel_half_width_bit_rates(&sync)},
        .band = {.range_bit_rates = range > WIDEST_SYNC_RANGE ? range : 0,
                 .mod_index = settings->mod_index_is_known ? settings->mod_index : USUAL_MOD_INDEX},
        .equalizer = {.is_enabled = settings->equalizes, .bit_rate_hz = settings->bit_rate_hz},
        .sync = sync};
}
