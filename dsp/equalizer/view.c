#include "dsp/equalizer/equalizer.h"

#include <string.h>

#include "dsp/equalizer/equalizer_core.h"

struct equalizer_view equalizer_view_of(const struct correction *correction,
                                        float afc_offset_bit_rates, const struct input_rates *rates)
{
    const double span_hz = rates->bit_rate_hz * SAMPLES_PER_BIT / TAP_SPACING;
    const double middle_hz =
        rates->frequency_offset_hz + rates->bit_rate_hz * (double)afc_offset_bit_rates;
    struct equalizer_view view = {.is_active = correction->is_active,
                                  .first_hz = middle_hz + span_hz * bin_frequency(0),
                                  .step_hz = span_hz / RESPONSE_BINS};
    memcpy(view.power_gains, correction->power_gains, sizeof view.power_gains);
    return view;
}
