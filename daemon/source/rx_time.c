#include "daemon/source/rx_time.h"

#include <math.h>

static const double ROUNDING_SAMPLES = 1.5; // a resampler moves a tag to its nearest output
static const double ROUNDING_NS = 2;        // a tag is read to the nanosecond
static const double LONGEST_JITTER_NS = 0.5 * NS_PER_S; // a longer jump back sets the clock
// The time constant with which jitter and drift are forgotten. It is a choice: a longer one would
// hide small losses for longer after one early tag.
static const double MEMORY_S = 30;
// Jitter jumps forward as far as back, but the first few jumps back may all be short by chance. So
// the n-th tag after them is allowed 2 + 256 / n^2 times the longest. Of streams with uniform
// jitter, that lets a false loss through in one of 500.
static const double JITTERS_ALLOWED = 2, EARLY_JITTERS_ALLOWED = 256;
// A cheap oscillator's 100 ppm and NTP's 500 ppm of slewing, with room to spare.
static const double FASTEST_DRIFT = 1e-3;
// The allowed error of a predicted drift grows with the time predicted, up to this many times the
// time that the drift was measured over.
static const double FURTHEST_FORECAST = 4;
// Eight tags that jitter at random are in rising order in one stream of 8! = 40,320.
static const uint64_t NEW_TAGS = 8;

// How much later the tag is than the earlier one predicts.
static double lead_ns(struct anchor tag, struct anchor earlier)
{
    earlier.sample_rate_hz = tag.sample_rate_hz;
    return (double)(tag.utc_ns - anchor_moved(earlier, tag.sample).utc_ns);
}

double rx_time_jump_ns(const struct rx_time *tags, struct anchor tag)
{
    return lead_ns(tag, tags->latest);
}

static double allowed_jitter_ns(const struct rx_time *tags)
{
    const double early_jitters = EARLY_JITTERS_ALLOWED / pow(fmax(tags->jittery_tags, 1), 2);
    return JITTERS_ALLOWED * tags->jitter_ns +
           fmin(early_jitters * tags->jitter_ns, LONGEST_JITTER_NS);
}

// Overflows differ in length, while the jumps of a drift are in proportion to the time before them.
static bool is_drift(struct tag_drift drift, double jump_ns, double since_ns, double allowed_ns)
{
    if (drift.passed_ns <= 0 || jump_ns > FASTEST_DRIFT * since_ns + allowed_ns)
        return false;
    const double share = since_ns / drift.passed_ns;
    return fabs(jump_ns - share * drift.jumps_ns) <
           allowed_ns * (1 + fmin(share, FURTHEST_FORECAST));
}

uint64_t rx_time_take(struct rx_time *tags, struct anchor tag)
{
    const double rate_hz = tag.sample_rate_hz, jump_ns = rx_time_jump_ns(tags, tag);
    if (tags->latest.source == TIME_NONE || jump_ns < -LONGEST_JITTER_NS ||
        jump_ns > LONGEST_LOSS_S * NS_PER_S) {
        *tags = (struct rx_time){.count = 1, .latest = tag, .reference = tag};
        return 0;
    }
    const double since_ns = (double)(tag.sample - tags->latest.sample) / rate_hz * NS_PER_S;
    const double kept = exp(-since_ns / NS_PER_S / MEMORY_S);
    tags->jitter_ns *= kept;
    const double rounding_ns = fmax(ROUNDING_SAMPLES * NS_PER_S / rate_hz, ROUNDING_NS);
    const double allowed_ns = rounding_ns + allowed_jitter_ns(tags);

    struct tag_drift *drift = &tags->drift;
    const bool has_jumped = jump_ns >= allowed_ns;
    const bool is_loss = has_jumped && !is_drift(*drift, jump_ns, since_ns, allowed_ns);
    if (!is_loss)
        *drift = (struct tag_drift){kept * drift->jumps_ns + jump_ns,
                                    kept * drift->passed_ns + since_ns, has_jumped};
    else if (jump_ns <= FASTEST_DRIFT * since_ns + allowed_ns) // it may be the first of a drift
        *drift = (struct tag_drift){jump_ns, since_ns, false};
    const uint64_t lost = is_loss ? (uint64_t)llround(jump_ns / NS_PER_S * rate_hz) : 0;

    tag.sample += lost;
    tags->count++;
    tags->latest = tag;
    tags->reference.sample_rate_hz = rate_hz;
    if (is_loss || fabs(lead_ns(tag, tags->reference)) >= allowed_ns)
        tags->reference = tag;
    if (-jump_ns >= rounding_ns)
        tags->jitter_ns = fmax(tags->jitter_ns, -jump_ns);
    tags->jittery_tags += tags->jitter_ns > 0;
    return lost;
}

bool rx_time_are_new(const struct rx_time *tags)
{
    return tags->count > 0 && tags->count < NEW_TAGS;
}

void rx_time_look_ahead(struct rx_time *tags, const struct anchor *coming, size_t count)
{
    struct rx_time trial = *tags;
    const bool knew_jitter = tags->jitter_ns > 0;
    uint64_t lost = 0;
    for (size_t index = 0; index < count; index++) {
        struct anchor tag = coming[index];
        tag.sample += lost;
        lost += rx_time_take(&trial, tag);
        if (trial.count == 1) // the clock has been set, so later tags tell nothing
            return;
        if (trial.drift.is_confirmed && !tags->drift.is_confirmed)
            tags->drift = trial.drift;
        tags->jitter_ns = fmax(tags->jitter_ns, trial.jitter_ns);
        if (!knew_jitter)
            tags->jittery_tags = trial.jittery_tags;
    }
}

// A clock that was never set counts from 0 or from a default date, which as a rule is 2000 at the
// latest. The GPS oscillator of a USRP counts from January 2006 until it has a fix.
bool rx_time_is_utc(int64_t clock_ns)
{
    const int64_t start_of_2001_s = 978307200, start_of_2006_s = 1136073600;
    const int64_t longest_without_fix_s = INT64_C(31) * 86400;
    const int64_t clock_s = clock_ns / NS_PER_S;
    return clock_s >= start_of_2001_s &&
           (clock_s < start_of_2006_s || clock_s >= start_of_2006_s + longest_without_fix_s);
}
