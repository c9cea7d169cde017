#include "daemon/pcmfm/demod/splice.h"

#include <math.h>

// Two clocks on one signal stay within a tenth of a bit; at half, the count would be in doubt.
static const double SAME_TIMING_BITS = 0.25;
// Two receivers of one signal differ only on bits that both doubt, by 2 or 3 in log odds at most.
static const float CONTRADICTING_LLR = 8;

enum {
    SLOWEST_LOCK_BITS = 4096 // a weak signal may be there this long before lock shows
};

// Where the sample lies on the tape, in bits; negative if the tape lacks it or the two runs after.
static double find_place(struct seam *seam, double sample)
{
    const struct tape *tape = seam->tape;
    while (seam->run + 1 < tape->run_count && tape->runs[seam->run + 1].first_sample <= sample)
        seam->run++;
    const struct soft_bits *run = &tape->runs[seam->run];
    if (seam->run + 3 >= tape->run_count || sample < run->first_sample)
        return -1;
    const double share = (sample - run->first_sample) / (run[1].first_sample - run->first_sample);
    return (double)run->first_bit + share * (double)run->count;
}

static bool contradicts(const struct soft_bits *older, const float *soft, float llr_scale)
{
    for (size_t index = 0; index < older->count; index++) {
        const float first = older->soft[index] * older->link.llr_scale;
        const float second = soft[index] * llr_scale;
        if (first * second < 0 && fabsf(first - second) > CONTRADICTING_LLR)
            return true;
    }
    return false;
}

bool seam_is_safe(struct seam *seam, const struct soft_bits *older, uint64_t unlocked_bits)
{
    const struct tape *tape = seam->tape;
    const double place_bits = find_place(seam, older->first_sample);
    if (place_bits < 0 || tape->has_overflowed)
        return false;
    const size_t bit = (size_t)llround(place_bits);
    seam->next_bit = bit + older->count;
    if (seam->next_bit > tape->bit_count)
        return false;

    // In a fade, only the older one has the clock. In long noise, neither has anything to lose.
    if (!older->link.locked)
        return unlocked_bits >= SEAM_FORGOTTEN_BITS && bit >= SEAM_WARM_UP_BITS &&
               (tape->bits_before_lock == tape->bit_count ||
                tape->bits_before_lock >= bit + SLOWEST_LOCK_BITS);

    const struct soft_bits *newer = &tape->runs[seam->run];
    if (!newer[0].link.locked || !newer[1].link.locked)
        return false;
    const int64_t offset_bits = (int64_t)bit - (int64_t)older->first_bit;
    const bool agrees = offset_bits == seam->offset_bits &&
                        fabs(place_bits - (double)bit) <= SAME_TIMING_BITS &&
                        !contradicts(older, tape->soft + bit, newer->link.llr_scale);
    seam->offset_bits = offset_bits;
    seam->agreed_bits = agrees ? seam->agreed_bits + older->count : 0;
    return seam->agreed_bits >= SEAM_WARM_UP_BITS;
}
