#include "dsp/pcm/biphase.h"

#include "dsp/numbers.h"

enum {
    // As many as a path holds, less one run. Random data shows the pairing within half of these.
    LOOK_AHEAD_BITS = 64 - WORD_BITS / 2,
};

// Costs are log odds. Two equal halves cost as much as the less sure one, so those that errors make
// cost little; but a glitch can make any half look sure.
static const float SUREST_HALF = 8;
static const float HALF_WITHOUT_LOCK = 1;
static const float COST_OF_CHANGING = 40;
// For each bit, against the pairing that is behind. In constant data both fit, and errors would
// otherwise add up by chance until they changed it.
static const float COST_OF_TRAILING = 0.05f;

static float sureness_of(const struct link_estimate *link, float margin)
{
    if (link->locked)
        return smaller(link->log_odds_per_margin * fabsf(margin), SUREST_HALF);
    return link->hears_signal ? HALF_WITHOUT_LOCK : 0;
}

static float margin_of(const struct biphase *biphase, uint64_t half)
{
    return biphase->margins[half % BIPHASE_HELD_HALVES];
}

static bool best_pairing(const struct biphase *biphase)
{
    return biphase->costs[1] < biphase->costs[0];
}

static float cost_of_pair(const struct biphase *biphase, uint64_t first)
{
    if ((margin_of(biphase, first) > 0) != (margin_of(biphase, first + 1) > 0))
        return 0;
    return smaller(biphase->sureness[first % BIPHASE_HELD_HALVES],
                   biphase->sureness[(first + 1) % BIPHASE_HELD_HALVES]);
}

// Only the path that is behind can gain by starting afresh from the other.
static void judge_next_bit(struct biphase *biphase)
{
    const bool best = best_pairing(biphase);
    const float lead = biphase->costs[!best] - biphase->costs[best] + COST_OF_TRAILING;
    if (lead > COST_OF_CHANGING)
        biphase->paths[!best] = biphase->paths[best];
    biphase->costs[best] = 0;
    biphase->costs[!best] = smaller(lead, COST_OF_CHANGING);
    for (unsigned pairing = 0; pairing < 2; pairing++) {
        biphase->costs[pairing] += cost_of_pair(biphase, 2 * biphase->judged_bits + pairing);
        biphase->paths[pairing] = biphase->paths[pairing] << 1 | pairing;
    }
    biphase->judged_bits++;
}

static uint64_t first_half_of(const struct biphase *biphase, uint64_t bit)
{
    const bool best = best_pairing(biphase);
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
    for (size_t index = 0; index < halves->count; index++) {
        const size_t slot = biphase->halves++ % BIPHASE_HELD_HALVES;
        biphase->margins[slot] = halves->margins[index];
        biphase->sureness[slot] = sureness_of(&halves->link, halves->margins[index]);
    }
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
