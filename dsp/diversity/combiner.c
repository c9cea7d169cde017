#include "dsp/diversity/combiner.h"

#include "dsp/base/numbers.h"
#include "dsp/diversity/delay_search.h"
#include "dsp/diversity/tracking.h"
#include "dsp/diversity/trial.h"
#include "dsp/diversity/view.h"
#include "dsp/diversity/weights.h"

// The output's noise is at -40 dBFS, which leaves room for the greatest SNR that is estimated.
static const float OUTPUT_NOISE_RMS = 0.01f;

enum {
    // A mismatch is noticed by the first update that it fills, and can then still be kept out of
    // the output.
    OUTPUT_LAG_BLOCKS = 2 * TRACKING_BLOCKS,
    RECORD_BLOCKS = 64,
    CHUNK_BLOCKS = 64, // for each call of the sink, and for each place
};
_Static_assert(RECORD_BLOCKS > OUTPUT_LAG_BLOCKS + WEIGHT_WINDOW_BLOCKS / 2,
               "the ring is too short");

// What the analysis leaves for the output.
struct block_record {
    struct {
        double position;
        struct block_nco nco;
        float gain; // to unit noise; 0 leaves the antenna out
    } antennas[MAX_INPUTS];
    struct covariance covariance;
    struct input_place place;
};

// It has no pointers, so that a flush can copy it.
struct combiner_state {
    struct antenna_set set;
    int64_t output_blocks;
    struct block_record records[RECORD_BLOCKS];
    float complex weights[MAX_INPUTS];
    float complex last_factors[MAX_INPUTS]; // what the samples were multiplied by
};

struct combiner {
    struct combiner_state state, saved;
    struct delay_line lines[MAX_INPUTS];
    struct alignment alignment;
    struct correlator_fft *correlator;
    struct trial *trial;
    struct sample_sink sink;
    struct view_meter meter;

    int64_t given_samples, last_sample; // the output ends at the latter while it is flushed
    uint64_t lost_samples;              // that the sink has yet to hear of
    bool needs_place;
    size_t chunk_samples;
    float complex chunk[CHUNK_BLOCKS * BLOCK_SAMPLES];
};

// ---- The analysis

static void analyse_antenna(struct combiner *combiner, int index, struct block_record *record,
                            struct aligned_blocks *blocks)
{
    struct antenna_set *set = &combiner->state.set;
    struct antenna *antenna = &set->each[index];
    const struct delay_line *line = &combiner->lines[index];
    const double position = antenna_position(set, index, set->analysed_blocks);
    const int64_t first = (int64_t)rint(position);
    if (set->analysed_blocks == 0)
        for (int64_t ahead = 0; ahead < NOISE_AHEAD_BLOCKS; ahead++)
            noise_estimator_take(&antenna->noise,
                                 delay_line_facts(line, first + ahead * BLOCK_SAMPLES).moments);
    const float noise = noise_estimator_take(
        &antenna->noise,
        delay_line_facts(line, first + (int64_t)NOISE_AHEAD_BLOCKS * BLOCK_SAMPLES).moments);
    const float power = delay_line_facts(line, first).moments.power;
    blocks->is_marked[index] = power > 0 && noise > 0 && antenna_is_used(set, index);
    record->antennas[index].gain = blocks->is_marked[index] ? 1 / sqrtf(noise) : 0;
    if (power == 0)
        return;
    // Noise makes this negative at times, and so adds nothing to its sums on average.
    blocks->signal_share[index] = larger(1 - noise / power, -1);
    antenna->sums.blocks++;
    antenna->sums.power += power;
    antenna->sums.signal_share += blocks->signal_share[index];
    if (!blocks->is_marked[index])
        return;
    const struct block_nco nco = {(float)antenna->track.cycles,
                                  (float)(-track_nco_bit_rates(&antenna->track) / SAMPLES_PER_BIT)};
    record->antennas[index].position = position;
    record->antennas[index].nco = nco;
    record->covariance.of[index][index] = power / noise;
    blocks->rounding[index] = (float)(position - (double)first);
    delay_line_read_mixed(line, first, nco, &blocks->samples[index]);
}

static void measure_covariance(const struct diversity_kernels *kernels, int count,
                               const struct aligned_blocks *blocks, struct covariance *covariance)
{
    for (int row = 0; row < count; row++) {
        if (!blocks->is_marked[row])
            covariance->of[row][row] = 0;
        for (int column = 0; column < row; column++)
            covariance->of[row][column] =
                blocks->is_marked[row] && blocks->is_marked[column]
                    ? kernels->correlate(&blocks->samples[row], &blocks->samples[column], 0) *
                          (sqrtf(crealf(covariance->of[row][row])) *
                           sqrtf(crealf(covariance->of[column][column])))
                    : 0;
    }
}

