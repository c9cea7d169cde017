#include "dsp/pcm/biphase.h"

#include "dsp/base/numbers.h"

enum {
    // Without lock, no bit is held longer. Random data shows the pairing within half of these.
    UNLOCKED_LOOK_AHEAD_BITS = 48,
    SPARE_RUNS = 4, // for the halves that are not yet judged, and the next run
};

// Costs are log odds. Two equal halves cost as much as the less sure one, so those that errors make
// cost little; but a glitch can make any half look sure.
static const float SUREST_HALF = 8;
static const float HALF_WITHOUT_LOCK = 1;
static const float COST_OF_CHANGING = 40;
// In constant data both pairings fit, and errors would add up by chance until they changed it. So
// a proven pairing gains a little with each bit, and its costs count less. An unproven lead shrinks
// faster than it grows.
static const float GAIN_OF_THE_PROVEN = 0.05f, WEIGHT_AGAINST_THE_PROVEN = 0.5f;
static const float WEIGHT_AGAINST_THE_UNPROVEN = 3;

static float sureness_of(const struct link_estimate *link, float margin)
{
    if (link->locked)
        return smaller(link->llr_scale * fabsf(margin), SUREST_HALF);
    return link->signal_present ? HALF_WITHOUT_LOCK : 0;
}

static float margin_of(const struct biphase *biphase, uint64_t half)
{
    return biphase->soft[half % BIPHASE_HELD_HALVES];
}

static bool best_pairing(const struct biphase *biphase)
{
    return biphase->pairing != (biphase->lead < 0);
}

// Settles the bits before `end_bit` on the path that leads.
static void merge_until(struct biphase *biphase, uint64_t end_bit)
{
    for (; biphase->merged_bits < end_bit; biphase->merged_bits++)
        biphase->pairings[biphase->merged_bits % COUNT_OF(biphase->pairings)] =
            best_pairing(biphase);
}

static void prove_the_leader(struct biphase *biphase)
{
    merge_until(biphase, biphase->judged_bits);
    biphase->pairing = best_pairing(biphase);
    biphase->lead = COST_OF_CHANGING;
    biphase->is_proven = true;
}

// `sureness` is of the three halves that the bit's two pairings take in.
static void judge_next_bit(struct biphase *biphase, const float sureness[3])
{
    float costs[2];
    for (unsigned pairing = 0; pairing < 2; pairing++) {
        const uint64_t first = 2 * biphase->judged_bits + pairing;
        const bool differ = (margin_of(biphase, first) > 0) != (margin_of(biphase, first + 1) > 0);
        costs[pairing] = differ ? 0 : smaller(sureness[pairing], sureness[pairing + 1]);
    }
    const float own = costs[biphase->pairing], other = costs[!biphase->pairing];
    const float lead = biphase->lead;
    if (biphase->is_proven)
        biphase->lead += other - WEIGHT_AGAINST_THE_PROVEN * own + GAIN_OF_THE_PROVEN;
    else if (lead * (other - own) >= 0)
        biphase->lead += other - own;
    else
        biphase->lead = copysignf(
            larger(fabsf(lead) - WEIGHT_AGAINST_THE_UNPROVEN * fabsf(other - own), 0), lead);
    biphase->judged_bits++;
    if (fabsf(biphase->lead) > COST_OF_CHANGING)
        prove_the_leader(biphase);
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

// The detector's likeliest mistake is to swap the two halves, so their margins mostly tell of one
// rival and must not be added. Each value of the bit costs the larger margin that it overturns.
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
            soft[index] = combine(margin_of(biphase, first), margin_of(biphase, first + 1));
        }
        biphase->delivered_bits += bits.count;
        biphase->sink.take(biphase->sink.context, &bits);
    }
}

void biphase_take(struct biphase *biphase, const struct soft_bits *halves)
{
    biphase->runs[biphase->run_count++ % BIPHASE_HELD_RUNS] = *halves;
    float *last = biphase->last_sureness;
    for (size_t index = 0; index < halves->count; index++) {
        const float sureness[] = {last[0], last[1],
                                  sureness_of(&halves->link, halves->soft[index])};
        memcpy(last, sureness + 1, sizeof biphase->last_sureness);
        biphase->soft[biphase->halves++ % BIPHASE_HELD_HALVES] = halves->soft[index];
        if (2 * biphase->judged_bits + 2 < biphase->halves)
            judge_next_bit(biphase, sureness);
    }

    if (!halves->link.locked && !halves->link.signal_present) { // what comes next may be another
        prove_the_leader(biphase);
        biphase->is_proven = false;
        biphase->lead = 0;
    } else if (!halves->link.locked && biphase->judged_bits > UNLOCKED_LOOK_AHEAD_BITS) {
        merge_until(biphase, biphase->judged_bits - UNLOCKED_LOOK_AHEAD_BITS);
    }
    if (biphase->run_count - biphase->oldest_run > BIPHASE_HELD_RUNS - SPARE_RUNS)
        prove_the_leader(biphase);
    deliver_merged(biphase);
}

void biphase_flush(struct biphase *biphase)
{
    const bool has_one_more =
        2 * biphase->judged_bits + best_pairing(biphase) + 1 < biphase->halves;
    merge_until(biphase, biphase->judged_bits + has_one_more);
    deliver_merged(biphase);
}
