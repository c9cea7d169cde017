// Holds bits back while it tests the bit rate, and until the first data gives a run's polarity.
#include "dsp/pcmfm/lock_check.h"

#include "dsp/base/memory.h"
#include "dsp/pcmfm/runs_core.h"
#include "dsp/pcmfm/segments_core.h"

// The bit rate is judged by Wald's sequential probability ratio test, on whether each edge is
// followed at once by another. True data is taken to do that one time in four. In a slower signal,
// only an error makes a lone bit. Only sure bits count: with this LLR, 1 in 150 is wrong.
static const float SURE_LLR = 5;
// Nor must they be the noise beside a strong burst. So their LLR must also exceed this times Eb/N0,
// which is a quarter of what the signal's own bits have.
static const float LLR_OF_NOISE = 1;
// Log-likelihood ratios, rounded. The second is ln(3 / 4), and the first allows for those errors.
static const float SCORE_OF_A_LONE_BIT = 5, SCORE_OF_A_LONGER_RUN = -0.3f;
// Two lone bits confirm the rate, and twenty longer runs without one refute it.
static const float CONFIRMED = 9, REFUTED = -6;
// The score is clamped, so that the test can follow a change. One sync pattern overturns the lowest
// score, and it takes 2,000 longer runs to use up the highest.
static const float LOWEST_SCORE = -30, HIGHEST_SCORE = 600;
// As a share of the soft bits' energy. It allows for errors, and for the noise in a segment in
// which a burst begins.
static const float MOST_ENERGY_AGAINST_A_RUN = 0.1f;

enum {
    LONGEST_WAIT_SEGMENTS = 32, // for the test of the rate, which is slow on a weak signal
    CONFIRMED_CHECKS_EVERY_SEGMENTS = 256, // at the highest score, to save time
};

struct held_segment {
    struct soft_bits bits;
    float soft[SEGMENT_BITS];
    int sign_of_run; // 0 once it is settled
};

// What is known of the signal so far. All zeros is a new signal.
struct signal_record {
    float score;
    bool is_slower;
    uint64_t locked_segments;
    uint32_t earlier_bits; // those of the segment that ends at `next_bit`
    uint64_t next_bit;
    bool has_given_up; // on holding a run, which went on too long
};

struct lock_check {
    struct bit_sink next;
    struct signal_record record, saved_record;
    size_t held_count, saved_count;
    struct held_segment held[LOCK_CHECK_HELD_SEGMENTS], saved[LOCK_CHECK_HELD_SEGMENTS];
};

struct lock_check *lock_check_create(struct bit_sink next, struct error *error)
{
    struct lock_check *check = allocate_aligned(sizeof *check, error);
    if (check)
        check->next = next;
    return check;
}

// The bits whose soft values, times `sign`, exceed `least`; the earliest on top.
static uint32_t bits_above(const struct soft_bits *bits, float sign, float least)
{
    uint32_t word = 0;
    for (size_t at = 0; at < bits->count; at++)
        word = word << 1 | (sign * bits->soft[at] > least);
    return word;
}

// 1 for a run of ones, -1 for one of zeros, or else 0.
static int sign_of_run(const struct soft_bits *bits)
{
    float signed_sum = 0, sum = 0;
    for (size_t at = 0; at < bits->count; at++) {
        signed_sum += bits->soft[at] * fabsf(bits->soft[at]);
        sum += squared(bits->soft[at]);
    }
    const float least = (1 - 2 * MOST_ENERGY_AGAINST_A_RUN) * sum;
    return (signed_sum > least) - (signed_sum < -least);
}

static void test_rate(struct signal_record *record, const struct soft_bits *bits)
{
    const struct link_estimate *link = &bits->link;
    const float ebn0 = link_ebn0_for_llrs(link, (float)(link->signal_energy / link->noise_density));
    const float least_soft = larger(SURE_LLR, LLR_OF_NOISE * ebn0) / link->llr_scale;
    const uint32_t ones = bits_above(bits, 1, least_soft);
    const uint32_t zeros = bits_above(bits, -1, least_soft);
    const uint32_t first_ones = ones & zeros >> 1, first_zeros = zeros & ones >> 1;
    const int lone = count_ones((first_ones & zeros << 1) | (first_zeros & ones << 1));
    const int longer = count_ones((first_ones & ones << 1) | (first_zeros & zeros << 1));

    const uint32_t hard = bits_above(bits, 1, 0);
    const bool is_whole = bits->count == SEGMENT_BITS;
    // Fill such as 0011 0011 has no lone bits either.
    const bool may_be_fill =
        !is_whole || record->next_bit != bits->first_bit || record->next_bit == 0 ||
        repeats_a_word((uint64_t)record->earlier_bits << SEGMENT_BITS | hard, 2 * SEGMENT_BITS);
    record->earlier_bits = hard;
    record->next_bit = is_whole ? bits->first_bit + SEGMENT_BITS : 0;
    record->score = clamp(record->score + SCORE_OF_A_LONE_BIT * (float)lone +
                              (may_be_fill ? 0 : SCORE_OF_A_LONGER_RUN * (float)longer),
                          LOWEST_SCORE, HIGHEST_SCORE);
    record->is_slower = record->score < (record->is_slower ? 0 : REFUTED);
}

