// Estimates the constant that many radios add to their samples. Where there is none it gives
// exactly 0, and the samples are left alone.
//
// The scatter of a few blocks' means shows how much signal and noise there is near 0 Hz, and so how
// far their common mean can be trusted. Quiet groups count most, and a burst hardly disturbs it.
#pragma once

#include "dsp/iq_format.h"
#include "dsp/numbers.h"

// 8,000 bits or more: long enough that a run of equal bits whose tone is at 0 Hz loses little.
#define MEMORY_GROUPS 256.0f
// In variances. A mean that noise could have caused is not removed.
#define SURELY_THERE 12.0f
// Likewise. One group in twelve misses by this much by chance.
#define A_MISS 3.0f
// Likewise. A group that no constant at all fits so much better refutes the one that we have.
#define REFUTED 30.0f
// A change of the radio's gain refutes it once. If that keeps happening, it is no constant, but the
// signal's own tone in runs of equal bits, each at another phase.
#define MOST_REFUTALS 1.5f

enum {
    DC_BLOCK_BITS = 4,
    DC_SHORTEST_BLOCK_SAMPLES = 32,
    DC_GROUP_BLOCKS = 8,
    DC_PATIENCE_GROUPS = 24, // longer than a run of 500 bits
};

struct dc_group {
    complex_float mean;
    float scatter; // the variance of one block's mean
};

// All zeros is a cold start.
struct dc_estimate {
    complex_float mean; // of all groups, each weighted by one over its variance
    float weight;       // one over the variance of that
    int missed_groups;  // in a row
    float refutals;     // lately
};

// A power of two, and some bits long, so that the signal does not link one block to the next.
PORTABLE size_t dc_block_samples(double samples_per_bit)
{
    size_t samples = DC_SHORTEST_BLOCK_SAMPLES;
    while ((double)samples < (double)DC_BLOCK_BITS * samples_per_bit)
        samples *= 2;
    return samples;
}

PORTABLE struct dc_group dc_group_of(const complex_float block_sums[DC_GROUP_BLOCKS],
                                     size_t block_samples)
{
    const float per_sample = 1 / (float)block_samples;
    struct dc_group group = {complex_of(0, 0), 0};
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        group.mean += block_sums[block] * (per_sample / (float)DC_GROUP_BLOCKS);
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        group.scatter += power_of(block_sums[block] * per_sample - group.mean);
    group.scatter *= 1.0f / (DC_GROUP_BLOCKS - 1);
    return group;
}

PORTABLE bool dc_has_changed(struct dc_estimate *dc, struct dc_group group)
{
    const float variance = group.scatter / (float)DC_GROUP_BLOCKS;
    const float miss = power_of(group.mean - dc->mean);
    const bool refutes = miss > power_of(group.mean) + REFUTED * variance;
    dc->refutals += (float)refutes - dc->refutals / MEMORY_GROUPS;
    dc->missed_groups = miss > A_MISS * variance ? dc->missed_groups + 1 : 0;
    return refutes || dc->missed_groups >= DC_PATIENCE_GROUPS;
}

PORTABLE void dc_take_group(struct dc_estimate *dc, struct dc_group group)
{
    if (dc->weight == 0 || dc_has_changed(dc, group))
        *dc = (struct dc_estimate){group.mean, 0, 0, dc->refutals};
    if (group.scatter == 0 && crealf(group.mean) == 0 && cimagf(group.mean) == 0)
        return; // silence says nothing
    const float miss = power_of(group.mean - dc->mean);
    const float weight = (float)DC_GROUP_BLOCKS / (group.scatter + miss + squared(SMALLEST_SAMPLE));
    dc->weight = smaller(dc->weight + weight, MEMORY_GROUPS * weight);
    dc->mean += (group.mean - dc->mean) * (weight / dc->weight);
}

// From the samples that follow the last group.
PORTABLE complex_float dc_to_remove(const struct dc_estimate *dc)
{
    const float sureness = power_of(dc->mean) * dc->weight;
    const bool is_there = sureness > SURELY_THERE && dc->refutals < MOST_REFUTALS;
    return dc->mean * (is_there ? 1 - squared(SURELY_THERE / sureness) : 0);
}
