#include "dsp/equalizer/equalizer_core.h"

#include "dsp/frontend/channel_filter.h"

// An echo moves no faster for a higher bit rate, so above 2.5 Mb/s blocks are left out.
#define MOST_FITS_PER_S 1250.0

void equalizer_design_make(struct equalizer_design *design,
                           const struct equalizer_settings *settings)
{
    for (int bin = 0; bin < RESPONSE_BINS; bin++) {
        double *re_row = &design->transform[(size_t)bin * TAP_PARTS];
        double *im_row = &design->transform[(size_t)(RESPONSE_BINS + bin) * TAP_PARTS];
        for (int tap = 0; tap < TAPS; tap++) {
            const double radians = 2 * M_PI * bin_frequency(bin) * (tap - MAIN_TAP);
            re_row[tap] = im_row[TAPS + tap] = cos(radians);
            im_row[tap] = sin(radians);
            re_row[TAPS + tap] = -sin(radians);
        }
    }
    channel_filter_design(&design->filter, settings->half_width_bit_rates);
    design->blocks_per_update =
        (int)ceil(settings->bit_rate_hz / (CMA_BLOCK_SEGMENTS * SEGMENT_BITS) / MOST_FITS_PER_S);
}
