#include "dsp/pcm/dropout.h"

#include "dsp/numbers.h"

enum {
    GROUP_BITS = 8,
    GROUPS = WORD_BITS / GROUP_BITS,
};
static const float MEMORY_BITS = 2048;
// Of the usual size. Noise alone stays below the first three times in four, and a group above the
// second is left as it is.
static const float SHARE_OF_NOISE = 0.28f, SHARE_OF_SIGNAL = 0.5f;
// A weak signal's groups scatter more: one in 10,000 lies this many roots of the usual size below
// it.
static const float DEEPEST_DIP = 2.7f;
static const float LEAST_TRUST = 1e-6f; // keeps the sign

static void measure_groups(const struct data_run *run, float sizes[GROUPS])
{
    for (size_t group = 0; group < run->count / GROUP_BITS; group++) {
        const float *margins = run->margins + group * GROUP_BITS;
        float pairs[GROUP_BITS / 2];
        for (size_t index = 0; index < GROUP_BITS / 2; index++)
            pairs[index] = fabsf(margins[index]) + fabsf(margins[index + GROUP_BITS / 2]);
        sizes[group] =
            (pairs[0] + pairs[2] + (pairs[1] + pairs[3])) * run->log_odds_per_margin / GROUP_BITS;
    }
}

static void distrust(struct dropout_guard *guard, struct data_run *run, size_t group, float trust)
{
    if (run->margins != guard->margins)
        run->margins = memcpy(guard->margins, run->margins, run->count * sizeof *run->margins);
    for (size_t index = group * GROUP_BITS; index < (group + 1) * GROUP_BITS; index++)
        guard->margins[index] *= larger(trust, LEAST_TRUST);
}

void dropout_guard_take(struct dropout_guard *guard, struct data_run *run)
{
    const size_t groups = run->count / GROUP_BITS;
    if (!stamp_is_locked(run->stamp))
        guard->bits_seen = 0;
    if (!stamp_is_locked(run->stamp) || groups == 0)
        return;
    float sizes[GROUPS], sum = 0;
    measure_groups(run, sizes);

    const float usual = guard->bits_seen > 0 ? guard->usual_share * run->stamp.ebn0 : 0;
    const float of_signal = smaller(SHARE_OF_SIGNAL * usual, usual - DEEPEST_DIP * sqrtf(usual));
    const float of_noise = of_signal * (SHARE_OF_NOISE / SHARE_OF_SIGNAL);
    for (size_t group = 0; group < groups; group++) {
        sum += sizes[group];
        if (sizes[group] < of_signal)
            distrust(guard, run, group, (sizes[group] - of_noise) / (of_signal - of_noise));
    }

    const float bits = (float)(groups * GROUP_BITS);
    guard->bits_seen = smaller(guard->bits_seen + bits, MEMORY_BITS);
    guard->usual_share +=
        (sum / ((float)groups * run->stamp.ebn0) - guard->usual_share) * bits / guard->bits_seen;
}
