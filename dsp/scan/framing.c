// The frames are stacked on their marker. The sync pattern is among the columns that stay steady.
#include "dsp/scan/framing.h"

#include "dsp/memory.h"
#include "dsp/numbers.h"
#include "dsp/pcm/data_run.h"
#include "dsp/scan/cadence.h"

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

struct column {
    uint32_t ones, flips; // the latter from one frame to the next
    bool is_steady, is_fill;
};

struct stack {
    struct cadence cadence;
    size_t frames, frame_bits;
    struct column columns[MAX_FRAME_BITS]; // from the marker's first bit on
    uint16_t uses[MARKER_VALUES + 1];      // how often each steady window comes in a frame
};

static struct column *column_at(struct stack *stack, size_t place)
{
    while (place >= stack->frame_bits)
        place -= stack->frame_bits;
    return &stack->columns[place];
}

static uint64_t usual_bits(struct stack *stack, size_t first, size_t count)
{
    uint64_t bits = 0;
    for (size_t place = first; place < first + count; place++)
        bits = bits << 1 | (column_at(stack, place)->ones > stack->frames / 2);
    return bits;
}

static size_t steady_bits_from(struct stack *stack, size_t first, size_t most)
{
    size_t count = 0;
    while (count < most && column_at(stack, first + count)->is_steady)
        count++;
    return count;
}

// Only frames with the marker at both ends are taken, so none has a slip.
static void stack_frames(struct stack *stack, const struct bit_list *data, struct marker marker)
{
    const size_t length = stack->frame_bits = marker.period_bits;
    const uint32_t *windows = stack->cadence.windows + MARKER_BITS - 1; // by their first bit
    stack->frames = 0;
    memset(stack->columns, 0, sizeof stack->columns);
    for (size_t first = 0; first + length + MARKER_BITS <= data->count; first++) {
        if (windows[first] != marker.value || windows[first + length] != marker.value)
            continue;
        stack->frames++;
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

static struct framing find_standard(struct stack *stack, const struct bit_list *data)
{
    struct framing best = {0};
    for (size_t index = 0; index < 2 * COUNT_OF(STANDARDS); index++) {
        struct frame_format format = STANDARDS[index / 2];
        const bool is_inverted = index % 2;
        const size_t bits = format.sync_bits;
        const uint64_t sent = format.sync_pattern ^ (is_inverted ? lowest_bits(bits) : 0);
        const struct marker marker =
            cadence_marker(&stack->cadence, (uint32_t)(sent >> (bits - MARKER_BITS)));
        if (marker.period_bits <= bits || marker.coverage < MUCH_MORE_COVERAGE * best.coverage)
            continue;
        stack_frames(stack, data, marker);
        format.frame_bits = marker.period_bits;
        if (steady_bits_from(stack, 0, bits) == bits && usual_bits(stack, 0, bits) == sent)
            best = (struct framing){format, true, is_inverted, marker.coverage};
    }
    return best;
}

static uint32_t steady_window_at(struct stack *stack, size_t first)
{
    const bool is_steady = steady_bits_from(stack, first, MARKER_BITS) == MARKER_BITS;
    return is_steady ? (uint32_t)usual_bits(stack, first, MARKER_BITS) : NO_WINDOW;
}

// Fill is steady too, but is all of one value or comes more than once in a frame.
static void mark_fill(struct stack *stack)
{
    for (size_t first = 0; first < stack->frame_bits; first++)
        stack->uses[steady_window_at(stack, first)]++;
    for (size_t first = 0; first < stack->frame_bits; first++) {
        const uint32_t value = steady_window_at(stack, first);
        const bool is_plain = value == 0 || value == MARKER_VALUES - 1;
        if (value != NO_WINDOW && (is_plain || stack->uses[value] > 1))
            for (size_t place = first; place < first + MARKER_BITS; place++)
                column_at(stack, place)->is_fill = true;
    }
}

static bool could_be_sync(struct stack *stack, size_t place)
{
    return column_at(stack, place)->is_steady && !column_at(stack, place)->is_fill;
}

// How far after `first` a counter ends, whose last bit alternates; or 0.
static size_t bits_to_end_of_counter(struct stack *stack, size_t first, size_t steady_bits)
{
    if (stack->frames < FEWEST_FRAMES_FOR_COUNTER)
        return 0;
    for (size_t bits = steady_bits + 1; bits <= steady_bits + LONGEST_COUNTER_BITS; bits++)
        if (column_at(stack, first + bits - 1)->flips >= stack->frames - 1 - stack->frames / 12)
            return bits;
    return 0;
}

struct candidate {
    size_t first, bits;
    size_t merit;
};

// The pattern is taken to begin where the steady bits do. After it may come fill, or the upper bits
// of a counter, which must be left out since they will change. Lengths are then whole bytes.
static struct candidate candidate_at(struct stack *stack, size_t first)
{
    const size_t most = fewer(MAX_SYNC_BITS + 1, stack->frame_bits - 1);
    size_t bits = steady_bits_from(stack, first, most);
    if (bits < MIN_SYNC_BITS)
        return (struct candidate){0};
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
    // A counter usually follows the sync, which so counts for a constant word of twice its length.
    return (struct candidate){first, bits, counter_end > 0 ? 2 * bits + 1 : bits};
}

// Leaves the frames stacked on the marker, if there is one.
static struct marker stack_on_best_marker(struct stack *stack, const struct bit_list *data)
{
    for (size_t least_period_bits = 0;;) {
        const struct marker marker = cadence_best_marker(&stack->cadence, least_period_bits);
        if (marker.coverage == 0)
            return marker;
        stack_frames(stack, data, marker);
        if (marker.period_bits > LONGEST_IDLE_WORD_BITS ||
            steady_bits_from(stack, 0, marker.period_bits) < marker.period_bits)
            return marker;
        least_period_bits = marker.period_bits + 1;
    }
}

static struct framing find_other(struct stack *stack, const struct bit_list *data)
{
    const struct marker marker = stack_on_best_marker(stack, data);
    if (marker.coverage == 0)
        return (struct framing){0};
    mark_fill(stack);
    struct candidate best = {.bits = MARKER_BITS}; // the marker itself will do
    for (size_t first = 1; first <= stack->frame_bits; first++) {
        if (could_be_sync(stack, first - 1) || !could_be_sync(stack, first))
            continue;
        const struct candidate candidate = candidate_at(stack, first);
        best = candidate.merit > best.merit ? candidate : best;
    }
    return (struct framing){
        .format = {usual_bits(stack, best.first, best.bits), best.bits, stack->frame_bits},
        .coverage = marker.coverage,
    };
}

bool framing_find(const struct bit_list *data, struct framing *framing, struct error *error)
{
    struct stack *stack = allocate_aligned(sizeof *stack, error);
    if (!stack)
        return false;
    cadence_measure(&stack->cadence, data);
    *framing = find_standard(stack, data);
    if (!framing->is_standard)
        *framing = find_other(stack, data);
    free(stack);
    return true;
}
