// Blind frame synchronisation, in two steps.
//
// 1. The frame's length is the period of a marker: 16 bits that come once in each frame, always at
//    one place. Only the distances between one value's own occurrences count, so a slip or a new
//    burst costs one frame, and one pass tries every period.
// 2. The frames are stacked as the rows of a matrix, aligned on the marker. The sync pattern
//    is among the columns that stay steady from row to row: a standard pattern if one is there, or
//    else the steady bits that look least like fill or a counter.
//
// The thresholds here were set by trial on simulated links, which `make scan-rates` measures; each
// comment gives the trade-off.
#include "dsp/scan/framing.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/packed_bits.h"
#include "dsp/pcm/pattern.h"

enum {
    MARKER_BITS = MIN_SYNC_BITS,
    MARKER_VALUES = 1 << MARKER_BITS,
    NO_WINDOW = MARKER_VALUES,
};

// A window is any MARKER_BITS consecutive bits. This is what is known of one value of a window.
struct window_record {
    uint32_t latest, period; // in bits; 0 for none
    uint32_t hits, repeats;  // all, and those that come a period after another
};

struct recurrences {
    // The MARKER_BITS that end at each bit, or NO_WINDOW, and what is known of each such value.
    uint32_t windows[BIT_LIST_CAPACITY];
    struct window_record records[MARKER_VALUES + 1];
    size_t bit_count;
};

struct marker {
    uint32_t value;
    size_t period_bits;
    double coverage; // the share of all periods that begin and end with it; 0 if it is no marker
};

// Coverage is the share of the periods that begin and end with the marker. An expected marker still
// has this much at a bit error rate of 5 %.
static const double LEAST_EXPECTED_COVERAGE = 0.15;
static const double LEAST_COVERAGE = 0.5;
// Repeats of a marker. With 2, some value would pass in about one short stretch of random bits in
// 30.
static const uint32_t FEWEST_REPEATS = 3;
// Transitions within a marker. With fewer, it may be only where a run of equal bits ends.
static const int FEWEST_EDGES = 3;
// A counter's bits come round at multiples of the frame, so the shortest period that does about as
// well as the best is taken.
static const double ABOUT_AS_WELL = 0.85;

// PN9 and PN11 repeat within the length of a frame, and must not pass for frames. Under any line
// code, the bits that break their recurrence are constant or alternate.
static bool ends_in_short_pattern(uint64_t latest)
{
    for (enum pattern_kind kind = PATTERN_PN9; kind <= PATTERN_PN11; kind++) {
        const struct recurrence rule = pattern_recurrence(kind);
        const uint64_t syndrome = latest ^ latest >> rule.length ^ latest >> rule.tap;
        if (((syndrome ^ syndrome >> 2) & lowest_bits(WORD_BITS)) == 0)
            return true;
    }
    return false;
}

// A value's period is the shortest distance at which it comes three times in a row.
static void find_periods(struct recurrences *recurrences, const struct bit_list *data)
{
    for (uint32_t at = 0, unbroken_bits = 0; at < recurrences->bit_count; at++) {
        unbroken_bits = data->follows_gap[at] ? 0 : unbroken_bits + (at > 0);
        const uint32_t value = recurrences->windows[at];
        struct window_record *record = &recurrences->records[value];
        const uint32_t distance = at - record->latest;
        if (distance <= MAX_FRAME_BITS && 2 * distance <= unbroken_bits &&
            recurrences->windows[at - 2 * distance] == value &&
            (record->period == 0 || distance < record->period))
            record->period = distance;
        record->latest = at;
        record->hits++;
    }
}

static void find_recurrences(struct recurrences *recurrences, const struct bit_list *data)
{
    memset(recurrences->records, 0, sizeof recurrences->records);
    recurrences->bit_count = data->count;
    uint64_t latest = 0;
    for (size_t at = 0; at < data->count; at++) {
        latest = latest << 1 | data->bits[at];
        const bool is_usable = at + 1 >= MARKER_BITS && !ends_in_short_pattern(latest);
        recurrences->windows[at] = is_usable ? (uint32_t)(latest % MARKER_VALUES) : NO_WINDOW;
    }
    find_periods(recurrences, data);
    for (size_t at = 0; at < data->count; at++) {
        struct window_record *record = &recurrences->records[recurrences->windows[at]];
        record->repeats += record->period > 0 && record->period <= at &&
                           recurrences->windows[at - record->period] == recurrences->windows[at];
    }
}

