// What an equalizer is doing at one moment.
#pragma once

#include "dsp/cpm/bit_counter.h"
#include "dsp/equalizer/taps.h"

struct equalizer_view {
    bool is_active;
    double first_hz, step_hz;         // of the bins, from the centre of the capture
    float power_gains[RESPONSE_BINS]; // if it is active
};

// `afc_offset_bit_rates` is what the front end had moved to 0 Hz, besides the stated offset.
struct equalizer_view equalizer_view_of(const struct correction *correction,
                                        float afc_offset_bit_rates,
                                        const struct input_rates *rates);
