#include "dsp/diversity/slips.h"

#include "dsp/base/numbers.h"

// The first test adds up the disagreeing bits beyond those allowed. A slip between two good streams
// reaches this in 25 bits, and chance does in under 1 of 10^8 tries.
static const float MISMATCH_LIMIT = 12;
// The second adds up the correlation of two streams' transitions, less this share of the most that
// it could be. Chance reaches the limit once in 10^7 tries.
static const float ALIGNED_SHARE = 0.3f, ALIGNED_LIMIT = 20;
static const float DOUBT_KEPT_PER_BLOCK = 0.999f;
// The disagreement of a stream that is unrated, or was found to overrate itself, is followed over
// 16 updates. For any other stream that would hide a jump by whole frames of fill.
static const float UNCLAIMED_GAIN = 1.0f / 16, LEAST_UNCLAIMED = 1e-4f;
// A DQM is a mean, and a fade puts a payload's errors into a burst. One that claims this rate, and
// so many times the other's, has enough of them to explain a mismatch.
static const float BURST_ERROR_RATE = 2e-3f, BURST_RATIO = 4;
// A change by this in the share of bits that differ from the one before is 6 standard deviations.
static const float CLEAR_CHANGE = 0.2f;

enum {
    PROVING_UPDATES = 8, // of agreement, that show that a stream has kept its place through a fade
    LONGEST_SLIP_BITS = 32, // of a receiver in lock; a longer jump is a loss on the way
    STYLE_BITS = 256,
};

// From `lead` bits before one of the output's blocks, and the right way up.
static void read_means(struct compared_streams streams, int input, int64_t block, int lead,
                       size_t count, float *means)
{
    const struct bit_line *line = &streams.lines[input];
    bit_line_read(line, line->means, bit_at(antenna_position(streams.set, input, block)) - lead,
                  count, means);
    for (size_t at = 0; streams.set->each[input].track.is_inverted && at < count; at++)
        means[at] = -means[at];
}

// ---- A mismatch

static int fading_one(const struct stream_trust *each, int one, int other)
{
    const int worse = each[one].claimed_rate > each[other].claimed_rate ? one : other;
    const float least =
        larger(BURST_ERROR_RATE, BURST_RATIO * each[one + other - worse].claimed_rate);
    return each[worse].claimed_rate > least ? worse : NO_INPUT;
}

// The other streams' votes decide who has slipped. Without them it is one that has just come out of
// a fade, unless either is in one.
static int choose_suspect(const struct stream_trust *each, int input, int strongest, int fading)
{
    if (fabsf(each[input].votes) > MISMATCH_LIMIT / 4)
        return each[input].votes < 0 ? strongest : input;
    const int lead = each[strongest].unproven_updates - each[input].unproven_updates;
    return lead == 0 || fading != NO_INPUT ? NO_INPUT : lead > 0 ? strongest : input;
}

static bool has_faded_lately(struct compared_streams streams, int input)
{
    return !streams.lines[input].is_unrated &&
           streams.tests->each[input].doubt > MISMATCH_LIMIT / 2;
}

static int settle_mismatch(struct compared_streams streams, int input)
{
    struct antenna_set *set = streams.set;
    const int fading = fading_one(streams.tests->each, input, set->strongest);
    const int suspect = choose_suspect(streams.tests->each, input, set->strongest, fading);
    const bool may_be_burst = fading != NO_INPUT || has_faded_lately(streams, input) ||
                              has_faded_lately(streams, set->strongest);
    if (may_be_burst || suspect == NO_INPUT) {
        streams.tests->dispute =
            (struct dispute){fading, suspect, may_be_burst, .next_block = set->analysed_blocks};
        set->has_dispute = true;
        set->disputed = input;
        return NO_INPUT;
    }
    for (int index = 0; suspect != input && index < set->count; index++)
        set->each[index].mismatch = 0;
    antenna_set_apart(set, suspect);
    return suspect;
}

// How far the rest side with the strongest where it and this stream disagree.
static float count_votes(const struct antenna_set *set, float means[][BLOCK_BITS], int input)
{
    float votes = 0;
    for (int at = 0; at < BLOCK_BITS; at++) {
        const float own = means[input][at], strongest = means[set->strongest][at];
        float rest = -own - strongest;
        for (int index = 0; index < set->count; index++)
            rest += antenna_is_used(set, index) ? means[index][at] : 0;
        votes += larger(-own * strongest, 0) * copysignf(smaller(fabsf(rest), 1), rest * strongest);
    }
    return votes;
}

static void take_claims(struct stream_trust *trust, const float means[BLOCK_BITS], bool is_unrated)
{
    float errors = 0;
    for (int at = 0; at < BLOCK_BITS; at++) {
        trust->sums.quality += squared(means[at]);
        errors += (1 - fabsf(means[at])) / 2;
    }
    trust->claimed_rate = is_unrated ? 0 : errors / BLOCK_BITS;
    trust->sums.errors += errors;
    trust->sums.bits += BLOCK_BITS;
    // The last term keeps it from becoming subnormal.
    trust->doubt = DOUBT_KEPT_PER_BLOCK * trust->doubt + errors + 1e-9f;
}

static void compare_with_strongest(struct compared_streams streams, float means[][BLOCK_BITS],
                                   int input)
{
    struct antenna_set *set = streams.set;
    struct stream_trust *own = &streams.tests->each[input];
    const struct stream_trust *strongest = &streams.tests->each[set->strongest];
    const struct agreement sums =
        agreement_of(means[input], means[set->strongest], BLOCK_BITS, 1,
                     larger(own->unclaimed_rate, strongest->unclaimed_rate));
    own->sums.weight += sums.weight;
    own->sums.unclaimed += sums.disagreeing - agreement_claimed(sums);
    const bool is_aligned = set->analysed_blocks < own->aligned_block &&
                            set->analysed_blocks < strongest->aligned_block;
    float *mismatch = &set->each[input].mismatch;
    own->votes = *mismatch > 0 ? own->votes : 0;
    *mismatch = is_aligned ? 0 : larger(*mismatch + sums.disagreeing - sums.allowed, 0);
    own->votes += *mismatch > 0 ? count_votes(set, means, input) : 0;
}