// Takes an antenna out of the blocks that have yet to go out.
static void leave_out(void *context, int index)
{
    struct combiner_state *state = &((struct combiner *)context)->state;
    for (struct block_record *record = state->records; record < state->records + RECORD_BLOCKS;
         record++) {
        record->antennas[index].gain = 0;
        for (int other = 0; other < state->set.count; other++)
            record->covariance.of[index][other] = record->covariance.of[other][index] = 0;
    }
}

static struct input_view view_of_antenna(const struct combiner *combiner, int index)
{
    const struct antenna_set *set = &combiner->state.set;
    const struct antenna *antenna = &set->each[index];
    const enum input_role role = antenna_role(set, index, antenna->sums.blocks > 0);
    if (antenna->sums.blocks == 0)
        return (struct input_view){.role = role};
    const double power = antenna->sums.power / antenna->sums.blocks;
    const double noise = noise_estimator_likeliest(&antenna->noise);
    return (struct input_view){
        .role = role,
        .power = power,
        .ebn0 =
            noise > 0 ? (power / noise - 1) * (double)combiner->lines->noise_width_bit_rates : 0,
        .share = power_of(combiner->state.weights[index]),
        .delay_bits = antenna_arrival_bits(antenna),
        .carrier_offset_hz = antenna->track.carrier_bit_rates};
}

static void update(struct combiner *combiner)
{
    struct antenna_set *set = &combiner->state.set;
    struct diversity_view view = {.input_count = (size_t)set->count};
    for (int index = 0; index < set->count; index++)
        view.inputs[index] = view_of_antenna(combiner, index);
    if (set->analysed_blocks * BLOCK_SAMPLES <= combiner->last_sample)
        view_meter_take(&combiner->meter, &view, TRACKING_BLOCKS * BLOCK_BITS);
    const unsigned mismatched = tracking_update(set);
    for (int index = 0; index < set->count; index++)
        if (mismatched >> index & 1)
            leave_out(combiner, index);
}

static void analyse_block(struct combiner *combiner)
{
    struct combiner_state *state = &combiner->state;
    struct antenna_set *set = &state->set;
    struct block_record *record = &RING_AT(state->records, set->analysed_blocks);
    struct aligned_blocks blocks;
    record->place.input = set->strongest;
    for (int index = set->count - 1; index >= 0; index--) {
        analyse_antenna(combiner, index, record, &blocks);
        record->place.input = blocks.is_marked[index] ? index : record->place.input;
    }
    record->place.sample = antenna_position(set, record->place.input, set->analysed_blocks);
    measure_covariance(combiner->lines->kernels, set->count, &blocks, &record->covariance);
    tracking_take_block(set, combiner->lines->kernels, &blocks);
    tracking_advance(set, combiner->lines);
    if (set->analysed_blocks % TRACKING_BLOCKS == 0)
        update(combiner);
}

// ---- The output

void combiner_drain(struct combiner *combiner)
{
    if (combiner->chunk_samples > 0)
        combiner->sink.take(combiner->sink.context, combiner->chunk, combiner->chunk_samples);
    combiner->chunk_samples = 0;
}

// `sum` is NULL for a block that is lost. The sink hears of a loss only when samples follow it.
static void give_block(struct combiner *combiner, int64_t block, const struct block_samples *sum)
{
    const struct sample_sink *sink = &combiner->sink;
    const int64_t first = block * BLOCK_SAMPLES, from = combiner->given_samples - first;
    const int64_t until = (int64_t)fmin(BLOCK_SAMPLES, (double)(combiner->last_sample - first));
    if (until <= from)
        return;
    combiner->given_samples = first + until;
    if (!sum) {
        combiner->lost_samples += (uint64_t)(until - from);
        combiner->needs_place = true;
        return;
    }
    if (combiner->needs_place || (block % CHUNK_BLOCKS == 0 && from == 0)) {
        combiner_drain(combiner);
        if (combiner->lost_samples > 0)
            sink->lose(sink->context, combiner->lost_samples);
        struct input_place place = RING_AT(combiner->state.records, block).place;
        place.sample += (double)from;
        sink->place(sink->context, place);
        combiner->lost_samples = 0;
        combiner->needs_place = false;
    }
    float *parts = (float *)(combiner->chunk + combiner->chunk_samples);
    for (int64_t at = from; at < until; at++) {
        parts[2 * (at - from)] = sum->re[BLOCK_MARGIN + at];
        parts[2 * (at - from) + 1] = sum->im[BLOCK_MARGIN + at];
    }
    combiner->chunk_samples += (size_t)(until - from);
}

