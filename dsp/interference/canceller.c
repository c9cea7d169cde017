// The notch's design, and the canceller on the CPU. Segments wait in a ring, and are changed there.
#include "dsp/interference/canceller.h"

#include <float.h>

#include "dsp/base/memory.h"
#include "dsp/interference/kernels.h"

enum {
    HELD_SEGMENTS = 2 * NOTCH_BLOCK_SEGMENTS // whole blocks, so that none wraps around
};

// Free of pointers, so that it can be copied; all zeros is a cold start.
struct canceller_state {
    RING(struct segment_samples, segments, HELD_SEGMENTS);
    RING(struct segment_level, levels, HELD_SEGMENTS);
    RING(float, afc_offsets_bit_rates, HELD_SEGMENTS);
    struct notch_history history;
    int64_t alert_end_block;    // all blocks before this are analysed
    int64_t next_regular_probe; // the earliest block that may be one
    int64_t written_segments, ready_segments, read_segments;
    struct removal removal;
};

struct canceller {
    _Alignas(CACHE_LINE_BYTES) struct canceller_state state;
    _Alignas(CACHE_LINE_BYTES) struct canceller_state saved;
    struct notch_workspace work;
    struct line_envelope envelopes[MAX_LINES];
    struct notch_design design;
    struct canceller_settings settings;
    const struct interference_kernels *kernels;
};

void notch_design_make(struct notch_design *design, const struct canceller_settings *settings)
{
    channel_filter_design(&design->filter, settings->half_width_bit_rates);
    const float *taps = design->filter.from_middle;
    // The taps are symmetric, so the response is a series of cosines, and one period holds them
    // all.
    float cosines[NOTCH_BINS];
    for (int bin = 0; settings->notches && bin <= NOTCH_BINS / 2; bin++)
        cosines[bin] = cosines[(NOTCH_BINS - bin) % NOTCH_BINS] =
            cosf(2 * PI_F * (float)bin / NOTCH_BINS);
    for (unsigned bin = 0; settings->notches && bin <= NOTCH_BINS / 2; bin++) {
        float sum = 0;
        for (unsigned away = 1; away <= FILTER_REACH_SAMPLES; away++)
            sum += taps[away] * cosines[bin * away % NOTCH_BINS];
        design->power_gains[bin] = design->power_gains[(NOTCH_BINS - bin) % NOTCH_BINS] =
            squared(taps[0] + 2 * sum);
    }
}

struct canceller *canceller_create(const struct canceller_settings *settings, enum simd_level simd,
                                   struct error *error)
{
    struct canceller *canceller = allocate_aligned(sizeof *canceller, error);
    if (canceller) {
        canceller->settings = *settings;
        canceller->kernels = interference_kernels_for(simd);
        canceller->work.kernels = base_kernels_for(simd);
        notch_design_make(&canceller->design, settings);
    }
    return canceller;
}

// ---- The blanker

// Returns how many samples it blanked.
static unsigned blank_pulses(struct segment_samples *segment, float level,
                             const struct filter_taps *filter)
{
    float complex pulses[SEGMENT_SAMPLES];
    float harm = 0;
    for (int bit = 0; bit < SEGMENT_BITS; bit++) {
        float complex samples[SAMPLES_PER_BIT];
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            samples[i] = complex_of(segment->re[i][bit], segment->im[i][bit]);
        blanker_pick_pulse(samples, level, &pulses[(size_t)bit * SAMPLES_PER_BIT]);
        harm += blanker_harm(pulses, bit, filter);
    }
    unsigned blanked = 0;
    for (int at = 0; harm > 0 && at < SEGMENT_SAMPLES; at++) {
        if (power_of(pulses[at]) == 0)
            continue;
        segment->re[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT] = 0;
        segment->im[at % SAMPLES_PER_BIT][at / SAMPLES_PER_BIT] = 0;
        blanked++;
    }
    return blanked;
}

