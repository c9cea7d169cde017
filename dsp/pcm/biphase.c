// The Viterbi search for the pairing of half bits. biphase.h describes it.
#include "dsp/pcm/biphase.h"

#include "dsp/base/numbers.h"

enum {
    // Without lock, no bit is held longer. Random data shows the pairing within half of these.
    UNLOCKED_LOOK_AHEAD_BITS = 48,
    SPARE_RUNS = 4, // for the halves that are not yet scored, and the next run
};

// Path metrics are LLRs. The constants are tuned, not derived; tests/dsp/pcm/test_biphase.c has the
// cases that they must meet.
//
// A violation costs the reliability, or |LLR|, of its weaker half, so one that an error causes
// costs little. Reliability is limited, because a glitch can make any half look certain.
static const float LARGEST_RELIABILITY = 8;
static const float RELIABILITY_WITHOUT_LOCK = 1;
// Five clear violations. Less would change the pairing on noise, and more would delay the bits.
static const float COST_OF_CHANGING = 40;
// In constant data both pairings fit, and the costs of errors would add up by chance until they
// changed it. So a confirmed pairing gains a little with each bit, and its own costs count less.
// Before either is confirmed, the difference between the paths shrinks faster than it grows.
static const float CONFIRMED_GAIN_PER_BIT = 0.05f, CONFIRMED_COST_WEIGHT = 0.5f;
static const float UNCONFIRMED_COST_WEIGHT = 3;

static float reliability_of(const struct link_estimate *link, float soft)
{
    if (link->locked)
        return smaller(link->llr_scale * fabsf(soft), LARGEST_RELIABILITY);
    return link->signal_present ? RELIABILITY_WITHOUT_LOCK : 0;
}

static float soft_of(const struct biphase *biphase, uint64_t half)
{
    return biphase->soft[half % BIPHASE_HELD_HALVES];
}

static bool best_pairing(const struct biphase *biphase)
{
    return biphase->pairing != (biphase->metric_difference < 0);
}

// Settles the bits before `end_bit` on the path that leads.
static void merge_until(struct biphase *biphase, uint64_t end_bit)
{
    for (; biphase->merged_bits < end_bit; biphase->merged_bits++)
        biphase->pairings[biphase->merged_bits % COUNT_OF(biphase->pairings)] =
            best_pairing(biphase);
}

static void confirm_best_pairing(struct biphase *biphase)
{
    merge_until(biphase, biphase->scored_bits);
    biphase->pairing = best_pairing(biphase);
    biphase->metric_difference = COST_OF_CHANGING;
    biphase->is_confirmed = true;
}

// One step of the search. `reliability` is of the three halves that the bit's two pairings cover.
static void score_next_bit(struct biphase *biphase, const float reliability[3])
{
    float costs[2];
    for (unsigned pairing = 0; pairing < 2; pairing++) {
        const uint64_t first = 2 * biphase->scored_bits + pairing;
        const bool differ = (soft_of(biphase, first) > 0) != (soft_of(biphase, first + 1) > 0);
        costs[pairing] = differ ? 0 : smaller(reliability[pairing], reliability[pairing + 1]);
    }
    const float own = costs[biphase->pairing], other = costs[!biphase->pairing];
    const float before = biphase->metric_difference;
    if (biphase->is_confirmed)
        biphase->metric_difference += other - CONFIRMED_COST_WEIGHT * own + CONFIRMED_GAIN_PER_BIT;
    else if (before * (other - own) >= 0)
        biphase->metric_difference += other - own;
    else
        biphase->metric_difference = copysignf(
            larger(fabsf(before) - UNCONFIRMED_COST_WEIGHT * fabsf(other - own), 0), before);
    biphase->scored_bits++;
    if (fabsf(biphase->metric_difference) > COST_OF_CHANGING)
        confirm_best_pairing(biphase);
}

static uint64_t first_half_of(const struct biphase *biphase, uint64_t bit)
{
    return 2 * bit + biphase->pairings[bit % COUNT_OF(biphase->pairings)];
}

static const struct soft_bits *run_holding(struct biphase *biphase, uint64_t half)
{
    for (;; biphase->oldest_run++) {
        const struct soft_bits *run = &biphase->runs[biphase->oldest_run % BIPHASE_HELD_RUNS];
        if (half < run->first_bit + run->count)
            return run;
    }
}

// The detector's likeliest mistake is to swap the two halves, so both soft values mostly measure
// that one error event and must not be added. Each value of the bit costs the larger magnitude that
// it contradicts, and the result is the cost of a 0 less that of a 1.
static float combine(float first, float second)
{
    return larger(larger(first, -second), 0) - larger(larger(-first, second), 0);
}

static void deliver_merged(struct biphase *biphase)
{
    const uint64_t end_bit = biphase->merged_bits;
    while (biphase->delivered_bits < end_bit) {
        const uint64_t first_bit = biphase->delivered_bits;
        const struct soft_bits *halves = run_holding(biphase, 2 * first_bit);
        const uint64_t halves_before = first_half_of(biphase, first_bit) - halves->first_bit;
        float soft[WORD_BITS];
        struct soft_bits bits = {
            .first_bit = first_bit,
            .first_sample = halves->first_sample + (double)halves_before * halves->samples_per_bit,
            .samples_per_bit = 2 * halves->samples_per_bit,
            .count = fewer(end_bit, (halves->first_bit + halves->count + 1) / 2) - first_bit,
            .soft = soft,
            .link = halves->link,
        };
        bits.link.signal_energy *= 2;
        bits.link.bit_rate_hz /= 2;
        for (size_t index = 0; index < bits.count; index++) {
            const uint64_t first = first_half_of(biphase, first_bit + index);
            soft[index] = combine(soft_of(biphase, first), soft_of(biphase, first + 1));
        }
        biphase->delivered_bits += bits.count;
        bit_sink_take(&biphase->sink, &bits);
    }
}

void biphase_take(void *context, const struct soft_bits *halves)
{
    struct biphase *biphase = context;
    biphase->runs[biphase->run_count++ % BIPHASE_HELD_RUNS] = *halves;
    float *last = biphase->last_reliability;
    for (size_t index = 0; index < halves->count; index++) {
        const float reliability[] = {last[0], last[1],
                                     reliability_of(&halves->link, halves->soft[index])};
        memcpy(last, reliability + 1, sizeof biphase->last_reliability);
        biphase->soft[biphase->halves++ % BIPHASE_HELD_HALVES] = halves->soft[index];
        if (2 * biphase->scored_bits + 2 < biphase->halves)
            score_next_bit(biphase, reliability);
    }

    if (!halves->link.locked && !halves->link.signal_present) { // the next signal may differ
        confirm_best_pairing(biphase);
        biphase->is_confirmed = false;
        biphase->metric_difference = 0;
    } else if (!halves->link.locked && biphase->scored_bits > UNLOCKED_LOOK_AHEAD_BITS) {
        merge_until(biphase, biphase->scored_bits - UNLOCKED_LOOK_AHEAD_BITS);
    }
    if (biphase->run_count - biphase->oldest_run > BIPHASE_HELD_RUNS - SPARE_RUNS)
        confirm_best_pairing(biphase);
    deliver_merged(biphase);
}

void biphase_flush(struct biphase *biphase)
{
    const bool has_one_more =
        2 * biphase->scored_bits + best_pairing(biphase) + 1 < biphase->halves;
    merge_until(biphase, biphase->scored_bits + has_one_more);
    deliver_merged(biphase);
}
