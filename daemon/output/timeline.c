#include "daemon/output/timeline.h"

#include <math.h>

struct timeline timeline_of(const struct input_config *input, enum time_source otherwise)
{
    tzset(); // or the first date on the sample path would read the time zone's file
    return (struct timeline){
        .source = input->start_time.is_set ? TIME_CONFIGURED : otherwise,
        .origin_ns = input->start_time.utc_ns,
        .sample_rate_hz = input->sample_rate_hz,
    };
}

// In two parts, since a double holds the nanoseconds of only some months.
static int64_t duration_ns(const struct timeline *timeline, uint64_t samples)
{
    const double rate_hz = timeline->sample_rate_hz;
    const double whole_s = floor((double)samples / rate_hz);
    const double rest_s = fma(-whole_s, rate_hz, (double)samples) / rate_hz;
    return (int64_t)whole_s * NS_PER_S + llround(rest_s * NS_PER_S);
}

void timeline_begin(struct timeline *timeline, size_t samples)
{
    if (timeline->source != TIME_HOST)
        return;
    const int64_t origin_ns = utc_now_ns() - duration_ns(timeline, samples);
    timeline->origin_ns = origin_ns > 0 ? origin_ns : 0;
}

uint64_t timeline_sample(double place_samples)
{
    return (uint64_t)llround(fmax(place_samples, 0));
}

int64_t timeline_utc_ns(const struct timeline *timeline, double place_samples)
{
    return timeline->origin_ns + duration_ns(timeline, timeline_sample(place_samples));
}

const char *timeline_source_name(const struct timeline *timeline)
{
    static const char *const names[] = {
        [TIME_NONE] = "none", [TIME_HOST] = "host", [TIME_CONFIGURED] = "start_time"};
    return names[timeline->source];
}
