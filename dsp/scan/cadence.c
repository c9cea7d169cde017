// Only the distances between a value's own hits count, so a slip or a new burst costs one frame,
// and every period is tried in one pass.
#include "dsp/scan/cadence.h"

#include <math.h>
#include <string.h>

#include "dsp/base/numbers.h"
#include "dsp/pcm/data_run.h"
#include "dsp/pcm/pattern.h"

// An expected marker is believed at an error rate of 5 %.
static const double LEAST_EXPECTED_COVERAGE = 0.15;
static const double LEAST_COVERAGE = 0.5;
// With 2, some value would pass in about one short stretch of random bits in 30.
static const uint32_t FEWEST_REPEATS = 3;
// With fewer, it may be only where a run of equal bits ends.
static const int FEWEST_EDGES = 3;
// A counter's bits come round at multiples of the frame, so the shortest period that does about as
// well as the best is taken.
static const double ABOUT_AS_WELL = 0.85;

// These two patterns repeat within the length of a frame. Under any line code, the bits that break
// their recurrence are constant or alternate.
static bool ends_in_short_pattern(uint64_t latest)
{
    for (enum pattern_kind kind = PATTERN_PN9; kind <= PATTERN_PN11; kind++) {
        const struct recurrence rule = pattern_recurrence(kind);
        const uint64_t misfit = latest ^ latest >> rule.length ^ latest >> rule.tap;
        if (((misfit ^ misfit >> 2) & lowest_bits(WORD_BITS)) == 0)
            return true;
    }
    return false;
}

// A value's period is the shortest distance at which it comes three times in a row.
static void find_periods(struct cadence *cadence, const struct bit_list *data)
{
    for (uint32_t at = 0, unbroken_bits = 0; at < cadence->bit_count; at++) {
        unbroken_bits = data->follows_gap[at] ? 0 : unbroken_bits + (at > 0);
        const uint32_t value = cadence->windows[at];
        struct window_record *record = &cadence->records[value];
        const uint32_t distance = at - record->latest;
        if (distance <= MAX_FRAME_BITS && 2 * distance <= unbroken_bits &&
            cadence->windows[at - 2 * distance] == value &&
            (record->period == 0 || distance < record->period))
            record->period = distance;
        record->latest = at;
        record->hits++;
    }
}

void cadence_measure(struct cadence *cadence, const struct bit_list *data)
{
    memset(cadence->records, 0, sizeof cadence->records);
    cadence->bit_count = data->count;
    uint64_t latest = 0;
    for (size_t at = 0; at < data->count; at++) {
        latest = latest << 1 | data->bits[at];
        const bool is_usable = at + 1 >= MARKER_BITS && !ends_in_short_pattern(latest);
        cadence->windows[at] = is_usable ? (uint32_t)(latest % MARKER_VALUES) : NO_WINDOW;
    }
    find_periods(cadence, data);
    for (size_t at = 0; at < data->count; at++) {
        struct window_record *record = &cadence->records[cadence->windows[at]];
        record->repeats += record->period > 0 && record->period <= at &&
                           cadence->windows[at - record->period] == cadence->windows[at];
    }
}

// A marker comes once in a period; chance adds a quarter to that in the longest frames.
static bool is_rare(const struct cadence *cadence, uint32_t value, size_t period_bits)
{
    const size_t periods = cadence->bit_count / period_bits;
    return cadence->records[value].hits <= periods + periods * 2 / 3 + 2;
}

struct marker cadence_marker(const struct cadence *cadence, uint32_t value)
{
    const struct window_record *record = &cadence->records[value];
    if (record->period <= MARKER_BITS || !is_rare(cadence, value, record->period))
        return (struct marker){0};
    const size_t most_repeats = cadence->bit_count / record->period - 1;
    const double coverage = fmin(record->repeats / (double)most_repeats, 1);
    return coverage < LEAST_EXPECTED_COVERAGE ? (struct marker){0}
                                              : (struct marker){value, record->period, coverage};
}

static struct marker unexpected_marker(const struct cadence *cadence, uint32_t value,
                                       size_t least_period_bits)
{
    const struct marker marker = cadence_marker(cadence, value);
    const int edges = count_ones((value ^ value >> 1) & lowest_bits(MARKER_BITS - 1));
    const bool is_sure = edges >= FEWEST_EDGES && marker.period_bits >= least_period_bits &&
                         marker.coverage >= LEAST_COVERAGE &&
                         cadence->records[value].repeats >= FEWEST_REPEATS;
    return is_sure ? marker : (struct marker){0};
}

struct marker cadence_best_marker(const struct cadence *cadence, size_t least_period_bits)
{
    double most_coverage = 0;
    for (uint32_t value = 0; value < MARKER_VALUES; value++)
        most_coverage =
            fmax(most_coverage, unexpected_marker(cadence, value, least_period_bits).coverage);
    struct marker best = {0};
    for (uint32_t value = 0; value < MARKER_VALUES; value++) {
        const struct marker marker = unexpected_marker(cadence, value, least_period_bits);
        if (marker.coverage > ABOUT_AS_WELL * most_coverage &&
            (best.coverage == 0 || marker.period_bits < best.period_bits ||
             (marker.period_bits == best.period_bits && marker.coverage > best.coverage)))
            best = marker;
    }
    return best;
}