// A marker comes once in a period; chance adds a quarter to that in the longest frames.
static bool is_rare(const struct recurrences *recurrences, uint32_t value, size_t period_bits)
{
    const size_t periods = recurrences->bit_count / period_bits;
    return recurrences->records[value].hits <= periods + periods * 2 / 3 + 2;
}

// For a value that there is reason to expect.
static struct marker expected_marker(const struct recurrences *recurrences, uint32_t value)
{
    const struct window_record *record = &recurrences->records[value];
    if (record->period <= MARKER_BITS || !is_rare(recurrences, value, record->period))
        return (struct marker){0};
    const size_t most_repeats = recurrences->bit_count / record->period - 1;
    const double coverage = fmin(record->repeats / (double)most_repeats, 1);
    return coverage < LEAST_EXPECTED_COVERAGE ? (struct marker){0}
                                              : (struct marker){value, record->period, coverage};
}

static struct marker unexpected_marker(const struct recurrences *recurrences, uint32_t value,
                                       size_t least_period_bits)
{
    const struct marker marker = expected_marker(recurrences, value);
    const int edges = count_ones((value ^ value >> 1) & lowest_bits(MARKER_BITS - 1));
    const bool is_sure = edges >= FEWEST_EDGES && marker.period_bits >= least_period_bits &&
                         marker.coverage >= LEAST_COVERAGE &&
                         recurrences->records[value].repeats >= FEWEST_REPEATS;
    return is_sure ? marker : (struct marker){0};
}

// The best of all values, which takes more evidence.
static struct marker best_marker(const struct recurrences *recurrences, size_t least_period_bits)
{
    double most_coverage = 0;
    for (uint32_t value = 0; value < MARKER_VALUES; value++)
        most_coverage =
            fmax(most_coverage, unexpected_marker(recurrences, value, least_period_bits).coverage);
    struct marker best = {0};
    for (uint32_t value = 0; value < MARKER_VALUES; value++) {
        const struct marker marker = unexpected_marker(recurrences, value, least_period_bits);
        if (marker.coverage > ABOUT_AS_WELL * most_coverage &&
            (best.coverage == 0 || marker.period_bits < best.period_bits ||
             (marker.period_bits == best.period_bits && marker.coverage > best.coverage)))
            best = marker;
    }
    return best;
}

enum {
    BYTE_BITS = 8,
    USUAL_LONG_SYNC_BITS = 32,
    LONGEST_COUNTER_BITS = 32,
    LONGEST_IDLE_WORD_BITS = 64,    // a word that is sent over and over is no frame
    FEWEST_FRAMES_FOR_COUNTER = 12, // in fewer, random bits alternate too
};

// IRIG 106's, and CCSDS's marker; the longest first, since some hold shorter ones.
static const struct frame_format STANDARDS[] = {
    {0x1F74E9498, 33, 0}, {0xFE6B2840, 32, 0}, {0x1ACFFC1D, 32, 0}, {0x7F37D420, 31, 0},
    {0x3EBCCD00, 30, 0},  {0x1EBCCD00, 29, 0}, {0xF5E5980, 28, 0},  {0x7D69980, 27, 0},
    {0x3E9ACC0, 26, 0},   {0x1F2DC40, 25, 0},  {0xFAF320, 24, 0},   {0x7AE680, 23, 0},
    {0x3CDA80, 22, 0},    {0x1DD2C0, 21, 0},   {0xEDE20, 20, 0},    {0x7CCA0, 19, 0},
    {0x3CD40, 18, 0},     {0x1E6A0, 17, 0},    {0xEB90, 16, 0},
};

// A longer pattern that needs a bit of the data to complete it has a quarter of the coverage.
static const double MUCH_MORE_COVERAGE = 2;

