#include "dsp/diversity/best_source.h"

#include "dsp/base/numbers.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/diversity/bit_line.h"
#include "dsp/diversity/view.h"

// Page's test adds up the disagreeing bits beyond those allowed. A slip between two good streams
// reaches this in 25 bits, and chance does in under 1 of 10^8 tries.
static const float MISMATCH_LIMIT = 12;
// Of the mean t^2. A receiver without lock gives under 0.005, and one with an error rate of 0.4
// gives 0.04.
static const float LEAST_QUALITY = 0.02f;
static const float LOCKED_QUALITY = 0.5f; // for a span to count as proof; an error rate of 0.15
// A stream's doubt is the errors that it has claimed lately. A slip comes in a fade, but may show
// only when another stream is there to compare with.
static const float DOUBT_KEPT_PER_BLOCK = 0.999f;
// Each stream's LLRs count this much less than those of the one before, so the first wins a tie.
static const float TIE_BREAK = 1e-4f;

enum {
    OUTPUT_LAG_BLOCKS = 16, // so that a slip is noticed before its bits go out
    RECORD_BLOCKS = 32,
    PLACE_BLOCKS = 64,
    VIEW_BLOCKS = 16,
    BREAK_BITS = 3 * BLOCK_BITS, // zeros that stand for a break of unknown length
};

struct block_record {
    int64_t firsts[MAX_INPUTS];
    float signs[MAX_INPUTS]; // 0 leaves the stream out
    int first_used;
};

struct stream_sums {
    float quality, errors, bits; // since the last view: of t^2, of the claimed errors, and of 1
    float size;                  // of the LLRs that went into the output
};

// It has no pointers, so that a flush can copy it.
struct selector_state {
    struct antenna_set set;
    int64_t output_blocks;
    struct block_record records[RECORD_BLOCKS];
    struct stream_sums sums[MAX_INPUTS];
    float doubts[MAX_INPUTS];
};

struct stream {
    struct bit_line line;
    int64_t origin_bit; // the input's bit at the line's bit 0
    uint64_t zeros_left;
    int64_t zeros_written;
};

struct best_source {
    struct diversity base;
    struct best_source_settings settings;
    struct selector_state state, saved;
    struct alignment alignment;
    struct correlator_fft *correlator;
    struct stream streams[MAX_INPUTS];
    struct view_meter meter;
    int64_t given_bits, last_bit; // the output ends at the latter while it is flushed
};

static int64_t bit_at(double sample)
{
    return (int64_t)floor(sample / SAMPLES_PER_BIT + 0.5);
}

// ---- The analysis

// The first is to blame for a mismatch if no other stream sides with it, and if either several
// disagree or it has lately claimed more errors.
static void set_apart_mismatches(struct selector_state *state)
{
    struct antenna_set *set = &state->set;
    unsigned mismatched = 0;
    int against = 0, siding = 0;
    bool is_worse = false;
    for (int index = 0; index < set->count; index++) {
        const float mismatch = set->each[index].mismatch;
        if (!antenna_is_used(set, index) || index == set->strongest)
            continue;
        against += mismatch > MISMATCH_LIMIT / 4;
        siding +=
            mismatch == 0 && state->sums[index].quality > LOCKED_QUALITY * state->sums[index].bits;
        mismatched |= (unsigned)(mismatch > MISMATCH_LIMIT) << index;
        is_worse |=
            mismatch > MISMATCH_LIMIT && state->doubts[set->strongest] > state->doubts[index] + 1;
    }
    if (mismatched && siding == 0 && (is_worse || against > 1))
        mismatched = 1U << set->strongest;
    for (int index = 0; mismatched && index < set->count; index++) {
        set->each[index].mismatch = 0;
        if (!(mismatched >> index & 1))
            continue;
        antenna_set_apart(set, index);
        for (int block = 0; block < RECORD_BLOCKS; block++)
            state->records[block].signs[index] = 0;
    }
}

