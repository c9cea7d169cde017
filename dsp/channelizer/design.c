// Places a sub-band among the bins, and computes its response. design.h has the method.
#include "dsp/channelizer/design.h"

#include <math.h>

#include "dsp/base/kaiser.h"
#include "dsp/frontend/settings.h"

#define STOPBAND_DB 80.0
// The response is cut off this far from the signal, as a share of the sub-band's rate.
#define REACH (1 - SUBBAND_PASSBAND)

enum {
    // In units of the sub-band's rate, the response hardly depends on the decimation. So one short
    // filter, designed for this decimation, gives it for all.
    PROTOTYPE_DECIMATION = 4,
    PROTOTYPE_MIDDLE = PROTOTYPE_DECIMATION * SUBBAND_FILTER_SAMPLES / 2,
};

static size_t whole_groups(double bins)
{
    return SUBBAND_BIN_GROUP * (size_t)ceil(fmax(floor(bins), 0) / SUBBAND_BIN_GROUP);
}

// A radio's DC offset can be told from a signal only at 0 Hz, so a sub-band that it reaches is not
// shifted, but for a whole turn of its own bins. Any other has its signal at half its rate, where
// the flanks to be aliased are shortest.
struct subband subband_design(const struct channelizer_design *design, size_t decimation,
                              double offset_cycles_per_sample)
{
    struct subband subband = {.decimation = decimation,
                              .bins = design->block_samples / decimation,
                              .is_silent = !is_within_capture(offset_cycles_per_sample)};
    const double bins = (double)subband.bins;
    const double signal_bin =
        (subband.is_silent ? 0.5 : offset_cycles_per_sample) * (double)design->block_samples;
    subband.has_dc = fabs(signal_bin) < REACH * bins;
    const double first_bin = subband.has_dc
                                 ? (signal_bin < 0 ? -bins : 0)
                                 : BLOCK_OVERLAPS * rint((signal_bin - bins / 2) / BLOCK_OVERLAPS);
    subband.first_bin = (ptrdiff_t)first_bin;
    subband.signal_bin = signal_bin - first_bin;
    subband.lower_bins = whole_groups(REACH * bins - subband.signal_bin);
    subband.upper_bins = whole_groups(subband.signal_bin + REACH * bins - (bins - 1));
    subband.offset_cycles_per_sample = remainder(subband.signal_bin / bins, 1);
    return subband;
}

void subband_response(const struct subband *subband, float *weights)
{
    float taps[2 * PROTOTYPE_MIDDLE + 1];
    kaiser_design((struct low_pass){0.5 / PROTOTYPE_DECIMATION, .stopband_db = STOPBAND_DB},
                  2 * PROTOTYPE_MIDDLE + 1, taps);
    const double bins = (double)subband->bins;
    const double scale = 1 / (PROTOTYPE_DECIMATION * bins * (double)subband->decimation);
    for (size_t at = 0; at < 3 * subband->bins; at++) {
        const double away = ((double)at - bins - subband->signal_bin) / bins;
        weights[at] = 0;
        if (subband->is_silent || fabs(away) > REACH)
            continue;
        double gain = (double)taps[PROTOTYPE_MIDDLE];
        for (int tap = 1; tap <= PROTOTYPE_MIDDLE; tap++)
            gain += 2 * (double)taps[PROTOTYPE_MIDDLE + tap] *
                    cos(2 * M_PI * away * tap / PROTOTYPE_DECIMATION);
        weights[at] = (float)(gain * scale);
    }
}
