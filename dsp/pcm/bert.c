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

void bert_init(struct bert *bert, enum pattern_kind kind, enum line_code code, double recent_bits)
{
    const uint64_t period_words = (uint64_t)ceil(recent_bits / (BERT_PERIODS * WORD_BITS));
    *bert = (struct bert){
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
static uint32_t take_word(const struct bert *bert, struct bert_source *source)
{
    const uint32_t word = (uint32_t)(source->held >> bert->held_bits);
    const uint64_t words = source->words = source->words << WORD_BITS | word;
    const uint32_t misfit =
        (uint32_t)(words ^ words >> bert->recurrence.length ^ words >> bert->recurrence.tap);
    const bool is_seen = misfit == source->misfit && (misfit == 0 || misfit == UINT32_MAX);
    source->misfit = misfit;
    return is_seen ? word ^ misfit : 0;
}

static void count_all_but(struct bert *bert, struct error_count kept)
{
    bert->status.total.bits += bert->doubted.bits - kept.bits;
    bert->status.total.errors += bert->doubted.errors - kept.errors;
    bert->doubted = kept;
}

static void leave_uncounted(struct bert *bert)
{
    bert->status.uncompared_bits += bert->doubted.bits;
    bert->doubted = (struct error_count){0};
}

static void compare(struct bert *bert)
{
    struct bert_status *status = &bert->status;
    const uint32_t word = (uint32_t)(status->is_on_line ? bert->line.words : bert->data.words);
    const int errors = count_ones((status->is_inverted ? ~word : word) ^ bert->expected);
    bert->window = bert->window << 8 | (uint32_t)errors;
    bert->doubted.bits += WORD_BITS;
    bert->doubted.errors += (uint64_t)errors;

    const uint32_t window_errors = bert->window * 0x01010101 >> 24; // the sum of its bytes
    if (window_errors <= MOST_ERRORS_IN_STEP && bert->doubted.bits > WINDOW_BITS) {
        count_all_but(bert, (struct error_count){WINDOW_BITS, window_errors});
    } else if (bert->doubted.bits > LONGEST_BURST_BITS + 2 * WINDOW_BITS) {
        status->locked = false;
        status->lock_losses++;
        leave_uncounted(bert);
    }
}

// The copy runs on while the pattern is lost, and so tells whether a fade has cost a slip.
static void follow(struct bert *bert, const struct bert_source *source, uint32_t seen)
{
    struct bert_status *status = &bert->status;
    const bool is_on_line = source == &bert->line;
    const bool has_slipped =
        bert->expected && is_on_line == status->is_on_line && seen != bert->expected;
    if (status->locked && !has_slipped)
        return;
    status->slips += has_slipped;
    status->locked = true;
    status->is_inverted = source->misfit != 0;
    status->is_on_line = is_on_line;
    bert->expected = seen;
    bert->window = 0;
    leave_uncounted(bert);
    // Constant data, once randomized, is PN15 on the line: a source that dies must not pass for it.
    bert->distrusts_line =
        !is_on_line && bert->recurrence.length == pattern_recurrence(PATTERN_PN15).length;
}

void bert_take(struct bert *bert, const struct data_run *run)
{
    bert->line.held = bert->line.held << run->count | run->line;
    bert->data.held = bert->data.held << run->count | run->data;
    bert->held_bits += run->count;
    if (bert->held_bits < WORD_BITS)
        return;
    bert->held_bits -= WORD_BITS;

    // The line comes first: a pattern that is there was not randomized, and undoing that would
    // treble its errors.
    const uint32_t on_line = bert->searches_line ? take_word(bert, &bert->line) : 0;
    const uint32_t in_data = take_word(bert, &bert->data);
    if (bert->expected)
        bert->expected = recurrence_next_word(bert->recurrence, bert->expected);
    if (bert->status.locked)
        compare(bert);
    else if (bert->expected)
        bert->status.uncompared_bits += WORD_BITS;
    bert->distrusts_line &= time_tag_is_locked(run->time_tag);
    if (on_line && !bert->distrusts_line)
        follow(bert, &bert->line, on_line);
    if (in_data)
        follow(bert, &bert->data, in_data);

    if (--bert->period_words_left == 0) {
        bert->period_words_left = bert->period_words;
        bert->totals_before[++bert->period % BERT_PERIODS] = bert->status.total;
    }
}

void bert_finish(struct bert *bert)
{
    if (bert->status.locked && bert->doubted.bits <= WINDOW_BITS)
        count_all_but(bert, (struct error_count){0});
}

struct bert_status bert_read(const struct bert *bert)
{
    const struct error_count before = bert->totals_before[(bert->period + 1) % BERT_PERIODS];
    struct bert_status status = bert->status;
    status.recent =
        (struct error_count){status.total.bits - before.bits, status.total.errors - before.errors};
    return status;
}