// The weights are found for the block's end, and run on from those for its start.
static void output_block(struct combiner *combiner)
{
    struct combiner_state *state = &combiner->state;
    const int64_t block = state->output_blocks++;
    const struct block_record *record = &RING_AT(state->records, block);
    const struct covariance *window[WEIGHT_WINDOW_BLOCKS];
    for (int at = 0; at < WEIGHT_WINDOW_BLOCKS; at++)
        window[at] = &RING_AT(state->records, block + 1 - WEIGHT_WINDOW_BLOCKS / 2 + at).covariance;
    weights_update(window, state->set.count, state->weights);

    struct block_samples sum = {0};
    bool has_samples = false;
    for (int index = 0; index < state->set.count; index++) {
        const float gain = record->antennas[index].gain;
        const float complex factor = conjf(state->weights[index]) * (gain * OUTPUT_NOISE_RMS);
        const float complex last = state->last_factors[index];
        state->last_factors[index] = factor;
        if (gain == 0)
            continue;
        const double position = record->antennas[index].position, whole = floor(position);
        struct block_samples spare;
        combiner->lines->kernels->add_weighted(
            delay_line_view_block(&combiner->lines[index], TAP_UNFILTERED, (int64_t)whole, &spare),
            (float)(position - whole), record->antennas[index].nco,
            (const float complex[]){last != 0 ? last : factor, factor}, &sum);
        has_samples = true;
    }
    give_block(combiner, block, has_samples ? &sum : NULL);
}

// ---- What the alignment asks of the antennas

static int64_t end_of(const void *context, int antenna, bool is_flushing)
{
    const struct delay_line *line = &((const struct combiner *)context)->lines[antenna];
    return is_flushing ? line->written : line->end;
}

static float signal_sigmas(void *context, struct span span)
{
    const struct combiner *combiner = context;
    return delay_line_signal_sigmas(&combiner->lines[span.antenna], span.first, span.blocks);
}

static bool has_lock(void *context, struct span span)
{
    struct combiner *combiner = context;
    return trial_has_lock(combiner->trial, &combiner->lines[span.antenna], span.first,
                          (int64_t)span.blocks * BLOCK_SAMPLES);
}

static struct delay_match search(void *context, struct span reference, struct span other,
                                 int64_t reach_bits)
{
    struct combiner *combiner = context;
    return delay_search(
        combiner->correlator,
        (struct searched_line){&combiner->lines[reference.antenna],
                               reference.first + PROBE_SAMPLES},
        (struct searched_line){&combiner->lines[other.antenna], other.first + PROBE_SAMPLES},
        reach_bits);
}

static void advance(void *context)
{
    struct combiner *combiner = context;
    analyse_block(combiner);
    if (combiner->state.output_blocks + OUTPUT_LAG_BLOCKS < combiner->state.set.analysed_blocks)
        output_block(combiner);
}

static const struct alignment_method METHOD = {.probe_blocks = PROBE_BLOCKS,
                                               .ahead_blocks = NOISE_AHEAD_BLOCKS + 1,
                                               .has_drift = true,
                                               .end_of = end_of,
                                               .signal_sigmas = signal_sigmas,
                                               .has_lock = has_lock,
                                               .search = search,
                                               .advance = advance,
                                               .leave_out = leave_out};

// ---- The interface

void combiner_flush(struct combiner *combiner)
{
    const struct alignment *alignment = &combiner->alignment;
    combiner->saved = combiner->state;
    while (combiner->state.output_blocks * BLOCK_SAMPLES < alignment_end(alignment).of_any) {
        combiner->last_sample = alignment_end(alignment).of_used;
        alignment_step(alignment);
    }
    combiner_drain(combiner);
    combiner->last_sample = INT64_MAX;
    combiner->state = combiner->saved;
}

struct alignment *combiner_alignment(struct combiner *combiner)
{
    return &combiner->alignment;
}

int64_t combiner_given_samples(const struct combiner *combiner)
{
    return combiner->given_samples;
}

void combiner_skip(struct combiner *combiner, uint64_t samples)
{
    combiner->lost_samples += samples;
}

struct diversity_view combiner_view(const struct combiner *combiner, enum view_span span)
{
    return view_meter_read(&combiner->meter, span);
}

struct delay_line *combiner_line(struct combiner *combiner, int antenna)
{
    return &combiner->lines[antenna];
}

struct combiner *combiner_create(const struct combiner_settings *settings, struct error *error)
{
    struct combiner *combiner = allocate_aligned(sizeof *combiner, error);
    if (!combiner)
        return NULL;
    combiner->alignment = alignment_make(&METHOD, combiner, &combiner->state.set,
                                         settings->antennas, settings->limits);
    combiner->sink = settings->sink;
    combiner->last_sample = INT64_MAX;
    combiner->meter.latest.input_count = (size_t)settings->antennas;
    bool worked = true;
    for (int index = 0; worked && index < settings->antennas; index++)
        worked = delay_line_open(&combiner->lines[index], combiner->alignment.line_bits,
                                 settings->half_width_bit_rates, settings->trial.simd, error);
    if (worked && (combiner->correlator = delay_search_create(error)) &&
        (combiner->trial = trial_create(settings->waveform, settings->trial, error)))
        return combiner;
    combiner_destroy(combiner);
    return NULL;
}

void combiner_destroy(struct combiner *combiner)
{
    if (!combiner)
        return;
    trial_destroy(combiner->trial);
    correlator_fft_destroy(combiner->correlator);
    for (int index = 0; index < MAX_INPUTS; index++)
        delay_line_close(&combiner->lines[index]);
    free(combiner);
}
