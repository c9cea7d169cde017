// The bit error rate tester.
//
// It finds a PN pattern by its recurrence, and then compares with a copy that runs on by itself, so
// that a wrong bit counts once. What it counts is held back until the bits that follow show that
// the copy was still in step: the flood of errors after a slip is never counted.
#pragma once

#include "dsp/pcm/line_code.h"
#include "dsp/pcm/pattern.h"

enum {
    BERT_PERIODS = 8,
};

struct error_count {
    uint64_t bits, errors;
};

struct bert_status {
    bool locked;
    bool is_inverted, is_on_line; // of the latest lock
    struct error_count total, recent;
    uint64_t uncompared_bits; // since the first lock
    uint64_t slips, lock_losses;
};

// One stream in which the pattern may be.
struct bert_source {
    uint64_t held;   // the bits that are no whole word yet, in its lowest
    uint64_t words;  // the last two whole ones
    uint32_t misfit; // the bits of the last that broke the recurrence
};

struct bert {
    struct recurrence recurrence;
    bool searches_line;
    bool distrusts_line; // until the receiver loses its lock
    struct bert_source line, data;
    size_t held_bits;

    struct bert_status status;  // but for `recent`
    uint32_t expected;          // the copy's latest word, right way up; 0 before the first lock
    struct error_count doubted; // compared, but not yet counted; it ends with the window
    uint32_t window;            // the errors in each of the latest four words, in a byte

    uint64_t period_words, period_words_left;
    size_t period;
    struct error_count totals_before[BERT_PERIODS]; // each of the latest periods
};

// The recent count covers about `recent_bits` of the stream.
void bert_init(struct bert *bert, enum pattern_kind kind, enum line_code code, double recent_bits);
void bert_take(struct bert *bert, const struct data_run *run);

// At the end of the stream: counts what is held back, if that was in step.
void bert_finish(struct bert *bert);

struct bert_status bert_read(const struct bert *bert);