static void update_view(struct best_source *self)
{
    struct selector_state *state = &self->state;
    struct antenna_set *set = &state->set;
    struct diversity_view view = {.input_count = (size_t)set->count};
    for (int index = 0; index < set->count; index++) {
        const struct stream_sums *sums = &state->sums[index];
        const struct stream *stream = &self->streams[index];
        const int64_t next =
            bit_at(antenna_position(set, index, set->analysed_blocks - VIEW_BLOCKS));
        const enum input_role role = antenna_role(set, index, next < stream->line.written);
        view.inputs[index] = (struct input_view){
            role, .error_rate = stream->line.is_unrated ? 0 : sums->errors / sums->bits,
            .share = sums->size, .delay_bits = antenna_arrival_bits(&set->each[index])};
        if (antenna_is_used(set, index) && sums->quality > state->sums[set->strongest].quality)
            set->strongest = index;
    }
    const struct stream_sums *best = &state->sums[set->strongest];
    set->has_signal = best->quality > LEAST_QUALITY * best->bits;
    if (set->analysed_blocks * BLOCK_BITS <= self->last_bit)
        view_meter_take(&self->meter, &view, VIEW_BLOCKS * BLOCK_BITS);
    memset(state->sums, 0, sizeof state->sums);
}

static void analyse_block(struct best_source *self)
{
    struct selector_state *state = &self->state;
    struct antenna_set *set = &state->set;
    struct block_record *record = &RING_AT(state->records, set->analysed_blocks);
    float means[MAX_INPUTS][BLOCK_BITS];
    record->first_used = antenna_first_used(set);
    for (int index = 0; index < set->count; index++) {
        const struct bit_line *line = &self->streams[index].line;
        record->firsts[index] = bit_at(antenna_position(set, index, set->analysed_blocks));
        record->signs[index] = (float)antenna_is_used(set, index) *
                               (set->each[index].track.is_inverted ? -1.0f : 1.0f);
        bit_line_read(line, line->means, record->firsts[index], BLOCK_BITS, means[index]);
        float errors = 0;
        for (int at = 0; at < BLOCK_BITS; at++) {
            state->sums[index].quality += squared(means[index][at]);
            errors += (1 - fabsf(means[index][at])) / 2;
        }
        state->sums[index].errors += errors;
        state->sums[index].bits += BLOCK_BITS;
        state->doubts[index] = DOUBT_KEPT_PER_BLOCK * state->doubts[index] + errors + 1e-9f;
    }
    for (int index = 0, best = set->strongest; index < set->count; index++) {
        if (index == best || record->signs[index] == 0)
            continue;
        const struct agreement sums = agreement_of(
            means[index], means[best], BLOCK_BITS, record->signs[index] * record->signs[best],
            self->streams[index].line.is_unrated || self->streams[best].line.is_unrated);
        set->each[index].mismatch =
            larger(set->each[index].mismatch + sums.disagreeing - sums.allowed, 0);
    }
    set_apart_mismatches(state);
    if (++set->analysed_blocks % VIEW_BLOCKS == 0)
        update_view(self);
}

// ---- The output

static void output_block(struct best_source *self)
{
    struct selector_state *state = &self->state;
    const int64_t block = state->output_blocks++, first = block * BLOCK_BITS;
    const struct block_record *record = &RING_AT(state->records, block);
    const int64_t from = self->given_bits - first;
    const int64_t until = (int64_t)fmin(BLOCK_BITS, (double)(self->last_bit - first));
    if (until <= from)
        return;
    float sums[BLOCK_BITS] = {0}, size = 0;
    for (int index = 0; index < state->set.count; index++) {
        const struct bit_line *line = &self->streams[index].line;
        const float factor = record->signs[index] * (1 - TIE_BREAK * (float)index);
        float llrs[BLOCK_BITS];
        bit_line_read(line, line->llrs, record->firsts[index], BLOCK_BITS, llrs);
        for (int at = 0; at < BLOCK_BITS; at++) {
            sums[at] += factor * llrs[at];
            state->sums[index].size += fabsf(factor * llrs[at]);
        }
    }
    for (int64_t at = from; at < until; at++)
        size += fabsf(sums[at]) / (float)(until - from);
    if (block % PLACE_BLOCKS == 0 && from == 0) {
        const int input = record->first_used;
        self->settings.place(
            self->settings.sink.context,
            (struct input_place){
                input, (double)(record->firsts[input] + self->streams[input].origin_bit)});
    }
    const bool is_locked = squared(size / 2) > LEAST_QUALITY;
    bit_sink_take(
        &self->settings.sink,
        &(struct soft_bits){.first_bit = (uint64_t)self->given_bits,
                            .first_sample = (double)self->given_bits,
                            .samples_per_bit = 1,
                            .count = (size_t)(until - from),
                            .soft = sums + from,
                            .link = {is_locked, size > 0, .llr_scale = is_locked ? 1 : 0}});
    self->given_bits = first + until;
}

