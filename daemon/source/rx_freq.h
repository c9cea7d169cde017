// Follows a radio's centre frequency, from input.center_frequency and the radio's rx_freq tags.
#pragma once

#include <math.h>

#include "daemon/base/field.h"

// Starts zeroed but for the first two.
struct radio_tuning {
    struct optional_number configured_hz;
    double sample_rate_hz;
    struct optional_number first_tag_hz, latest_tag_hz;
    bool has_tag_in_band; // so the tags are on the same scale as the setting
};

static inline void radio_tuning_take_tag(struct radio_tuning *tuning, double hz)
{
    tuning->latest_tag_hz = (struct optional_number){true, hz};
    if (!tuning->first_tag_hz.is_set)
        tuning->first_tag_hz = tuning->latest_tag_hz;
    tuning->has_tag_in_band |= fabs(hz - tuning->configured_hz.value) <= tuning->sample_rate_hz / 2;
}

// Tags that have never been near the setting come from behind a frequency converter, so that only
// their changes count.
static inline struct optional_number radio_tuning_center_hz(const struct radio_tuning *tuning)
{
    if (!tuning->latest_tag_hz.is_set)
        return tuning->configured_hz;
    if (!tuning->configured_hz.is_set || tuning->has_tag_in_band)
        return tuning->latest_tag_hz;
    const double change_hz = tuning->latest_tag_hz.value - tuning->first_tag_hz.value;
    return (struct optional_number){true, tuning->configured_hz.value + change_hz};
}