// The chance of meeting a standard pattern among other steady bits, in any of 6 readings: either
// polarity, under each of 3 codes.
static const double MOST_CHANCE = 0.01, READINGS = 6;
// A share of a marker's bits. Random bits differ from it, or from its inverse, in 0.4 of them.
static const double MOST_DISAGREEMENT = 0.2;
// The share of the frames in which the line differs under the marker. A differential code changes
// it in half of them, and a randomizer in all.
static const double LEAST_SHARE_CHANGED = 0.25;
// Bits of a marker that must differ for that; fewer are errors.
static const int FEWEST_BITS_CHANGED = 4;

struct column {
    uint32_t ones, flips; // the latter from one frame to the next
    bool is_steady, is_fill;
};

struct frame_stack {
    struct recurrences recurrences;
    const struct bit_list *data, *line;
    size_t frames, frame_bits;
    size_t starts[BIT_LIST_CAPACITY / MARKER_BITS]; // of each frame
    struct column columns[MAX_FRAME_BITS];          // from the marker's first bit on
    uint16_t uses[MARKER_VALUES + 1];               // how often each steady window comes in a frame
};

static struct column *column_at(struct frame_stack *stack, size_t place)
{
    while (place >= stack->frame_bits)
        place -= stack->frame_bits;
    return &stack->columns[place];
}

static uint64_t usual_bits(struct frame_stack *stack, size_t first, size_t count)
{
    uint64_t bits = 0;
    for (size_t place = first; place < first + count; place++)
        bits = bits << 1 | (column_at(stack, place)->ones > stack->frames / 2);
    return bits;
}

static size_t steady_bits_from(struct frame_stack *stack, size_t first, size_t most)
{
    size_t count = 0;
    while (count < most && column_at(stack, first + count)->is_steady)
        count++;
    return count;
}

static uint32_t window_at(const struct bit_list *list, size_t first)
{
    uint32_t window = 0;
    for (size_t at = first; at < first + MARKER_BITS; at++)
        window = window << 1 | list->bits[at];
    return window;
}

// Only frames with the marker at both ends are taken, so none has a slip.
static void stack_frames(struct frame_stack *stack, struct marker marker)
{
    const struct bit_list *data = stack->data;
    const size_t length = stack->frame_bits = marker.period_bits;
    const uint32_t *windows = stack->recurrences.windows + MARKER_BITS - 1; // by their first bit
    stack->frames = 0;
    memset(stack->columns, 0, sizeof stack->columns);
    for (size_t first = 0; first + length + MARKER_BITS <= data->count; first++) {
        if (windows[first] != marker.value || windows[first + length] != marker.value ||
            stack->frames == COUNT_OF(stack->starts))
            continue;
        stack->starts[stack->frames++] = first;
        for (size_t place = 0, at = first; place < length; place++, at++) {
            stack->columns[place].ones += data->bits[at];
            stack->columns[place].flips +=
                at + length < data->count && data->bits[at] != data->bits[at + length];
        }
    }
    const size_t allowed_errors = (stack->frames + 6) / 12; // one, from 6 frames on
    for (struct column *column = stack->columns; column < stack->columns + length; column++)
        column->is_steady = fewer(column->ones, stack->frames - column->ones) <= allowed_errors;
}

static uint32_t steady_window_at(struct frame_stack *stack, size_t first)
{
    const bool is_steady = steady_bits_from(stack, first, MARKER_BITS) == MARKER_BITS;
    return is_steady ? (uint32_t)usual_bits(stack, first, MARKER_BITS) : NO_WINDOW;
}

// Whether the marker, with errors or inverted, also begins each of that many parts of a frame. Fill
// may be much like it, but then differs in the same bits each time.
static bool recurs_within(const struct frame_stack *stack, uint32_t marker, size_t parts)
{
    size_t errors[MARKER_BITS] = {0}, all_errors = 0;
    for (size_t frame = 0; frame < stack->frames; frame++) {
        for (size_t part = 1; part < parts; part++) {
            const size_t first = stack->starts[frame] + part * (stack->frame_bits / parts);
            uint32_t wrong = window_at(stack->data, first) ^ marker;
            wrong ^= count_ones(wrong) > MARKER_BITS / 2 ? MARKER_VALUES - 1 : 0;
            all_errors += (size_t)count_ones(wrong);
            for (size_t place = 0; place < MARKER_BITS; place++)
                errors[place] += wrong >> place & 1;
        }
    }
    const size_t looks = stack->frames * (parts - 1);
    for (size_t place = 0; place < MARKER_BITS; place++)
        if (2 * errors[place] > looks)
            return false;
    return (double)all_errors < MOST_DISAGREEMENT * (double)(looks * MARKER_BITS);
}

