// The time of day of every sample: that of the first, and from there by their count.
#pragma once

#include "daemon/common/utc.h"
#include "daemon/config/settings.h"

enum time_source {
    TIME_NONE, // the first sample is at the start of 1970
    TIME_HOST,
    TIME_CONFIGURED,
};

struct timeline {
    enum time_source source;
    int64_t origin_ns;
    double sample_rate_hz;
};

// `otherwise` is the source if the settings give no time.
struct timeline timeline_of(const struct input_config *input, enum time_source otherwise);

// Says that the first samples have just arrived. Call it before any of them is received.
void timeline_begin(struct timeline *timeline, size_t samples);

// The sample nearest to a place. The first bit may begin just before the input does, and gets 0.
uint64_t timeline_sample(double place_samples);

// Of that sample.
int64_t timeline_utc_ns(const struct timeline *timeline, double place_samples);

const char *timeline_source_name(const struct timeline *timeline);
