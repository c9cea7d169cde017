#include "daemon/input/time_tags.h"

#include <math.h>

static const double ROUNDING_NS = 2; // a tag is read to the nanosecond
static const double LONGEST_JITTER_NS = 0.5 * NS_PER_S; // a longer jump back sets the clock
static const double JITTER_MEMORY_S = 30;
// Jitter jumps forward as far as back, but the first few jumps back may all be short by chance. So
// the n-th tag after them is allowed 2 + 256 / n^2 times the longest. Of streams with uniform
// jitter, that lets a false loss through in one of 500.
static const double JITTERS_ALLOWED = 2, EARLY_JITTERS_ALLOWED = 256;

static double lead_ns(struct anchor tag, struct anchor earlier)
{
    earlier.sample_rate_hz = tag.sample_rate_hz;
    return (double)(tag.utc_ns - anchor_moved(earlier, tag.sample).utc_ns);
}

double time_tags_jump_ns(const struct time_tags *tags, struct anchor tag)
{
    return lead_ns(tag, tags->latest);
}

static double allowed_jitter_ns(const struct time_tags *tags)
{
    const double early_jitters = EARLY_JITTERS_ALLOWED / pow(fmax(tags->jittery_tags, 1), 2);
    return JITTERS_ALLOWED * tags->jitter_ns +
           fmin(early_jitters * tags->jitter_ns, LONGEST_JITTER_NS);
}

// After an overflow, a radio goes on with its index as if nothing had happened, but tags the time.
uint64_t time_tags_take(struct time_tags *tags, struct anchor tag)
{
    const double rate_hz = tag.sample_rate_hz, jump_ns = time_tags_jump_ns(tags, tag);
    if (tags->latest.source == TIME_NONE || jump_ns < -LONGEST_JITTER_NS ||
        jump_ns > LONGEST_LOSS_S * NS_PER_S) {
        *tags = (struct time_tags){.latest = tag, .dating = tag};
        return 0;
    }
    const double since_s = (double)(tag.sample - tags->latest.sample) / rate_hz;
    tags->jitter_ns *= exp(-since_s / JITTER_MEMORY_S);
    const double rounding_ns = fmax(TAG_ROUNDING_SAMPLES * NS_PER_S / rate_hz, ROUNDING_NS);
    const double allowed_ns = rounding_ns + allowed_jitter_ns(tags);
    const uint64_t lost =
        jump_ns >= allowed_ns ? (uint64_t)llround(jump_ns / NS_PER_S * rate_hz) : 0;

    tag.sample += lost;
    tags->latest = tag;
    tags->dating.sample_rate_hz = rate_hz;
    if (lost > 0 || fabs(lead_ns(tag, tags->dating)) >= allowed_ns)
        tags->dating = tag;
    if (-jump_ns >= rounding_ns)
        tags->jitter_ns = fmax(tags->jitter_ns, -jump_ns);
    tags->jittery_tags += tags->jitter_ns > 0;
    return lost;
}
