#include "dsp/pcmfm/lock_check.h"

#include "dsp/base/memory.h"
#include "dsp/pcmfm/runs_core.h"
#include "dsp/pcmfm/timed_segments.h"

// The bit rate is judged by a sequential probability ratio test, on whether an edge is followed at
// once by another. The scores are its log odds for data that does so one time in four, against a
// slower signal, in which only an error does. Bits count if they are wrong less than 1 time in 150.
static const float SURE_LLR = 5;
// Nor may they be noise beside a strong burst: in Eb/N0, a quarter of the signal's own log odds.
static const float LLR_OF_NOISE = 1;
static const float SCORE_OF_A_LONE_BIT = 5, SCORE_OF_A_LONGER_RUN = -0.3f;
// Two lone bits confirm the rate, and twenty runs without one refute it.
static const float CONFIRMED = 9, REFUTED = -6;
// One sync pattern overturns the lowest score, and it takes 2,000 runs to use up the highest.
static const float LOWEST_SCORE = -30, HIGHEST_SCORE = 600;
// Of the margins. That allows for errors, and for the noise in a segment in which a burst begins.
static const float MOST_ENERGY_AGAINST_A_RUN = 0.1f;

enum {
    LONGEST_WAIT_SEGMENTS = 32, // for the verdict on the rate, which a weak signal is slow to give
    CONFIRMED_CHECKS_EVERY_SEGMENTS = 256,
};

struct held_segment {
    struct soft_bits decisions;
    float soft[SEGMENT_BITS];
    int sign_of_run; // 0 once it is settled
};

// All zeros is a new signal.
struct findings {
    float score;
    bool is_slower;
    uint64_t locked_segments;
    uint32_t earlier_bits; // those of the segment that ends at `next_bit`
    uint64_t next_bit;
    bool has_given_up; // on a run
};

struct lock_check {
    struct bit_sink next;
    struct findings found;
    size_t held_count;
    struct held_segment held[LOCK_CHECK_HELD_SEGMENTS];
};

struct lock_check *lock_check_create(struct bit_sink next, struct error *error)
{
    struct lock_check *check = allocate_aligned(sizeof *check, error);
    if (check)
        check->next = next;
    return check;
}

// The bits whose margins, times `sign`, exceed `least`; the earliest on top.
static uint32_t bits_above(const struct soft_bits *decisions, float sign, float least)
{
    uint32_t bits = 0;
    for (size_t at = 0; at < decisions->count; at++)
        bits = bits << 1 | (sign * decisions->soft[at] > least);
    return bits;
}

// 1 for a run of ones, -1 for one of zeros, or else 0.
static int sign_of_run(const struct soft_bits *decisions)
{
    float signed_sum = 0, sum = 0;
    for (size_t at = 0; at < decisions->count; at++) {
        signed_sum += decisions->soft[at] * fabsf(decisions->soft[at]);
        sum += squared(decisions->soft[at]);
    }
    const float least = (1 - 2 * MOST_ENERGY_AGAINST_A_RUN) * sum;
    return (signed_sum > least) - (signed_sum < -least);
}

static void judge_rate(struct findings *found, const struct soft_bits *decisions)
{
    const struct link_estimate *link = &decisions->link;
    const float least_margin =
        larger(SURE_LLR, LLR_OF_NOISE * (float)(link->signal_energy / link->noise_density)) /
        link->llr_scale;
    const uint32_t ones = bits_above(decisions, 1, least_margin);
    const uint32_t zeros = bits_above(decisions, -1, least_margin);
    const uint32_t first_ones = ones & zeros >> 1, first_zeros = zeros & ones >> 1;
    const int lone = count_ones((first_ones & zeros << 1) | (first_zeros & ones << 1));
    const int longer = count_ones((first_ones & ones << 1) | (first_zeros & zeros << 1));

    const uint32_t bits = bits_above(decisions, 1, 0);
    const bool is_whole = decisions->count == SEGMENT_BITS;
    // Fill such as 0011 0011 has no lone bits either.
    const bool may_be_fill =
        !is_whole || found->next_bit != decisions->first_bit || found->next_bit == 0 ||
        repeats_a_word((uint64_t)found->earlier_bits << SEGMENT_BITS | bits, 2 * SEGMENT_BITS);
    found->earlier_bits = bits;
    found->next_bit = is_whole ? decisions->first_bit + SEGMENT_BITS : 0;
    found->score = clamp(found->score + SCORE_OF_A_LONE_BIT * (float)lone +
                             (may_be_fill ? 0 : SCORE_OF_A_LONGER_RUN * (float)longer),
                         LOWEST_SCORE, HIGHEST_SCORE);
    found->is_slower = found->score < (found->is_slower ? 0 : REFUTED);
}

