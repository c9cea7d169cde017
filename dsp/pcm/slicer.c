// Hard decisions, and the weighting of short dropouts. slicer.h describes both.
#include "dsp/pcm/slicer.h"

#include <float.h>

#include "dsp/base/numbers.h"

// The dropout constants are tuned, not derived. tests/programs/test_pcm.py holds the errors that
// the soft bits then predict to those that occur.
enum {
    GROUP_BITS = 8 // fewer would find shorter dropouts, but take more dips of a signal for one
};
// The usual |LLR| is averaged over this many groups, which is far longer than such a dropout.
static const float MEMORY_GROUPS = 256;
// Shares of the usual |LLR|. Noise stays below the first three times in four, and a group above the
// second is left alone. The weight rises linearly between the two.
static const float SHARE_OF_NOISE = 0.28f, SHARE_OF_SIGNAL = 0.5f;
// A weak signal's groups scatter more: one in 10,000 lies this many times sqrt(usual) below usual.
static const float DEEPEST_DIP = 2.7f;
// A lock may begin in the noise ahead of a burst. So for its first groups, the usual |LLR| is taken
// as at least this many times Eb/N0, which is half of its true value at h = 0.7.
static const float LEAST_LLR_PER_EBN0 = 2, FIRST_GROUPS = 8;
static const float LEAST_WEIGHT = 1e-6f; // above zero, so that the sign survives

static float sum_of_magnitudes(const float soft[GROUP_BITS])
{
    float pairs[GROUP_BITS / 2];
    for (size_t index = 0; index < GROUP_BITS / 2; index++)
        pairs[index] = fabsf(soft[index]) + fabsf(soft[index + GROUP_BITS / 2]);
    return pairs[0] + pairs[2] + (pairs[1] + pairs[3]);
}

// `llr` is the group's mean |LLR|. The soft values are copied only if some must change.
static void weight_group(struct slicer *slicer, struct soft_bits *bits, size_t first_bit, float llr,
                         float usual_llr)
{
    const float of_signal =
        smaller(SHARE_OF_SIGNAL * usual_llr, usual_llr - DEEPEST_DIP * sqrtf(usual_llr));
    const float of_noise = of_signal * (SHARE_OF_NOISE / SHARE_OF_SIGNAL);
    if (llr >= of_signal)
        return;
    if (bits->soft != slicer->weighted)
        bits->soft = memcpy(slicer->weighted, bits->soft, bits->count * sizeof *bits->soft);
    for (size_t bit = first_bit; bit < first_bit + GROUP_BITS; bit++)
        slicer->weighted[bit] *= larger((llr - of_noise) / (of_signal - of_noise), LEAST_WEIGHT);
}

static void weight_dropouts(struct slicer *slicer, struct soft_bits *bits)
{
    if (bits->ebn0 == 0) {
        slicer->llr_per_ebn0 = slicer->groups = 0;
        return;
    }
    const float usual_llr =
        bits->ebn0 * larger(slicer->groups > 0 ? slicer->llr_per_ebn0 / slicer->groups : 0,
                            slicer->groups < FIRST_GROUPS ? LEAST_LLR_PER_EBN0 : 0);
    float llr_sum = 0, groups = 0;
    for (size_t bit = 0; bit + GROUP_BITS <= bits->count; bit += GROUP_BITS) {
        const float llr = sum_of_magnitudes(bits->soft + bit) * bits->link.llr_scale / GROUP_BITS;
        if (llr < SHARE_OF_SIGNAL * usual_llr)
            weight_group(slicer, bits, bit, llr, usual_llr);
        llr_sum += llr;
        groups++;
    }
    const float kept = 1 - groups / MEMORY_GROUPS;
    slicer->llr_per_ebn0 = kept * slicer->llr_per_ebn0 + llr_sum / bits->ebn0;
    slicer->groups = kept * slicer->groups + groups;
}

// A receiver's lock always gives more than 0, since time tags tell of lock by that.
static float ebn0_of(const struct link_estimate *link)
{
    if (!link->locked || (link->signal_energy == 0 && link->noise_density == 0))
        return 0;
    const float ebn0 = (float)link->signal_energy / (float)link->noise_density;
    return ebn0 > 0 && ebn0 < FLT_MAX ? ebn0 : FLT_MIN;
}

void slicer_take(void *context, const struct soft_bits *bits)
{
    struct slicer *slicer = context;
    float padded[WORD_BITS];
    const struct soft_signs signs =
        slicer->kernels->signs(pad_to_word(bits->soft, bits->count, padded));
    const size_t padding = WORD_BITS - bits->count;

    struct soft_bits sliced = *bits;
    sliced.hard = signs.positive >> padding;
    // In lock, no samples are missing, and a soft value of 0 is only a tie.
    sliced.erased = bits->link.locked ? 0 : ~(signs.positive | signs.negative) >> padding;
    sliced.ebn0 = ebn0_of(&bits->link);
    if (slicer->weights_dropouts)
        weight_dropouts(slicer, &sliced);
    bit_sink_take(&slicer->sink, &sliced);
}