// Errors, or a differential code that is not undone, can hide the markers between those found.
static bool is_several_frames(const struct frame_stack *stack, uint32_t marker)
{
    for (size_t parts = 2; parts * MARKER_BITS < stack->frame_bits; parts++)
        if (stack->frame_bits % parts == 0 && recurs_within(stack, marker, parts))
            return true;
    return false;
}

static bool line_changes(const struct frame_stack *stack)
{
    double changed = 0;
    for (const size_t *first = stack->starts; first < stack->starts + stack->frames; first++)
        changed +=
            count_ones(window_at(stack->line, *first) ^
                       window_at(stack->line, *first + stack->frame_bits)) >= FEWEST_BITS_CHANGED;
    return changed >= LEAST_SHARE_CHANGED * (double)stack->frames;
}

// In biphase, two equal symbols always lie on either side of a bit's edge.
static bool could_be_biphase(struct frame_stack *stack)
{
    bool has_equal[2] = {false, false};
    for (size_t place = 0; place < stack->frame_bits; place++)
        has_equal[place % 2] |= steady_bits_from(stack, place, 2) == 2 &&
                                usual_bits(stack, place, 1) == usual_bits(stack, place + 1, 1);
    return stack->frame_bits % 2 == 0 && !(has_equal[0] && has_equal[1]);
}

// Fills in `uses`, and returns how many different windows there are.
static size_t count_steady_windows(struct frame_stack *stack)
{
    size_t different = 0;
    memset(stack->uses, 0, sizeof stack->uses);
    for (size_t first = 0; first < stack->frame_bits; first++)
        different += stack->uses[steady_window_at(stack, first)]++ == 0;
    return different;
}

static struct framing find_standard(struct frame_stack *stack)
{
    struct framing best = {0};
    for (size_t index = 0; index < 2 * COUNT_OF(STANDARDS); index++) {
        struct frame_format format = STANDARDS[index / 2];
        const bool is_inverted = index % 2;
        const size_t bits = format.sync_bits;
        const uint64_t sent = format.sync_pattern ^ (is_inverted ? lowest_bits(bits) : 0);
        const struct marker marker =
            expected_marker(&stack->recurrences, (uint32_t)(sent >> (bits - MARKER_BITS)));
        if (marker.period_bits <= bits || marker.coverage < MUCH_MORE_COVERAGE * best.coverage)
            continue;
        stack_frames(stack, marker);
        format.frame_bits = marker.period_bits;
        if (steady_bits_from(stack, 0, bits) < bits || usual_bits(stack, 0, bits) != sent ||
            is_several_frames(stack, marker.value))
            continue;
        const double chance = ldexp(READINGS * (double)count_steady_windows(stack), -(int)bits);
        best = (struct framing){.format = format,
                                .is_standard = true,
                                .is_sure = chance < MOST_CHANCE,
                                .is_inverted = is_inverted,
                                .coverage = marker.coverage,
                                .frames = stack->frames,
                                .needs_code = line_changes(stack)};
    }
    return best;
}

// Fill is steady too, but is all of one value or comes more than once in a frame.
static void mark_fill(struct frame_stack *stack)
{
    count_steady_windows(stack);
    for (size_t first = 0; first < stack->frame_bits; first++) {
        const uint32_t value = steady_window_at(stack, first);
        const bool is_plain = value == 0 || value == MARKER_VALUES - 1;
        if (value != NO_WINDOW && (is_plain || stack->uses[value] > 1))
            for (size_t place = first; place < first + MARKER_BITS; place++)
                column_at(stack, place)->is_fill = true;
    }
}

static bool could_be_sync(struct frame_stack *stack, size_t place)
{
    return column_at(stack, place)->is_steady && !column_at(stack, place)->is_fill;
}

