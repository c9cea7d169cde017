#include "dsp/diversity/best_source.h"

#include "dsp/base/numbers.h"
#include "dsp/cpm/bit_counter.h"
#include "dsp/diversity/slips.h"
#include "dsp/diversity/view.h"

// Of the mean t^2. A receiver without lock gives under 0.005, and one with an error rate of 0.4
// gives 0.04.
static const float LEAST_QUALITY = 0.02f;
// Each stream's LLRs count this much less than those of the one before, so the first wins a tie.
static const float TIE_BREAK = 1e-4f;

enum {
    OUTPUT_LAG_BLOCKS = 16, // so that a slip is noticed before its bits go out
    RECORD_BLOCKS = 32,
    PLACE_BLOCKS = 64,
    BREAK_BITS = 3 * BLOCK_BITS, // zeros that stand for a break of unknown length
};

struct block_record {
    int64_t firsts[MAX_INPUTS];
    float signs[MAX_INPUTS]; // 0 leaves the stream out
    int first_used;
};

// It has no pointers, so that a flush can copy it.
struct selector_state {
    struct antenna_set set;
    int64_t output_blocks;
    struct block_record records[RECORD_BLOCKS];
    struct slip_tests tests;
    float sizes[MAX_INPUTS]; // of the LLRs that went into the output, since the last view
    // A search reads no further back, or fill would still match where the stream no longer does.
    int64_t break_bits[MAX_INPUTS];
};

struct stream {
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
    struct bit_line lines[MAX_INPUTS];
    struct stream streams[MAX_INPUTS];
    struct view_meter meter;
    int64_t given_bits, last_bit; // the output ends at the latter while it is flushed
};

static struct compared_streams compared(struct best_source *self)
{
    return (struct compared_streams){&self->state.tests, &self->state.set, self->lines};
}

// ---- The analysis

static void leave_out(void *context, int input)
{
    struct selector_state *state = &((struct best_source *)context)->state;
    for (int block = 0; block < RECORD_BLOCKS; block++)
        state->records[block].signs[input] = 0;
    state->break_bits[input] =
        bit_at(antenna_position(&state->set, input, state->set.analysed_blocks));
}

static void update_view(struct best_source *self)
{
    struct selector_state *state = &self->state;
    struct antenna_set *set = &state->set;
    const struct stream_trust *each = state->tests.each;
    struct diversity_view view = {.input_count = (size_t)set->count};
    for (int index = 0; index < set->count; index++) {
        const struct stream_sums *sums = &each[index].sums;
        const struct bit_line *line = &self->lines[index];
        const int64_t next =
            bit_at(antenna_position(set, index, set->analysed_blocks - TRACKING_BLOCKS));
        view.inputs[index] = (struct input_view){
            antenna_role(set, index, next < line->written),
            .error_rate = line->is_unrated ? 0 : sums->errors / sums->bits,
            .share = state->sizes[index], .delay_bits = antenna_arrival_bits(&set->each[index])};
        state->sizes[index] = 0;
        if (antenna_is_used(set, index) && !set->has_dispute &&
            sums->quality > each[set->strongest].sums.quality)
            set->strongest = index;
    }
    const struct stream_sums *best = &each[set->strongest].sums;
    set->has_signal = best->quality > LEAST_QUALITY * best->bits;
    if (set->analysed_blocks * BLOCK_BITS <= self->last_bit)
        view_meter_take(&self->meter, &view, TRACKING_BLOCKS * BLOCK_BITS);
}

static void analyse_block(struct best_source *self)
{
    struct antenna_set *set = &self->state.set;
    struct block_record *record = &RING_AT(self->state.records, set->analysed_blocks);
    record->first_used = antenna_first_used(set);
    for (int index = 0; index < set->count; index++) {
        record->firsts[index] = bit_at(antenna_position(set, index, set->analysed_blocks));
        record->signs[index] = (float)antenna_is_used(set, index) *
                               (set->each[index].track.is_inverted ? -1.0f : 1.0f);
    }
    const int slipped = slips_take_block(compared(self));
    if (slipped != NO_INPUT)
        leave_out(self, slipped);
    if (++set->analysed_blocks % TRACKING_BLOCKS == 0) {
        update_view(self);
        slips_update(compared(self));
    }
}

// ---- The output

// In a flush, the streams in use may end before another is chosen that goes on for longer.
static void fill_up_to(struct best_source *self, int64_t end_bit)
{
    static const float NOTHING[BLOCK_BITS];
    for (size_t count; self->given_bits < end_bit; self->given_bits += (int64_t)count) {
        count = fewer(BLOCK_BITS, (size_t)(end_bit - self->given_bits));
        bit_sink_take(&self->settings.sink,
                      &(struct soft_bits){.first_bit = (uint64_t)self->given_bits,
                                          .first_sample = (double)self->given_bits,
                                          .samples_per_bit = 1,
                                          .count = count,
                                          .soft = NOTHING});
    }
}