// If a held run is one of the tones of the signal that has now locked, gives it that tone's
// polarity. If it is also at that signal's level, it gets the lock too.
static void settle_run(struct held_segment *segment, const struct link_estimate *link,
                       bool may_lock)
{
    struct link_estimate *own = &segment->bits.link;
    const double sign = segment->sign_of_run;
    const double from_carrier_bit_rates =
        (own->frequency_offset_hz - link->frequency_offset_hz) / link->bit_rate_hz +
        sign * own->mod_index / 2;
    if (!has_tone_near((struct signal_params){0, (float)link->mod_index},
                       (float)from_carrier_bit_rates))
        return;
    for (size_t at = 0; sign * from_carrier_bit_rates < 0 && at < segment->bits.count; at++)
        segment->soft[at] = -segment->soft[at];
    const double step = own->channel_power / link->channel_power;
    if (!may_lock || fmax(step, 1 / step) > (double)INTERVAL_LEVEL_STEP)
        return;
    const double channel_power = own->channel_power;
    *own = *link;
    own->channel_power = channel_power;
    own->inherits_lock = true;
}

static void pass_on(const struct lock_check *check, const struct soft_bits *bits)
{
    if (!check->record.is_slower) {
        bit_sink_take(&check->next, bits);
        return;
    }
    struct soft_bits unlocked = *bits;
    unlocked.link.locked = false;
    unlocked.link.llr_scale = 0;
    bit_sink_take(&check->next, &unlocked);
}

void lock_check_flush(struct lock_check *check)
{
    for (size_t index = 0; index < check->held_count; index++)
        pass_on(check, &check->held[index].bits);
    check->held_count = 0;
}

void lock_check_save(struct lock_check *check)
{
    check->saved_record = check->record;
    check->saved_count = check->held_count;
    memcpy(check->saved, check->held, check->held_count * sizeof *check->held);
}

void lock_check_restore(struct lock_check *check)
{
    for (size_t index = 0; index < check->held_count; index++) {
        check->held[index].bits.link.is_ambiguous = true;
        check->held[index].bits.link.locked = false;
    }
    lock_check_flush(check);
    check->record = check->saved_record;
    check->held_count = check->saved_count;
    memcpy(check->held, check->saved, check->held_count * sizeof *check->held);
}

void lock_check_reset(struct lock_check *check)
{
    check->held_count = 0;
    check->record = (struct signal_record){0};
}

static void hold(struct lock_check *check, const struct soft_bits *bits)
{
    struct held_segment *segment = &check->held[check->held_count++];
    segment->bits = *bits;
    segment->bits.soft = memcpy(segment->soft, bits->soft, bits->count * sizeof *segment->soft);
    segment->sign_of_run = bits->link.locked ? 0 : sign_of_run(bits);
}

// Settles the held runs, and tests the rate. Returns whether the segment has to wait.
static bool take_locked(struct lock_check *check, const struct soft_bits *bits)
{
    struct signal_record *record = &check->record;
    record->has_given_up = false;
    // Data that fits gets lock within the look-ahead. If more data than that went without, the
    // clock was wrong, and a run before it may have been miscounted.
    int unlocked_data_segments = 0;
    for (size_t index = check->held_count; index-- > 0;) {
        struct held_segment *segment = &check->held[index];
        if (segment->sign_of_run != 0)
            settle_run(segment, &bits->link, unlocked_data_segments <= LOOK_AHEAD_SEGMENTS);
        else if (!segment->bits.link.locked)
            unlocked_data_segments +=
                !repeats_a_word(bits_above(&segment->bits, 1, 0), SEGMENT_BITS);
        segment->sign_of_run = 0;
    }
    // Two segments in a row are tested, since a repeated word shows only against the one before.
    if (record->score < HIGHEST_SCORE ||
        record->locked_segments % CONFIRMED_CHECKS_EVERY_SEGMENTS < 2)
        test_rate(record, bits);
    record->locked_segments += 1;
    const bool is_decided = record->score >= CONFIRMED || record->score <= LOWEST_SCORE;
    return !is_decided && record->locked_segments < LONGEST_WAIT_SEGMENTS;
}

static void take(void *context, const struct soft_bits *bits)
{
    struct lock_check *check = context;
    bool waits = false;
    if (bits->link.locked)
        waits = take_locked(check, bits);
    else if (bits->link.signal_present && !check->record.has_given_up)
        waits =
            (check->held_count > 0 && check->held[0].sign_of_run != 0) || sign_of_run(bits) != 0;

    if (check->held_count == LOCK_CHECK_HELD_SEGMENTS) {
        check->record.has_given_up = !bits->link.locked;
        waits = false;
    }
    if (waits) {
        hold(check, bits);
        return;
    }
    if (check->held_count > 0)
        lock_check_flush(check);
    pass_on(check, bits);
    if (!bits->link.signal_present)
        lock_check_reset(check);
}

struct bit_sink lock_check_sink(struct lock_check *check)
{
    return (struct bit_sink){take, check, check->next.eye};
}
