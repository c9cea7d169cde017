// The bit error rate tester (BERT), for the PN patterns of pattern.h.
//
// It acquires where the received bits obey the pattern's recurrence, and loads its own generator
// from them. That generator then runs freely, so a wrong bit counts once and not at every tap.
// Errors stay pending until the bits after them show that the generator was still in step, so the
// flood of errors after a bit slip is never counted.
#pragma once

#include "dsp/pcm/line_code.h"
#include "dsp/pcm/pattern.h"

enum {
    BERT_PERIODS = 8, // the recent count covers the latest 7 to 8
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

// A stream in which the pattern is sought: the line, or the decoded data.
struct bert_stream {
    uint64_t held;     // its lowest held_bits bits are the start of a word
    uint64_t words;    // the last two whole ones
    uint32_t syndrome; // the bits of the last that broke the recurrence
};

struct bert {
    struct recurrence recurrence;
    bool searches_line;
    bool ignores_line; // until the receiver loses its lock
    struct bert_stream line, data;
    size_t held_bits;

    struct bert_status status; // `recent` is filled in only when it is read
    uint32_t expected;         // the generator's latest word, not inverted; 0 before the first lock
    struct error_count pending; // compared, but not yet counted; it ends with the window
    uint32_t window;            // a byte for the errors in each of the latest four words

    uint64_t period_words, period_words_left;
    size_t period;
    struct error_count totals_before[BERT_PERIODS]; // at the start of each of the latest periods
};

// The recent count covers about `recent_bits` of the stream.
void bert_init(struct bert *bert, enum pattern_kind kind, enum line_code code, double recent_bits);

// Takes the line decoder's output.
void bert_take(struct bert *bert, const struct soft_bits *bits);

// At the end of the stream: counts what is pending, if that was in step.
void bert_finish(struct bert *bert);

struct bert_status bert_read(const struct bert *bert);
