// The means behind a diversity stage's view, over the recent past and over the whole run.
#pragma once

#include "dsp/diversity/diversity.h"

// Starts zeroed.
struct view_meter {
    struct input_sums {
        double present, used, aligned; // the bits that the others are summed over
        double power, ebn0, error_rate, share, used_ebn0, delay_bits, carrier_offset_hz;
    } sums[VIEW_WHOLE_RUN + 1][MAX_INPUTS];
    struct diversity_view latest;
};

// Takes the view of the next `bits`, but for its gain. Its delays may be from any one origin.
void view_meter_take(struct view_meter *meter, const struct diversity_view *view, double bits);

// Over the whole run, an input counts as used if it ever was.
struct diversity_view view_meter_read(const struct view_meter *meter, enum view_span span);