// ---- What the alignment asks of the streams

static int64_t end_of(const void *context, int input, bool is_flushing)
{
    (void)is_flushing;
    return ((const struct best_source *)context)->streams[input].line.written * SAMPLES_PER_BIT;
}

// The sum of t^2.
static float quality_of(const struct best_source *self, struct span span)
{
    const struct bit_line *line = &self->streams[span.antenna].line;
    const size_t count = fewer((size_t)span.blocks * BLOCK_BITS, BIT_PROBE_BITS);
    float means[BIT_PROBE_BITS], sum = 0;
    bit_line_read(line, line->means, bit_at((double)span.first), count, means);
    for (size_t at = 0; at < count; at++)
        sum += squared(means[at]);
    return sum;
}

// It is scaled so that a probe from a receiver without lock counts as no signal.
static float signal_sigmas(void *context, struct span span)
{
    return sqrtf(quality_of(context, span)) / 2;
}

static bool has_lock(void *context, struct span span)
{
    return quality_of(context, span) > LOCKED_QUALITY * BIT_PROBE_BITS / 4;
}

static struct delay_match search(void *context, struct span reference, struct span other,
                                 int64_t reach_bits)
{
    struct best_source *self = context;
    return bit_search(self->correlator,
                      (struct searched_bits){&self->streams[reference.antenna].line,
                                             bit_at((double)reference.first) + BIT_PROBE_BITS},
                      (struct searched_bits){&self->streams[other.antenna].line,
                                             bit_at((double)other.first) + BIT_PROBE_BITS},
                      reach_bits);
}

static void advance(void *context)
{
    struct best_source *self = context;
    analyse_block(self);
    if (self->state.output_blocks + OUTPUT_LAG_BLOCKS < self->state.set.analysed_blocks)
        output_block(self);
}

static const struct alignment_method METHOD = {.probe_blocks = BIT_PROBE_BITS / BLOCK_BITS,
                                               .ahead_blocks = 1,
                                               .doubts_lock = true,
                                               .end_of = end_of,
                                               .signal_sigmas = signal_sigmas,
                                               .has_lock = has_lock,
                                               .search = search,
                                               .advance = advance};

// ---- The interface

static int64_t shortfall_bits(const struct best_source *self, int input)
{
    return bit_at((double)alignment_needs(&self->alignment, input)) + 1 -
           self->streams[input].line.written;
}

// A gap's zeros are written only as they are needed, or they could overrun the line.
static bool write_zeros(struct best_source *self, int input)
{
    struct stream *stream = &self->streams[input];
    const int64_t room = shortfall_bits(self, input) + (int64_t)self->alignment.fill_ahead_bits;
    const int64_t count = (int64_t)fewer(stream->zeros_left, room > 0 ? (size_t)room : 0);
    bit_line_write(&stream->line, NULL, count);
    stream->zeros_left -= (uint64_t)count;
    stream->zeros_written += count;
    if (count > 0)
        alignment_note_samples(&self->alignment, input);
    return count > 0;
}

// A wrong count from a sender must not flood the outputs.
static void skip_common_gap(struct best_source *self)
{
    uint64_t common = UINT64_MAX;
    for (int input = 0; input < self->settings.inputs; input++) {
        const struct stream *stream = &self->streams[input];
        if (!self->state.set.each[input].is_away)
            common =
                (double)stream->zeros_written < LONGEST_FILLED_LOSS_S * self->settings.bit_rate_hz
                    ? 0
                    : fewer(common, stream->zeros_left);
    }
    for (int input = 0; common != UINT64_MAX && input < self->settings.inputs; input++) {
        const uint64_t skipped = self->state.set.each[input].is_away ? 0 : common;
        self->streams[input].zeros_left -= skipped;
        self->streams[input].origin_bit += (int64_t)skipped;
    }
}

static void run(struct best_source *self)
{
    for (bool has_written = true; has_written;) {
        alignment_run(&self->alignment);
        has_written = false;
        for (int input = 0; input < self->settings.inputs; input++)
            has_written |= self->streams[input].zeros_left > 0 && write_zeros(self, input);
        if (has_written)
            skip_common_gap(self);
    }
}

