#include "dsp/pcm/biphase.h"

#include "dsp/numbers.h"

enum {
    // As many as a path holds, less one run. Random data shows the pairing within half of these.
    LOOK_AHEAD_BITS = 64 - WORD_BITS / 2,
    // In pairs of equal halves: more than a burst of errors makes.
    COST_OF_CHANGING = 10,
};

static float margin_of(const struct biphase *biphase, uint64_t half)
{
    return biphase->margins[half % BIPHASE_HELD_HALVES];
}

static void judge_next_bit(struct biphase *biphase)
{
    const uint64_t costs[2] = {biphase->costs[0], biphase->costs[1]};
    const uint64_t paths[2] = {biphase->paths[0], biphase->paths[1]};
    for (unsigned pairing = 0; pairing < 2; pairing++) {
        const uint64_t first = 2 * biphase->judged_bits + pairing;
        const bool are_equal =
            (margin_of(biphase, first) > 0) == (margin_of(biphase, first + 1) > 0);
        const bool changes = costs[!pairing] + COST_OF_CHANGING < costs[pairing];
        biphase->costs[pairing] =
            (changes ? costs[!pairing] + COST_OF_CHANGING : costs[pairing]) + are_equal;
        biphase->paths[pairing] = paths[pairing ^ changes] << 1 | pairing;
    }
    biphase->judged_bits++;
}

static uint64_t first_half_of(const struct biphase *biphase, uint64_t bit)
{
    const bool best = biphase->costs[1] < biphase->costs[0];
    if (bit >= biphase->judged_bits)
        return 2 * bit + best;
    return 2 * bit + (biphase->paths[best] >> (biphase->judged_bits - 1 - bit) & 1);
}

static const struct decisions *run_holding(struct biphase *biphase, uint64_t half)
{
    for (;; biphase->oldest_run++) {
        const struct decisions *run = &biphase->runs[biphase->oldest_run % BIPHASE_HELD_HALVES];
        if (half < run->first_bit + run->count)
            return run;
    }
}

// The detector's likeliest mistake is to swap the two halves, so their margins mostly tell of one
// rival and must not be added. Each value of the bit costs the larger margin that it overturns.
static float combine(float first, float second)
{
    return larger(larger(first, -second), 0) - larger(larger(-first, second), 0);
}

static void deliver_until(struct biphase *biphase, uint64_t end_bit)
{
    while (biphase->delivered_bits < end_bit) {
        const uint64_t first_bit = biphase->delivered_bits;
        const struct decisions *halves = run_holding(biphase, 2 * first_bit);
        const uint64_t halves_before = first_half_of(biphase, first_bit) - halves->first_bit;
        float margins[WORD_BITS];
        struct decisions bits = {
            .first_bit = first_bit,
            .first_sample = halves->first_sample + (double)halves_before * halves->samples_per_bit,
            .samples_per_bit = 2 * halves->samples_per_bit,
            .count = fewer(end_bit, (halves->first_bit + halves->count + 1) / 2) - first_bit,
            .margins = margins,
            .link = halves->link,
        };
        bits.link.signal_energy *= 2;
        bits.link.bit_rate_hz /= 2;
        for (size_t index = 0; index < bits.count; index++) {
            const uint64_t first = first_half_of(biphase, first_bit + index);
            margins[index] = combine(margin_of(biphase, first), margin_of(biphase, first + 1));
        }
        biphase->delivered_bits += bits.count;
        biphase->sink.take(biphase->sink.context, &bits);
    }
}

void biphase_take(struct biphase *biphase, const struct decisions *halves)
{
    biphase->runs[biphase->run_count++ % BIPHASE_HELD_HALVES] = *halves;
    for (size_t index = 0; index < halves->count; index++)
        biphase->margins[biphase->halves++ % BIPHASE_HELD_HALVES] = halves->margins[index];
    while (2 * biphase->judged_bits + 2 < biphase->halves)
        judge_next_bit(biphase);
    if (biphase->judged_bits > LOOK_AHEAD_BITS)
        deliver_until(biphase, biphase->judged_bits - LOOK_AHEAD_BITS);
}

void biphase_flush(struct biphase *biphase)
{
    const bool has_one_more = first_half_of(biphase, biphase->judged_bits) + 1 < biphase->halves;
    deliver_until(biphase, biphase->judged_bits + has_one_more);
}
