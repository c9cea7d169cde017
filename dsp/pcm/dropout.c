#include "dsp/pcm/dropout.h"

#include "dsp/base/numbers.h"

enum {
    GROUP_BITS = 8
};
static const float MEMORY_GROUPS = 256;
// Of the usual size. Noise alone stays below the first three times in four, and a group above the
// second is left as it is.
static const float SHARE_OF_NOISE = 0.28f, SHARE_OF_SIGNAL = 0.5f;
// A weak signal's groups scatter more: one in 10,000 lies this many roots of the usual size below
// it.
static const float DEEPEST_DIP = 2.7f;
// A lock may begin in the noise ahead of a burst. So for its first groups, the usual size is at
// least this many times Eb/N0, which is half of what it is at h = 0.7.
static const float LEAST_SIZE_FOR_EBN0 = 2, FIRST_GROUPS = 8;
static const float LEAST_TRUST = 1e-6f; // keeps the sign

static float sum_of_group(const float *soft)
{
    float pairs[GROUP_BITS / 2];
    for (size_t index = 0; index < GROUP_BITS / 2; index++)
        pairs[index] = fabsf(soft[index]) + fabsf(soft[index + GROUP_BITS / 2]);
    return pairs[0] + pairs[2] + (pairs[1] + pairs[3]);
}

// `size` is the mean of the group's log odds, and `usual` what that is as a rule.
static void weigh_group(struct dropout_guard *guard, struct data_run *run, size_t first_bit,
                        float size, float usual)
{
    const float of_signal = smaller(SHARE_OF_SIGNAL * usual, usual - DEEPEST_DIP * sqrtf(usual));
    const float of_noise = of_signal * (SHARE_OF_NOISE / SHARE_OF_SIGNAL);
    if (size >= of_signal)
        return;
    if (run->soft != guard->soft)
        run->soft = memcpy(guard->soft, run->soft, run->count * sizeof *run->soft);
    for (size_t bit = first_bit; bit < first_bit + GROUP_BITS; bit++)
        guard->soft[bit] *= larger((size - of_noise) / (of_signal - of_noise), LEAST_TRUST);
}

void dropout_guard_take(struct dropout_guard *guard, struct data_run *run)
{
    if (!time_tag_is_locked(run->time_tag)) {
        guard->shares = guard->groups = 0;
        return;
    }
    const float usual =
        run->time_tag.ebn0 * larger(guard->groups > 0 ? guard->shares / guard->groups : 0,
                                    guard->groups < FIRST_GROUPS ? LEAST_SIZE_FOR_EBN0 : 0);
    float sizes = 0, groups = 0;
    for (size_t bit = 0; bit + GROUP_BITS <= run->count; bit += GROUP_BITS) {
        const float size = sum_of_group(run->soft + bit) * run->llr_scale / GROUP_BITS;
        if (size < SHARE_OF_SIGNAL * usual)
            weigh_group(guard, run, bit, size, usual);
        sizes += size;
        groups++;
    }
    const float kept = 1 - groups / MEMORY_GROUPS;
    guard->shares = kept * guard->shares + sizes / run->time_tag.ebn0;
    guard->groups = kept * guard->groups + groups;
}
