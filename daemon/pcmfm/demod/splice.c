#include "daemon/pcmfm/demod/splice.h"

#include <math.h>
#include <string.h>

#include "dsp/base/numbers.h"

// Two clocks on one signal stay within a tenth of a bit; at half, the count would be in doubt.
static const double SAME_TIMING_BITS = 0.25;
// Two receivers of one signal differ only on doubtful bits, whose LLRs are 2 or 3 apart at most.
static const float CONTRADICTING_LLR = 8;

void chunk_output_clear(struct chunk_output *output)
{
    output->bit_count = output->run_count = output->bits_before_lock = output->next_run = 0;
    output->has_overflowed = false;
}

void chunk_output_append(struct chunk_output *output, const struct soft_bits *bits)
{
    output->has_overflowed |= output->run_count == COUNT_OF(output->runs) ||
                              output->bit_count + bits->count > COUNT_OF(output->soft);
    if (output->has_overflowed)
        return;
    struct soft_bits *run = &output->runs[output->run_count++];
    *run = *bits;
    run->soft =
        memcpy(output->soft + output->bit_count, bits->soft, bits->count * sizeof *output->soft);
    if (output->bits_before_lock == output->bit_count && !bits->link.locked)
        output->bits_before_lock += bits->count;
    output->bit_count += bits->count;
}

bool chunk_output_reaches(const struct chunk_output *output, double sample)
{
    return output->run_count > 0 && output->runs[output->run_count - 1].first_sample >= sample;
}

void chunk_output_skip_to(struct chunk_output *output, size_t bit)
{
    for (; output->next_run < output->run_count; output->next_run++) {
        struct soft_bits *run = &output->runs[output->next_run];
        if (run->first_bit + run->count <= bit)
            continue;
        const size_t cut = bit - run->first_bit;
        if (cut > 0 && output->next_run + 1 < output->run_count)
            run->first_sample +=
                (run[1].first_sample - run->first_sample) * (double)cut / (double)run->count;
        run->first_bit += cut;
        run->soft += cut;
        run->count -= cut;
        return;
    }
}

const struct soft_bits *chunk_output_next(struct chunk_output *output, double before_sample)
{
    const struct soft_bits *run = &output->runs[output->next_run];
    if (output->next_run == output->run_count || run->first_sample >= before_sample)
        return NULL;
    output->next_run++;
    return run;
}

// Where the sample lies in the stored output, in bits. It is negative if the output lacks that
// sample or the two runs after it.
static double find_place(struct splice *splice, double sample)
{
    const struct chunk_output *output = splice->output;
    while (splice->run + 1 < output->run_count &&
           output->runs[splice->run + 1].first_sample <= sample)
        splice->run++;
    const struct soft_bits *run = &output->runs[splice->run];
    if (splice->run + 3 >= output->run_count || sample < run->first_sample)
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

bool splice_is_safe(struct splice *splice, const struct soft_bits *older, uint64_t unlocked_bits)
{
    const struct chunk_output *output = splice->output;
    const double place_bits = find_place(splice, older->first_sample);
    if (place_bits < 0 || output->has_overflowed)
        return false;
    const size_t bit = (size_t)llround(place_bits);
    splice->next_bit = bit + older->count;
    if (splice->next_bit > output->bit_count)
        return false;

    // In a fade, only the older receiver still has the symbol clock, so it must go on. After long
    // noise, neither has anything to lose.
    if (!older->link.locked)
        return unlocked_bits >= SPLICE_FORGOTTEN_BITS && bit >= SPLICE_WARM_UP_BITS &&
               (output->bits_before_lock == output->bit_count ||
                output->bits_before_lock >= bit + SLOWEST_LOCK_BITS);

    const struct soft_bits *newer = &output->runs[splice->run];
    if (!newer[0].link.locked || !newer[1].link.locked)
        return false;
    const int64_t offset_bits = (int64_t)bit - (int64_t)older->first_bit;
    const bool agrees = offset_bits == splice->offset_bits &&
                        fabs(place_bits - (double)bit) <= SAME_TIMING_BITS &&
                        !contradicts(older, output->soft + bit, newer->link.llr_scale);
    splice->offset_bits = offset_bits;
    splice->agreed_bits = agrees ? splice->agreed_bits + older->count : 0;
    return splice->agreed_bits >= SPLICE_WARM_UP_BITS;
}
