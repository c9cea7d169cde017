// The scatter of a few blocks' means shows how much signal and noise there is near 0 Hz, and so how
// far their common mean can be trusted. Quiet groups count most, and a burst hardly disturbs it.
#include "dsp/dc_remover.h"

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
    BLOCK_BITS = 4,
    PATIENCE_GROUPS = 24, // longer than a run of 500 bits
    SHORTEST_BLOCK_SAMPLES = 32,
};

struct group {
    float complex mean;
    float scatter; // the variance of one block's mean
};

size_t dc_remover_block_samples(double samples_per_bit)
{
    size_t samples = SHORTEST_BLOCK_SAMPLES;
    while ((double)samples < BLOCK_BITS * samples_per_bit)
        samples *= 2;
    return samples;
}

static struct group close_group(struct dc_remover *remover, size_t block_samples)
{
    const float per_sample = 1 / (float)block_samples;
    struct group group = {0};
    for (int block = 0; block < DC_GROUP_BLOCKS; block++)
        group.mean += remover->block_sums[block] * (per_sample / DC_GROUP_BLOCKS);
    for (int block = 0; block < DC_GROUP_BLOCKS; block++) {
        group.scatter +=
            power_of(remover->block_sums[block] * per_sample - group.mean) / (DC_GROUP_BLOCKS - 1);
        remover->block_sums[block] = 0;
    }
    remover->group_samples = 0;
    return group;
}

static bool has_changed(struct dc_remover *remover, struct group group)
{
    const float variance = group.scatter / DC_GROUP_BLOCKS;
    const float miss = power_of(group.mean - remover->mean);
    const bool refutes = miss > power_of(group.mean) + REFUTED * variance;
    remover->refutals += (float)refutes - remover->refutals / MEMORY_GROUPS;
    remover->missed_groups = miss > A_MISS * variance ? remover->missed_groups + 1 : 0;
    return refutes || remover->missed_groups >= PATIENCE_GROUPS;
}

static void take_group(struct dc_remover *remover, struct group group)
{
    if (remover->weight == 0 || has_changed(remover, group))
        *remover = (struct dc_remover){.mean = group.mean, .refutals = remover->refutals};
    if (group.scatter == 0 && group.mean == 0)
        return; // silence says nothing
    const float miss = power_of(group.mean - remover->mean);
    const float weight = DC_GROUP_BLOCKS / (group.scatter + miss + squared(SMALLEST_SAMPLE));
    remover->weight = smaller(remover->weight + weight, MEMORY_GROUPS * weight);
    remover->mean += (group.mean - remover->mean) * (weight / remover->weight);

    const float doubt = SURELY_THERE / remover->weight;
    const float power = power_of(remover->mean);
    const bool is_there = power > doubt && remover->refutals < MOST_REFUTALS;
    remover->to_remove = is_there ? remover->mean * (1 - squared(doubt / power)) : 0;
}

void dc_remover_measure(struct dc_remover *remover, const struct kernels *kernels,
                        size_t block_samples, const float complex *samples, size_t count)
{
    const float complex removed = remover->to_remove;
    const size_t piece = fewer(count, block_samples);
    for (size_t at = 0; at < count; at += piece) {
        remover->block_sums[remover->group_samples / block_samples] +=
            kernels->sum(samples + at, piece) + removed * (float)piece;
        remover->group_samples += piece;
        if (remover->group_samples == DC_GROUP_BLOCKS * block_samples)
            take_group(remover, close_group(remover, block_samples));
    }
}