// The level comes from the segments between `first` and `last`.
static void blank_segment(struct canceller *canceller, int64_t index, int64_t first, int64_t last,
                          float least_level)
{
    struct canceller_state *state = &canceller->state;
    const float level =
        larger(blanker_level(state->levels, HELD_SEGMENTS - 1, index, first, last), least_level);
    struct segment_level *own = &RING_AT(state->levels, index);
    if (own->clear_above <= level)
        return;
    struct segment_samples *segment = &RING_AT(state->segments, index);
    state->removal.blanked_samples += blank_pulses(segment, level, &canceller->design.filter);
    const struct segment_level blanked = canceller->kernels->measure_level(segment, segment);
    own->mean = blanked.mean;
    own->deviation = blanked.deviation;
}

static float bit_power(const struct segment_samples *segment, int bit)
{
    float sum = 0;
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        sum += squared(segment->re[i][bit]) + squared(segment->im[i][bit]);
    return sum / SAMPLES_PER_BIT;
}

// For a block whose tones have been removed.
static void blank_again(struct canceller *canceller, int64_t first, int64_t last)
{
    struct canceller_state *state = &canceller->state;
    // The next block's first segments still need the levels with the tones in.
    struct segment_level with_tones[NOTCH_BLOCK_SEGMENTS];
    memcpy(with_tones, &RING_AT(state->levels, first), sizeof with_tones);
    for (int64_t index = first; index <= last; index++) {
        struct segment_samples *segment = &RING_AT(state->segments, index);
        RING_AT(state->levels, index) = canceller->kernels->measure_level(segment, segment);
    }
    for (int64_t index = first; index <= last; index++) {
        const int edge = blanker_edge_bit(index, first, last);
        blank_segment(canceller, index, first, last,
                      edge < 0 ? 0 : bit_power(&RING_AT(state->segments, index), edge));
    }
    memcpy(&RING_AT(state->levels, first), with_tones, sizeof with_tones);
}

// ---- The notch

// Each line takes its time. So after a block with many, as a repeating word has, the CPU leaves out
// three regular probes for every four lines. Probes then take about as long as on random data.
static bool is_due(const struct canceller_state *state, int64_t block)
{
    return block < state->alert_end_block || notch_sees_a_rise(&state->history, block) ||
           (block >= state->next_regular_probe && notch_is_probe(&state->history, block));
}

static void notch_block(struct canceller *canceller, int64_t block)
{
    struct canceller_state *state = &canceller->state;
    const int64_t first = block * NOTCH_BLOCK_SEGMENTS;
    const int64_t last = first + NOTCH_BLOCK_SEGMENTS - 1;
    struct block_level level = {0};
    for (int64_t index = first; index <= last; index++) {
        level.deviation += RING_AT(state->levels, index).deviation / NOTCH_BLOCK_SEGMENTS;
        level.power += RING_AT(state->levels, index).mean / NOTCH_BLOCK_SEGMENTS;
    }
    RING_AT(state->history.levels, block) = level;

    struct segment_samples *segments = &RING_AT(state->segments, first);
    struct block_lines *found = &RING_AT(state->history.blocks, block);
    *found =
        (struct block_lines){.afc_offset_bit_rates = RING_AT(state->afc_offsets_bit_rates,
                                                             first + NOTCH_BLOCK_SEGMENTS / 2)};
    if (level.power > FLT_MIN && is_due(state, block)) {
        canceller->kernels->analyse(&canceller->work, &canceller->design, segments, level.power,
                                    canceller->envelopes, found);
        state->next_regular_probe =
            block + (int64_t)found->count * 3 / 4 * PROBE_INTERVAL_BLOCKS + 1;
    }
    if (notch_raises_alert(&state->history, block))
        state->alert_end_block = block + NOTCH_MEMORY_BLOCKS;
    state->removal.removed_lines = 0;
    for (int line = 0; line < found->count; line++)
        state->removal.removed_lines |= (unsigned)notch_removes(&state->history, block, line)
                                        << line;
    if (!state->removal.removed_lines)
        return;

    state->removal.latest = *found;
    state->removal.notched_samples += NOTCH_BLOCK_SAMPLES;
    canceller->kernels->subtract(&canceller->work, found, canceller->envelopes,
                                 state->removal.removed_lines, level.power, segments);
    if (canceller->settings.blanks)
        blank_again(canceller, first, last);
}