static int awaited(const struct diversity *base)
{
    const struct best_source *self = (const struct best_source *)base;
    int neediest = NO_INPUT;
    for (int input = 0; input < self->settings.inputs; input++)
        if (!self->state.set.each[input].is_away &&
            (neediest == NO_INPUT || shortfall_bits(self, input) > shortfall_bits(self, neediest)))
            neediest = input;
    return neediest;
}

static size_t push(struct diversity *base, int input, const void *samples, size_t count)
{
    struct best_source *self = (struct best_source *)base;
    struct stream *stream = &self->streams[input];
    size_t done = 0;
    for (int64_t room;
         done < count && stream->zeros_left == 0 &&
         (room = shortfall_bits(self, input) + (int64_t)self->alignment.fill_ahead_bits) > 0;) {
        const size_t taken = fewer(count - done, (size_t)room);
        bit_line_write(&stream->line, (const bit_sample *)samples + done, (int64_t)taken);
        done += taken;
        stream->zeros_written = 0;
        alignment_note_samples(&self->alignment, input);
        run(self);
    }
    return done;
}

static void lose(struct diversity *base, int input, uint64_t count)
{
    struct best_source *self = (struct best_source *)base;
    if (count == 0) {
        alignment_restart(&self->alignment, input);
        self->streams[input].origin_bit -= BREAK_BITS;
    }
    self->streams[input].zeros_left += count == 0 ? BREAK_BITS : count;
    run(self);
}

static void set_away(struct diversity *base, int input)
{
    struct best_source *self = (struct best_source *)base;
    self->state.set.each[input].is_away = true;
    run(self);
}

static bool is_away(const struct diversity *base, int input)
{
    return ((const struct best_source *)base)->state.set.each[input].is_away;
}

static void take_back(struct diversity *base, int input)
{
    struct best_source *self = (struct best_source *)base;
    alignment_take_back(&self->alignment, input,
                        (self->streams[input].line.written - self->given_bits) * SAMPLES_PER_BIT);
    run(self);
}

static void set_arrival(struct diversity *base, int input, struct input_arrival arrival)
{
    struct best_source *self = (struct best_source *)base;
    const double bits = arrival.first_sample_s * self->settings.bit_rate_hz +
                        (double)self->streams[input].origin_bit;
    alignment_set_arrival(&self->alignment, input, rint(bits) * SAMPLES_PER_BIT, arrival.late_s);
}

static void flush(struct diversity *base)
{
    struct best_source *self = (struct best_source *)base;
    self->saved = self->state;
    while (self->state.output_blocks * BLOCK_SAMPLES < alignment_end(&self->alignment).of_any) {
        self->last_bit = bit_at((double)alignment_end(&self->alignment).of_used);
        alignment_step(&self->alignment);
    }
    self->last_bit = INT64_MAX;
    self->state = self->saved;
}

static struct diversity_view view(const struct diversity *base, enum view_span span)
{
    return view_meter_read(&((const struct best_source *)base)->meter, span);
}

static void destroy(struct diversity *base)
{
    struct best_source *self = (struct best_source *)base;
    correlator_fft_destroy(self->correlator);
    for (int input = 0; input < MAX_INPUTS; input++)
        bit_line_close(&self->streams[input].line);
    free(self);
}

struct diversity *best_source_create(const struct best_source_settings *settings,
                                     struct error *error)
{
    struct best_source *self = allocate_aligned(sizeof *self, error);
    if (!self)
        return NULL;
    self->base = (struct diversity){awaited,   push,        lose,  NULL, set_away, is_away,
                                    take_back, set_arrival, flush, view, destroy};
    self->settings = *settings;
    self->alignment =
        alignment_make(&METHOD, self, &self->state.set, settings->inputs, settings->limits);
    self->last_bit = INT64_MAX;
    self->meter.latest.input_count = (size_t)settings->inputs;
    bool worked = true;
    for (int input = 0; worked && input < settings->inputs; input++)
        worked = bit_line_open(&self->streams[input].line, self->alignment.line_bits,
                               settings->is_unrated[input], error);
    if (worked && (self->correlator = correlator_fft_create(BIT_PROBE_BITS, error)))
        return &self->base;
    destroy(&self->base);
    return NULL;
}
