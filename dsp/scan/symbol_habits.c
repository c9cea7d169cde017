#include "dsp/scan/symbol_habits.h"

#include "dsp/numbers.h"

enum {
    MOST_REPETITION = 8, // the ratio of the highest index to the lowest
    LONGEST_CYCLE = 16,  // anything longer could be a frame
    PAIRING_SYMBOLS = 128,
    SYMBOLS_PER_STRAY_GAP =
        128, // assumed, so that the few gaps of a bare sync pattern prove nothing
};

// In random data, at most half of the runs and of the gaps are even.
static const double LEAST_SHARE_OF_RUNS = 0.85, LEAST_SHARE_OF_GAPS = 0.75;
// Of the symbols. Frames that are all fill but for their sync break every cycle about this often.
static const double LEAST_SURPRISES = 0.003;
// Of the pairs, for errors. In random data it is a half.
static const double MOST_EQUAL_PAIRS = 0.2;
// Of those at the wrong pairing. Data that alternates has few equal pairs at either.
static const double MOST_OF_WRONG_PAIRING = 0.5;

static double share_of_runs_in_steps_of(const struct bit_list *symbols, size_t step)
{
    size_t runs = 1, whole = 0;
    for (size_t at = 1, start = 0; at < symbols->count; at++) {
        if (symbols->bits[at] == symbols->bits[start])
            continue;
        runs++;
        whole += (at - start) % step == 0;
        start = at;
    }
    return (double)whole / (double)runs;
}

int symbols_repetition(const struct bit_list *symbols)
{
    int times = MOST_REPETITION;
    while (times > 1 && share_of_runs_in_steps_of(symbols, (size_t)times) < LEAST_SHARE_OF_RUNS)
        times--;
    return times;
}

bool symbols_carry_data(const struct bit_list *symbols)
{
    for (size_t cycle = 1; cycle <= LONGEST_CYCLE; cycle++) {
        size_t surprises = 0;
        for (size_t at = cycle; at < symbols->count; at++)
            surprises += symbols->bits[at] != symbols->bits[at - cycle];
        if ((double)surprises <= LEAST_SURPRISES * (double)symbols->count)
            return false;
    }
    return true;
}

// Gaps between rising edges count only where they change, so that a word of fill counts once.
static double share_of_gaps_in_steps_of(const struct bit_list *symbols, size_t step)
{
    size_t gaps = symbols->count / SYMBOLS_PER_STRAY_GAP + 1, whole = 0;
    for (size_t at = 1, edge = 0, latest_gap = 0; at < symbols->count; at++) {
        if (symbols->bits[at] <= symbols->bits[at - 1])
            continue;
        const size_t gap = at - edge;
        gaps += gap != latest_gap;
        whole += gap != latest_gap && gap % step == 0;
        edge = at;
        latest_gap = gap;
    }
    return (double)whole / (double)gaps;
}

bool symbols_are_pulses(const struct bit_list *symbols)
{
    for (size_t step = 2; step <= MOST_REPETITION; step++)
        if (share_of_gaps_in_steps_of(symbols, step) > LEAST_SHARE_OF_GAPS)
            return !symbols_are_biphase(symbols);
    return false;
}

double symbols_share_of_ones(const struct bit_list *symbols)
{
    size_t ones = 0;
    for (size_t at = 0; at < symbols->count; at++)
        ones += symbols->bits[at];
    return (double)ones / (double)symbols->count;
}

// The pairing is judged anew in each short stretch, since a new burst or a slip changes it.
bool symbols_are_biphase(const struct bit_list *symbols)
{
    double at_right_pairing = 0, at_either = 0;
    for (size_t first = 0; first + PAIRING_SYMBOLS < symbols->count; first += PAIRING_SYMBOLS) {
        size_t equal[2] = {0};
        for (size_t at = first; at < first + PAIRING_SYMBOLS; at++)
            equal[at % 2] += symbols->bits[at] == symbols->bits[at + 1];
        at_right_pairing += (double)fewer(equal[0], equal[1]);
        at_either += (double)(equal[0] + equal[1]);
    }
    return at_right_pairing < MOST_EQUAL_PAIRS * (double)symbols->count / 2 &&
           at_right_pairing < MOST_OF_WRONG_PAIRING * (at_either - at_right_pairing);
}