// ---- The stage

void canceller_write(struct canceller *canceller, const struct segment_samples *segment,
                     float afc_offset_bit_rates)
{
    struct canceller_state *state = &canceller->state;
    const int64_t newest = state->written_segments++;
    RING_AT(state->afc_offsets_bit_rates, newest) = afc_offset_bit_rates;
    if (!canceller->settings.blanks && !canceller->settings.notches) {
        RING_AT(state->segments, newest) = *segment;
        state->ready_segments = state->written_segments;
        return;
    }
    RING_AT(state->levels, newest) =
        canceller->kernels->measure_level(segment, &RING_AT(state->segments, newest));

    const int64_t blanked = state->written_segments - BLANKER_REACH_SEGMENTS;
    if (blanked <= 0)
        return;
    if (canceller->settings.blanks)
        blank_segment(canceller, blanked - 1, 0, newest, 0);
    if (canceller->settings.notches && blanked % NOTCH_BLOCK_SEGMENTS != 0)
        return;
    if (canceller->settings.notches)
        notch_block(canceller, blanked / NOTCH_BLOCK_SEGMENTS - 1);
    state->ready_segments = blanked;
}

const struct segment_samples *canceller_next(struct canceller *canceller,
                                             float *afc_offset_bit_rates)
{
    struct canceller_state *state = &canceller->state;
    if (state->read_segments == state->ready_segments)
        return NULL;
    *afc_offset_bit_rates = RING_AT(state->afc_offsets_bit_rates, state->read_segments);
    return &RING_AT(state->segments, state->read_segments++);
}

struct interference_view interference_view_take(struct removal *removal,
                                                const struct input_rates *rates)
{
    const double sample_rate_hz = rates->sample_rate_hz / rates->step_samples;
    const double bits_per_sample = rates->bit_rate_hz / sample_rate_hz;
    struct interference_view view = {.blanked_bits = removal->blanked_samples * bits_per_sample,
                                     .notched_bits = removal->notched_samples * bits_per_sample};
    removal->blanked_samples = removal->notched_samples = 0;
    for (int line = 0; line < MAX_LINES; line++) {
        if (!(removal->removed_lines >> line & 1))
            continue;
        const double cycles = (double)line_cycles_per_sample(&removal->latest, line);
        const struct removed_tone tone = {rates->frequency_offset_hz + cycles * sample_rate_hz,
                                          10 * log10((double)removal->latest.lines[line].power)};
        size_t place = view.tone_count++;
        for (; place > 0 && view.tones[place - 1].level_dbfs < tone.level_dbfs; place--)
            view.tones[place] = view.tones[place - 1];
        view.tones[place] = tone;
    }
    return view;
}

void interference_view_add(struct interference_view *total, const struct interference_view *later)
{
    const struct interference_view earlier = *total;
    *total = *later;
    total->blanked_bits += earlier.blanked_bits;
    total->notched_bits += earlier.notched_bits;
}

struct removal *canceller_removal(struct canceller *canceller)
{
    return &canceller->state.removal;
}

static void save(void *self)
{
    struct canceller *canceller = self;
    canceller->saved = canceller->state;
}

static void restore(void *self)
{
    struct canceller *canceller = self;
    canceller->state = canceller->saved;
}

// The counts go on.
static void reset(void *self)
{
    struct canceller_state *state = &((struct canceller *)self)->state;
    const struct removal counts = {.blanked_samples = state->removal.blanked_samples,
                                   .notched_samples = state->removal.notched_samples};
    memset(state, 0, sizeof *state);
    state->removal = counts;
}

struct stage canceller_stage(struct canceller *canceller)
{
    return (struct stage){canceller, save, restore, reset, free};
}
