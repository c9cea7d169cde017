#include "dsp/pcm/bert.h"

#include <math.h>

#include "dsp/base/numbers.h"

enum {
    WINDOW_BITS = 4 * WORD_BITS, // a slip shows within these
    // A copy that is out of step gets this few wrong in under one window in 10^8.
    MOST_ERRORS_IN_STEP = WINDOW_BITS / 4,
    // Up to here, bad bits are a burst of errors. Beyond, the pattern is lost, and they are not
    // counted.
    LONGEST_BURST_BITS = 1024,
};

void tester_init(struct tester *tester, enum pattern_kind kind, enum line_code code,
                 double recent_bits)
{
    const uint64_t period_words = (uint64_t)ceil(recent_bits / (TESTER_PERIODS * WORD_BITS));
    *tester = (struct tester){
        .recurrence = pattern_recurrence(kind),
        // Every other code turns a PN pattern into itself, so that it is in the data too.
        .searches_line = code == CODE_RNRZ_L,
        .period_words = period_words,
        .period_words_left = period_words,
    };
}

// The pattern is seen where two words in a row obey its recurrence, or in every bit break it, as
// its inverse does. Constant bits do so too, but no PN pattern here has 32 equal ones. Returns the
// word right way up, or 0 if the pattern is not seen.
static uint32_t take_word(const struct tester *tester, struct tester_source *source)
{
    const uint32_t word = (uint32_t)(source->held >> tester->held_bits);
    const uint64_t words = source->words = source->words << WORD_BITS | word;
    const uint32_t misfit =
        (uint32_t)(words ^ words >> tester->recurrence.length ^ words >> tester->recurrence.tap);
    const bool is_seen = misfit == source->misfit && (misfit == 0 || misfit == UINT32_MAX);
    source->misfit = misfit;
    return is_seen ? word ^ misfit : 0;
}

static void count_all_but(struct tester *tester, struct error_count kept)
{
    tester->status.total.bits += tester->doubted.bits - kept.bits;
    tester->status.total.errors += tester->doubted.errors - kept.errors;
    tester->doubted = kept;
}

static void leave_uncounted(struct tester *tester)
{
    tester->status.uncompared_bits += tester->doubted.bits;
    tester->doubted = (struct error_count){0};
}

static void compare(struct tester *tester)
{
    struct tester_status *status = &tester->status;
    const uint32_t word = (uint32_t)(status->is_on_line ? tester->line.words : tester->data.words);
    const int errors = count_ones((status->is_inverted ? ~word : word) ^ tester->expected);
    tester->window = tester->window << 8 | (uint32_t)errors;
    tester->doubted.bits += WORD_BITS;
    tester->doubted.errors += (uint64_t)errors;

    const uint32_t window_errors = tester->window * 0x01010101 >> 24; // the sum of its bytes
    if (window_errors <= MOST_ERRORS_IN_STEP && tester->doubted.bits > WINDOW_BITS) {
        count_all_but(tester, (struct error_count){WINDOW_BITS, window_errors});
    } else if (tester->doubted.bits > LONGEST_BURST_BITS + 2 * WINDOW_BITS) {
        status->locked = false;
        status->lock_losses++;
        leave_uncounted(tester);
    }
}

// The copy runs on while the pattern is lost, and so tells whether a fade has cost a slip.
static void follow(struct tester *tester, const struct tester_source *source, uint32_t seen)
{
    struct tester_status *status = &tester->status;
    const bool is_on_line = source == &tester->line;
    const bool has_slipped =
        tester->expected && is_on_line == status->is_on_line && seen != tester->expected;
    if (status->locked && !has_slipped)
        return;
    status->slips += has_slipped;
    status->locked = true;
    status->is_inverted = source->misfit != 0;
    status->is_on_line = is_on_line;
    tester->expected = seen;
    tester->window = 0;
    leave_uncounted(tester);
    // Constant data, once randomized, is PN15 on the line: a source that dies must not pass for it.
    tester->distrusts_line =
        !is_on_line && tester->recurrence.length == pattern_recurrence(PATTERN_PN15).length;
}

void tester_take(struct tester *tester, const struct data_run *run)
{
    tester->line.held = tester->line.held << run->count | run->line;
    tester->data.held = tester->data.held << run->count | run->data;
    tester->held_bits += run->count;
    if (tester->held_bits < WORD_BITS)
        return;
    tester->held_bits -= WORD_BITS;

    // The line comes first: a pattern that is there was not randomized, and undoing that would
    // treble its errors.
    const uint32_t on_line = tester->searches_line ? take_word(tester, &tester->line) : 0;
    const uint32_t in_data = take_word(tester, &tester->data);
    if (tester->expected)
        tester->expected = recurrence_next_word(tester->recurrence, tester->expected);
    if (tester->status.locked)
        compare(tester);
    else if (tester->expected)
        tester->status.uncompared_bits += WORD_BITS;
    tester->distrusts_line &= stamp_is_locked(run->stamp);
    if (on_line && !tester->distrusts_line)
        follow(tester, &tester->line, on_line);
    if (in_data)
        follow(tester, &tester->data, in_data);

    if (--tester->period_words_left == 0) {
        tester->period_words_left = tester->period_words;
        tester->totals_before[++tester->period % TESTER_PERIODS] = tester->status.total;
    }
}

void tester_finish(struct tester *tester)
{
    if (tester->status.locked && tester->doubted.bits <= WINDOW_BITS)
        count_all_but(tester, (struct error_count){0});
}

struct tester_status tester_read(const struct tester *tester)
{
    const struct error_count before = tester->totals_before[(tester->period + 1) % TESTER_PERIODS];
    struct tester_status status = tester->status;
    status.recent =
        (struct error_count){status.total.bits - before.bits, status.total.errors - before.errors};
    return status;
}