// Gives a held run the bits and the lock that the signal's first locked segment implies, if it is
// one of that signal's tones.
static void settle_run(struct held_segment *segment, const struct link_estimate *link,
                       bool may_lock)
{
    struct link_estimate *own = &segment->decisions.link;
    const double sign = segment->sign_of_run;
    const double from_carrier_bit_rates =
        (own->frequency_offset_hz - link->frequency_offset_hz) / link->bit_rate_hz +
        sign * own->mod_index / 2;
    if (!has_tone_near((struct signal_params){0, (float)link->mod_index},
                       (float)from_carrier_bit_rates))
        return;
    for (size_t at = 0; sign * from_carrier_bit_rates < 0 && at < segment->decisions.count; at++)
        segment->soft[at] = -segment->soft[at];
    const double step = own->channel_power / link->channel_power;
    if (!may_lock || fmax(step, 1 / step) > (double)STRETCH_LEVEL_STEP)
        return;
    const double channel_power = own->channel_power;
    *own = *link;
    own->channel_power = channel_power;
}

static void pass_on(const struct lock_check *check, const struct soft_bits *decisions)
{
    if (!check->found.is_slower) {
        check->next.take(check->next.context, decisions);
        return;
    }
    struct soft_bits unlocked = *decisions;
    unlocked.link.locked = false;
    unlocked.link.llr_scale = 0;
    check->next.take(check->next.context, &unlocked);
}

void lock_check_flush(struct lock_check *check)
{
    for (size_t index = 0; index < check->held_count; index++)
        pass_on(check, &check->held[index].decisions);
    check->held_count = 0;
}

void lock_check_reset(struct lock_check *check)
{
    check->held_count = 0;
    check->found = (struct findings){0};
}

static void hold(struct lock_check *check, const struct soft_bits *decisions)
{
    struct held_segment *segment = &check->held[check->held_count++];
    segment->decisions = *decisions;
    segment->decisions.soft =
        memcpy(segment->soft, decisions->soft, decisions->count * sizeof *segment->soft);
    segment->sign_of_run = decisions->link.locked ? 0 : sign_of_run(decisions);
}

// Says whether the segment has to wait.
static bool take_locked(struct lock_check *check, const struct soft_bits *decisions)
{
    struct findings *found = &check->found;
    found->has_given_up = false;
    // Lock would have come within the look-ahead, had the data fitted. A run before more data than
    // that may have been counted by a wrong clock.
    int unlocked_data_segments = 0;
    for (size_t index = check->held_count; index-- > 0;) {
        struct held_segment *segment = &check->held[index];
        if (segment->sign_of_run != 0)
            settle_run(segment, &decisions->link, unlocked_data_segments <= LOOK_AHEAD_SEGMENTS);
        else if (!segment->decisions.link.locked)
            unlocked_data_segments +=
                !repeats_a_word(bits_above(&segment->decisions, 1, 0), SEGMENT_BITS);
        segment->sign_of_run = 0;
    }
    // Two in a row, since a repeating word shows only against the segment before.
    if (found->score < HIGHEST_SCORE ||
        found->locked_segments % CONFIRMED_CHECKS_EVERY_SEGMENTS < 2)
        judge_rate(found, decisions);
    found->locked_segments += 1;
    const bool has_verdict = found->score >= CONFIRMED || found->score <= LOWEST_SCORE;
    return !has_verdict && found->locked_segments < LONGEST_WAIT_SEGMENTS;
}

static void take(void *context, const struct soft_bits *decisions)
{
    struct lock_check *check = context;
    bool waits = false;
    if (decisions->link.locked)
        waits = take_locked(check, decisions);
    else if (decisions->link.signal_present && !check->found.has_given_up)
        waits = (check->held_count > 0 && check->held[0].sign_of_run != 0) ||
                sign_of_run(decisions) != 0;

    if (check->held_count == LOCK_CHECK_HELD_SEGMENTS) {
        check->found.has_given_up = !decisions->link.locked;
        waits = false;
    }
    if (waits) {
        hold(check, decisions);
        return;
    }
    if (check->held_count > 0)
        lock_check_flush(check);
    pass_on(check, decisions);
    if (!decisions->link.signal_present)
        lock_check_reset(check);
}

struct bit_sink lock_check_sink(struct lock_check *check)
{
    return (struct bit_sink){take, check, check->next.eye};
}