static void output_block(struct best_source *self)
{
    struct selector_state *state = &self->state;
    const int64_t block = state->output_blocks++, first = block * BLOCK_BITS;
    const struct block_record *record = &RING_AT(state->records, block);
    if (first < self->last_bit)
        fill_up_to(self, first);
    const int64_t from = self->given_bits - first;
    const int64_t until = (int64_t)fmin(BLOCK_BITS, (double)(self->last_bit - first));
    if (until <= from || from < 0)
        return;
    float sums[BLOCK_BITS] = {0}, size = 0;
    for (int index = 0; index < state->set.count; index++) {
        const struct bit_line *line = &self->lines[index];
        const float factor = record->signs[index] * (1 - TIE_BREAK * (float)index);
        float llrs[BLOCK_BITS];
        bit_line_read(line, line->llrs, record->firsts[index], BLOCK_BITS, llrs);
        for (int at = 0; at < BLOCK_BITS; at++) {
            sums[at] += factor * llrs[at];
            state->sizes[index] += fabsf(factor * llrs[at]);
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
    return ((const struct best_source *)context)->lines[input].written * SAMPLES_PER_BIT;
}

// The sum of t^2. An unrated stream has no other way to show a fade than to stand still.
static float quality_of(const struct best_source *self, struct span span)
{
    const struct bit_line *line = &self->lines[span.antenna];
    const size_t count = fewer((size_t)span.blocks * BLOCK_BITS, BIT_PROBE_BITS);
    float means[BIT_PROBE_BITS], sum = 0;
    bit_line_read(line, line->means, bit_at((double)span.first), count, means);
    bool moves = !line->is_unrated;
    for (size_t at = 0; at < count; at++) {
        sum += squared(means[at]);
        moves |= at > 0 && means[at] * means[at - 1] < 0;
    }
    return moves ? sum : 0;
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

static struct searched_bits searched_bits_of(const struct best_source *self, struct span span)
{
    return (struct searched_bits){&self->lines[span.antenna], self->state.break_bits[span.antenna],
                                  bit_at((double)span.first) + BIT_PROBE_BITS};
}

static struct delay_match search(void *context, struct span reference, struct span other,
                                 int64_t reach_bits)
{
    struct best_source *self = context;
    const struct antenna_set *set = &self->state.set;
    // In a fade, only an earlier frame could match, and the delay that is known is worth more. A
    // match moves the other stream, which must not follow a guess.
    struct stream_trust *each = self->state.tests.each;
    if (set->each[reference.antenna].group == set->each[other.antenna].group &&
        (!has_lock(self, reference) || !has_lock(self, other) ||
         (each[reference.antenna].is_guessed && !each[other.antenna].is_guessed &&
          !set->has_dispute)))
        return (struct delay_match){.is_ambiguous = true};
    const struct bit_match match = bit_search(self->correlator, searched_bits_of(self, reference),
                                              searched_bits_of(self, other), reach_bits);
    if (match.delay.is_found && !set->has_dispute) {
        each[other.antenna].unclaimed_rate = match.unclaimed_rate;
        each[other.antenna].is_guessed = match.delay.is_ambiguous;
    }
    return match.delay;
}

static void advance(void *context)
{
    struct best_source *self = context;
    analyse_block(self);
    if (self->state.output_blocks + OUTPUT_LAG_BLOCKS < self->state.set.analysed_blocks)
        output_block(self);
}

static bool ends_dispute(void *context)
{
    return slips_end_dispute(compared(context));
}

static bool blames_strongest(void *context, double jump_samples, bool is_suspected)
{
    return slips_blame_strongest(compared(context), jump_samples, is_suspected);
}

static const struct alignment_method METHOD = {.probe_blocks = BIT_PROBE_BITS / BLOCK_BITS,
                                               .ahead_blocks = 1,
                                               .doubts_lock = true,
                                               .end_of = end_of,
                                               .signal_sigmas = signal_sigmas,
                                               .has_lock = has_lock,
                                               .search = search,
                                               .advance = advance,
                                               .ends_dispute = ends_dispute,
                                               .leave_out = leave_out,
                                               .blames_strongest = blames_strongest};

// ---- The interface

static int64_t shortfall_bits(const struct best_source *self, int input)
{
    return bit_at((double)alignment_needs(&self->alignment, input)) + 1 -
           self->lines[input].written;
}

// A gap's zeros are written only as they are needed, or they could overrun the line.
static bool write_zeros(struct best_source *self, int input)
{
    struct stream *stream = &self->streams[input];
    const int64_t room = shortfall_bits(self, input) + (int64_t)self->alignment.fill_ahead_bits;
    const int64_t count = (int64_t)fewer(stream->zeros_left, room > 0 ? (size_t)room : 0);
    bit_line_write(&self->lines[input], NULL, count);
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
        bit_line_write(&self->lines[input], (const bit_sample *)samples + done, (int64_t)taken);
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
        self->state.break_bits[input] = self->lines[input].written;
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
                        (self->lines[input].written - self->given_bits) * SAMPLES_PER_BIT);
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

// A stream's delay changes only by jumps, so the last says more than a mean over the run.
static struct diversity_view view(const struct diversity *base, enum view_span span)
{
    const struct best_source *self = (const struct best_source *)base;
    const struct antenna *each = self->state.set.each, *first = NULL;
    struct diversity_view view = view_meter_read(&self->meter, span);
    for (size_t input = 0; span == VIEW_WHOLE_RUN && input < view.input_count; input++) {
        if (!view.inputs[input].has_delay)
            continue;
        first = first ? first : &each[input];
        view.inputs[input].delay_bits =
            antenna_arrival_bits(&each[input]) - antenna_arrival_bits(first);
    }
    return view;
}

static void destroy(struct diversity *base)
{
    struct best_source *self = (struct best_source *)base;
    correlator_fft_destroy(self->correlator);
    for (int input = 0; input < MAX_INPUTS; input++)
        bit_line_close(&self->lines[input]);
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
        worked = bit_line_open(&self->lines[input], self->alignment.line_bits,
                               settings->is_unrated[input], error);
    if (worked && (self->correlator = correlator_fft_create(BIT_PROBE_BITS, error)))
        return &self->base;
    destroy(&self->base);
    return NULL;
}