// How far after `first` a counter ends, whose last bit alternates; or 0.
static size_t bits_to_end_of_counter(struct frame_stack *stack, size_t first, size_t steady_bits)
{
    if (stack->frames < FEWEST_FRAMES_FOR_COUNTER)
        return 0;
    for (size_t bits = steady_bits + 1; bits <= steady_bits + LONGEST_COUNTER_BITS; bits++)
        if (column_at(stack, first + bits - 1)->flips >= stack->frames - 1 - stack->frames / 12)
            return bits;
    return 0;
}

struct sync_guess {
    size_t first, bits;
    size_t merit;
};

// The pattern is taken to begin where the steady bits do. After it may come fill, or the upper bits
// of a counter, which must be left out since they will change. Lengths are then whole bytes.
static struct sync_guess guess_sync_at(struct frame_stack *stack, size_t first)
{
    const size_t most = fewer(MAX_SYNC_BITS + 1, stack->frame_bits - 1);
    size_t bits = steady_bits_from(stack, first, most);
    if (bits < MIN_SYNC_BITS)
        return (struct sync_guess){0};
    const size_t counter_end = bits_to_end_of_counter(stack, first, bits);
    if (counter_end >= MIN_SYNC_BITS + BYTE_BITS)
        bits = fewer(bits, counter_end - BYTE_BITS);
    if (bits > MAX_SYNC_BITS)
        bits = USUAL_LONG_SYNC_BITS;
    for (size_t cut = MIN_SYNC_BITS; cut < bits; cut += BYTE_BITS) {
        const size_t tail = steady_bits_from(stack, first + cut, BYTE_BITS);
        const bool is_zeros = tail == BYTE_BITS && usual_bits(stack, first + cut, tail) == 0;
        if (is_zeros || column_at(stack, first + cut)->is_fill)
            bits = cut;
    }
    // A counter usually follows the sync pattern, so bits before one outrank twice as many others.
    return (struct sync_guess){first, bits, counter_end > 0 ? 2 * bits + 1 : bits};
}

// Whether the rows are one short word, sent over and over. Errors and the frames that interrupt it
// leave it less than steady.
static bool is_idle_word(const struct frame_stack *stack)
{
    for (size_t place = 0; place < stack->frame_bits; place++)
        if (4 * fewer(stack->columns[place].ones, stack->frames - stack->columns[place].ones) >
            stack->frames)
            return false;
    return stack->frame_bits <= LONGEST_IDLE_WORD_BITS;
}

// Leaves the frames stacked on the marker, if there is one.
static struct marker stack_on_best_marker(struct frame_stack *stack)
{
    for (size_t least_period_bits = 0;;) {
        const struct marker marker = best_marker(&stack->recurrences, least_period_bits);
        if (marker.coverage == 0)
            return marker;
        stack_frames(stack, marker);
        if (!is_idle_word(stack))
            return marker;
        least_period_bits = marker.period_bits + 1;
    }
}

static struct framing find_other(struct frame_stack *stack)
{
    const struct marker marker = stack_on_best_marker(stack);
    if (marker.coverage == 0 || is_several_frames(stack, marker.value))
        return (struct framing){0};
    mark_fill(stack);
    struct sync_guess best = {.bits = MARKER_BITS}; // the marker itself will do
    for (size_t first = 1; first <= stack->frame_bits; first++) {
        if (could_be_sync(stack, first - 1) || !could_be_sync(stack, first))
            continue;
        const struct sync_guess guess = guess_sync_at(stack, first);
        best = guess.merit > best.merit ? guess : best;
    }
    return (struct framing){
        .format = {usual_bits(stack, best.first, best.bits), best.bits, stack->frame_bits},
        .coverage = marker.coverage,
        .frames = stack->frames,
        .needs_code = line_changes(stack),
        .could_be_biphase = could_be_biphase(stack),
    };
}

struct frame_stack *frame_stack_create(struct error *error)
{
    return allocate_aligned(sizeof(struct frame_stack), error);
}

struct framing framing_find(struct frame_stack *stack, const struct bit_list *data,
                            const struct bit_list *line)
{
    stack->data = data;
    stack->line = line;
    find_recurrences(&stack->recurrences, data);
    const struct framing standard = find_standard(stack);
    return standard.is_standard ? standard : find_other(stack);
}
