// The bit error rate tester. bert.h describes the method. It works on whole words of 32 bits.
#include "dsp/pcm/bert.h"

#include <math.h>

#include "dsp/base/numbers.h"

enum {
    WINDOW_BITS = 4 * WORD_BITS, // long enough for a slip to show, and short enough to lose little
    // A generator that is out of step gets half the bits wrong. By the binomial distribution, it
    // gets this few wrong in under one window in 10^8.
    MOST_ERRORS_IN_STEP = WINDOW_BITS / 4,
    // Up to this length, bad bits count as a burst of errors. Beyond it they are a loss of lock,
    // and are not counted. The line between the two is a convention, which docs/pcm.md states.
    LONGEST_BURST_BITS = 1024,
};

void bert_init(struct bert *bert, enum pattern_kind kind, enum line_code code, double recent_bits)
{
    const uint64_t period_words = (uint64_t)ceil(recent_bits / (BERT_PERIODS * WORD_BITS));
    *bert = (struct bert){
        .recurrence = pattern_recurrence(kind),
        // A test pattern is often sent without the randomizer. The other codes only shift a PN
        // pattern, so it shows in their data either way.
        .searches_line = code == CODE_RNRZ_L,
        .period_words = period_words,
        .period_words_left = period_words,
    };
}

// The syndrome has a 1 for each bit that breaks the recurrence. It is all zeros for the pattern and
// all ones for its inverse, and two such words in a row acquire. Returns the word in normal
// polarity, or 0 if the pattern is not seen. Constant bits also give 0, which no PN pattern does.
static uint32_t take_word(const struct bert *bert, struct bert_stream *stream)
{
    const uint32_t word = (uint32_t)(stream->held >> bert->held_bits);
    const uint64_t words = stream->words = stream->words << WORD_BITS | word;
    const uint32_t syndrome =
        (uint32_t)(words ^ words >> bert->recurrence.length ^ words >> bert->recurrence.tap);
    const bool is_seen = syndrome == stream->syndrome && (syndrome == 0 || syndrome == UINT32_MAX);
    stream->syndrome = syndrome;
    return is_seen ? word ^ syndrome : 0;
}

// Moves the pending bits and errors into the totals, except for those `kept`.
static void count_all_but(struct bert *bert, struct error_count kept)
{
    bert->status.total.bits += bert->pending.bits - kept.bits;
    bert->status.total.errors += bert->pending.errors - kept.errors;
    bert->pending = kept;
}

// Discards the pending bits, whose errors may be only those of a generator that is out of step.
static void leave_uncounted(struct bert *bert)
{
    bert->status.uncompared_bits += bert->pending.bits;
    bert->pending = (struct error_count){0};
}

static void compare(struct bert *bert)
{
    struct bert_status *status = &bert->status;
    const uint32_t word = (uint32_t)(status->is_on_line ? bert->line.words : bert->data.words);
    const int errors = count_ones((status->is_inverted ? ~word : word) ^ bert->expected);
    bert->window = bert->window << 8 | (uint32_t)errors;
    bert->pending.bits += WORD_BITS;
    bert->pending.errors += (uint64_t)errors;

    const uint32_t window_errors = bert->window * 0x01010101 >> 24; // the sum of its bytes
    if (window_errors <= MOST_ERRORS_IN_STEP && bert->pending.bits > WINDOW_BITS) {
        count_all_but(bert, (struct error_count){WINDOW_BITS, window_errors});
    } else if (bert->pending.bits > LONGEST_BURST_BITS + 2 * WINDOW_BITS) {
        status->locked = false;
        status->lock_losses++;
        leave_uncounted(bert);
    }
}

// The generator runs on while the pattern is lost, and so shows whether a fade has cost a slip.
static void acquire(struct bert *bert, const struct bert_stream *stream, uint32_t seen)
{
    struct bert_status *status = &bert->status;
    const bool is_on_line = stream == &bert->line;
    const bool has_slipped =
        bert->expected && is_on_line == status->is_on_line && seen != bert->expected;
    if (status->locked && !has_slipped)
        return;
    status->slips += has_slipped;
    status->locked = true;
    status->is_inverted = stream->syndrome != 0;
    status->is_on_line = is_on_line;
    bert->expected = seen;
    bert->window = 0;
    leave_uncounted(bert);
    // Constant data, once randomized, is PN15 on the line: a dead source must not pass for it.
    bert->ignores_line =
        !is_on_line && bert->recurrence.length == pattern_recurrence(PATTERN_PN15).length;
}

void bert_take(struct bert *bert, const struct soft_bits *bits)
{
    bert->line.held = bert->line.held << bits->count | bits->line_hard;
    bert->data.held = bert->data.held << bits->count | bits->hard;
    bert->held_bits += bits->count;
    if (bert->held_bits < WORD_BITS)
        return;
    bert->held_bits -= WORD_BITS;

    // The line comes first: a pattern that is there was not randomized, and derandomizing would
    // treble its errors.
    const uint32_t on_line = bert->searches_line ? take_word(bert, &bert->line) : 0;
    const uint32_t in_data = take_word(bert, &bert->data);
    if (bert->expected)
        bert->expected = recurrence_next_word(bert->recurrence, bert->expected);
    if (bert->status.locked)
        compare(bert);
    else if (bert->expected)
        bert->status.uncompared_bits += WORD_BITS;
    bert->ignores_line &= bits->link.locked;
    if (on_line && !bert->ignores_line)
        acquire(bert, &bert->line, on_line);
    if (in_data)
        acquire(bert, &bert->data, in_data);

    if (--bert->period_words_left == 0) {
        bert->period_words_left = bert->period_words;
        bert->totals_before[++bert->period % BERT_PERIODS] = bert->status.total;
    }
}

void bert_finish(struct bert *bert)
{
    if (bert->status.locked && bert->pending.bits <= WINDOW_BITS)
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
