// What a radio's rx_time tags mean, whether they come live or from a file.
#pragma once

#include "daemon/common/utc.h"

// A resampler moves a tag to its nearest output, so a shorter jump is no loss.
#define TAG_ROUNDING_SAMPLES 1.5
// Nor is a longer jump than this, which is another sender, or a clock that has been set.
#define LONGEST_LOSS_S 3600.0

// A clock that was never set counts from 0 or from a default, which as a rule is 2000 at the
// latest. The GPS oscillator of a USRP counts from 2006 until it has a fix.
static inline bool rx_time_is_utc(int64_t clock_ns)
{
    const int64_t start_of_2001_s = 978307200, start_of_2006_s = 1136073600;
    const int64_t longest_without_fix_s = INT64_C(31) * 86400;
    const int64_t clock_s = clock_ns / NS_PER_S;
    return clock_s >= start_of_2001_s &&
           (clock_s < start_of_2006_s || clock_s >= start_of_2006_s + longest_without_fix_s);
}