int slips_take_block(struct compared_streams streams)
{
    const struct antenna_set *set = streams.set;
    float means[MAX_INPUTS][BLOCK_BITS];
    for (int index = 0; index < set->count; index++) {
        read_means(streams, index, set->analysed_blocks, 0, BLOCK_BITS, means[index]);
        take_claims(&streams.tests->each[index], means[index], streams.lines[index].is_unrated);
    }
    int worst = NO_INPUT;
    for (int index = 0; index < set->count; index++) {
        if (index == set->strongest || !antenna_is_used(set, index))
            continue;
        compare_with_strongest(streams, means, index);
        if (set->each[index].mismatch >
            (worst == NO_INPUT ? MISMATCH_LIMIT : set->each[worst].mismatch))
            worst = index;
    }
    return worst == NO_INPUT ? NO_INPUT : settle_mismatch(streams, worst);
}

static bool is_good(const struct stream_trust *trust)
{
    return trust->sums.quality > LOCKED_QUALITY * trust->sums.bits;
}

void slips_update(struct compared_streams streams)
{
    int good = 0;
    for (int index = 0; index < streams.set->count; index++)
        good += antenna_is_used(streams.set, index) && is_good(&streams.tests->each[index]);
    for (int index = 0; index < streams.set->count; index++) {
        struct stream_trust *trust = &streams.tests->each[index];
        int *updates = &trust->unproven_updates;
        *updates = !is_good(trust) ? PROVING_UPDATES : *updates - (*updates > 0 && good > 1);
        float *rate = &trust->unclaimed_rate;
        if (*rate > 0 || streams.lines[index].is_unrated)
            *rate += UNCLAIMED_GAIN * (trust->sums.unclaimed - *rate * trust->sums.weight) /
                     trust->sums.bits;
        *rate = *rate > LEAST_UNCLAIMED ? *rate : 0;
        trust->sums = (struct stream_sums){0};
    }
}

// ---- A dispute

// It takes transitions, since runs of equal bits agree at any delay.
static float evidence_of_alignment(struct compared_streams streams, int64_t block)
{
    float own[BLOCK_BITS + 1], other[BLOCK_BITS + 1];
    read_means(streams, streams.set->strongest, block, 1, COUNT_OF(own), own);
    read_means(streams, streams.set->disputed, block, 1, COUNT_OF(other), other);
    float products = 0, own_squares = 0, other_squares = 0;
    for (int at = 0; at < BLOCK_BITS; at++) {
        const float own_step = (own[at + 1] - own[at]) / 2;
        const float other_step = (other[at + 1] - other[at]) / 2;
        products += own_step * other_step;
        own_squares += squared(own_step);
        other_squares += squared(other_step);
    }
    return products - ALIGNED_SHARE * sqrtf(own_squares * other_squares);
}

bool slips_end_dispute(struct compared_streams streams)
{
    const struct antenna_set *set = streams.set;
    struct dispute *dispute = &streams.tests->dispute;
    while (dispute->may_be_burst && dispute->aligned < ALIGNED_LIMIT &&
           dispute->next_block < set->horizon)
        dispute->aligned =
            larger(dispute->aligned + evidence_of_alignment(streams, dispute->next_block++), 0);
    if (dispute->aligned < ALIGNED_LIMIT)
        return false;
    streams.tests->each[set->strongest].aligned_block = dispute->next_block;
    streams.tests->each[set->disputed].aligned_block = dispute->next_block;
    return true;
}

// The share of a stream's bits that differ from the one before.
static float changes_in(struct compared_streams streams, int input, int64_t block, size_t count)
{
    float means[BIT_PROBE_BITS], changes = 0;
    read_means(streams, input, block, 0, count, means);
    for (size_t at = 1; at < count; at++)
        changes += (float)(means[at] * means[at - 1] < 0);
    return changes / (float)count;
}

// How unlike its earlier bits a stream's next ones are, as when it turns to zeros or to noise.
static float change_of_style(struct compared_streams streams, int input)
{
    const int64_t now = streams.set->analysed_blocks - 2;
    return fabsf(changes_in(streams, input, now, STYLE_BITS) -
                 changes_in(streams, input, now - BIT_PROBE_BITS / BLOCK_BITS, BIT_PROBE_BITS));
}

// A packet that is lost on the way puts its stream ahead. A receiver's own slip may go either way.
bool slips_blame_strongest(struct compared_streams streams, double jump_samples, bool is_suspected)
{
    const int strongest = streams.set->strongest, other = streams.set->disputed;
    const struct stream_trust *each = streams.tests->each;
    const struct dispute *dispute = &streams.tests->dispute;
    if (dispute->suspect != NO_INPUT)
        return dispute->suspect == strongest;
    if (fabs(jump_samples) > LONGEST_SLIP_BITS * SAMPLES_PER_BIT)
        return each[strongest].is_guessed != each[other].is_guessed ? each[strongest].is_guessed
                                                                    : jump_samples > 0;
    if (dispute->fading != NO_INPUT)
        return dispute->fading == strongest;
    const float change = change_of_style(streams, strongest) - change_of_style(streams, other);
    if (jump_samples == 0 && fabsf(change) > CLEAR_CHANGE)
        return change > 0;
    if (jump_samples == 0 && is_suspected)
        return true;
    return each[strongest].doubt > each[other].doubt + 1;
}
