#include "daemon/pipeline/diversity_stage.h"

#include "daemon/base/clock.h"
#include "daemon/pipeline/placement.h"
#include "dsp/diversity/best_source.h"
#include "dsp/receiver/antennas.h"

// Two live inputs' times of arrival tell their delay to within this, so the search is that much
// wider. A sender's scheduling takes some milliseconds. The limit in bits bounds the memory.
static const double JITTER_S = 0.02, MOST_JITTER_BITS = 65536;

enum {
    MAX_ANCHORS = 4096 // far more than come while a sample is in the receiver
};

struct stage_input {
    struct timeline *timeline;
    double sample_rate_hz;
    size_t sample_bytes;
    bool has_begun;
    uint64_t first_sample; // of the input, that the diversity stage counts as 0
    struct absence absence;
    struct tuning tuning;
    struct meter meter; // only for its level
    struct interference_view interference;
};

struct diversity_stage {
    struct diversity *inner;
    bool takes_bits;
    size_t input_count;
    struct stage_input inputs[MAX_INPUTS];

    struct timeline *timeline;
    double sample_rate_hz;
    double symbols_per_bit; // the inner stage counts a biphase bit as two
    uint64_t next_sample;
    struct input_place place; // of this sample of the output:
    uint64_t placed_sample;

    struct stage_outputs outputs;
    double began_s, outputs_s;
    bool has_failed;
    struct error error;
};

// ---- The output

static void pass_block(struct diversity_stage *stage, const struct sample_block *block)
{
    const double began_s = clock_now_s();
    struct error error;
    stage->next_sample += block->lost_samples + block->run.count;
    if (!stage->has_failed && !stage->outputs.take_samples(stage->outputs.context, block, &error)) {
        stage->has_failed = true;
        stage->error = error;
    }
    stage->outputs_s += clock_now_s() - began_s;
}

static void take_samples(void *context, const float complex *samples, size_t count)
{
    pass_block(context, &(struct sample_block){.run = {samples, count}});
}

static void take_loss(void *context, uint64_t count)
{
    pass_block(context, &(struct sample_block){.has_gap = true, .lost_samples = count});
}

static void take_bits(void *context, const struct soft_bits *bits)
{
    struct diversity_stage *stage = context;
    stage->next_sample += bits->count;
    stage->outputs.take_bits(stage->outputs.context, bits);
}

static void take_place(void *context, struct input_place place)
{
    struct diversity_stage *stage = context;
    const struct stage_input *input = &stage->inputs[place.input];
    place.sample += (double)input->first_sample;
    const struct anchor near = timeline_at(input->timeline, place.sample);
    const int64_t rest_ns =
        llround((place.sample - (double)near.sample) / near.sample_rate_hz * NS_PER_S);
    timeline_add(
        stage->timeline,
        (struct anchor){stage->next_sample, near.utc_ns + rest_ns > 0 ? near.utc_ns + rest_ns : 0,
                        stage->sample_rate_hz * (near.sample_rate_hz / input->sample_rate_hz),
                        near.source});
    stage->place = place;
    stage->placed_sample = stage->next_sample;
}

// ---- The inputs

void diversity_stage_begin(struct diversity_stage *stage, struct stage_outputs outputs)
{
    stage->outputs = outputs;
    stage->has_failed = false;
    stage->outputs_s = 0;
    stage->began_s = clock_now_s();
}

bool diversity_stage_end(struct diversity_stage *stage, double *busy_s, struct error *error)
{
    for (size_t slot = 0; slot < stage->input_count && !stage->takes_bits; slot++) {
        struct stage_input *input = &stage->inputs[slot];
        const struct interference_view view = antennas_take_interference(stage->inner, (int)slot);
        const struct input_energy energy = antennas_take_input_energy(stage->inner, (int)slot);
        interference_view_add(&input->interference, &view);
        meter_take_input_alone(&input->meter, energy);
    }
    *busy_s = clock_now_s() - stage->began_s - stage->outputs_s;
    return !stage->has_failed || error_set(error, "%s", stage->error.text);
}

void diversity_stage_take(struct diversity_stage *stage, const struct channel_config *channel,
                          size_t slot, struct sample_block *block)
{
    struct diversity *inner = stage->inner;
    struct stage_input *input = &stage->inputs[slot];
    if (!input->has_begun)
        input->first_sample = block->first_sample - block->lost_samples;
    if (block->has_gap && (input->has_begun || block->lost_samples > 0))
        inner->lose(inner, (int)slot, block->lost_samples);
    if (block->has_gap)
        input->absence = (struct absence){0};
    input->has_begun |= block->has_gap || block->run.count > 0;
    block->has_gap = false;
    block->lost_samples = 0;
    if (block->run.count == 0)
        return;
    if (inner->retune && tuning_follow(&input->tuning, channel, block->center_frequency_hz.value)) {
        input->tuning.receiver_offset_hz = input->tuning.offset_hz;
        inner->retune(inner, (int)slot, input->tuning.offset_hz);
    }
    const size_t taken = inner->push(inner, (int)slot, block->run.samples, block->run.count);
    block->first_sample += taken;
    block->run =
        (struct sample_run){(const uint8_t *)block->run.samples + taken * input->sample_bytes,
                            block->run.count - taken};
}

void diversity_stage_set_arrival(struct diversity_stage *stage, size_t slot,
                                 struct input_arrival arrival)
{
    const struct stage_input *input = &stage->inputs[slot];
    arrival.first_sample_s += (double)input->first_sample / input->sample_rate_hz;
    if (input->has_begun)
        stage->inner->set_arrival(stage->inner, (int)slot, arrival);
}

uint64_t diversity_stage_newest_sample(const struct diversity_stage *stage,
                                       const uint64_t next_samples[MAX_INPUTS])
{
    const double ahead_s = ((double)next_samples[stage->place.input] - stage->place.sample) /
                           stage->inputs[stage->place.input].sample_rate_hz;
    return (uint64_t)fmax((double)stage->placed_sample + ahead_s * stage->sample_rate_hz,
                          (double)stage->next_sample);
}

struct absence *diversity_stage_absence(struct diversity_stage *stage, size_t slot)
{
    return &stage->inputs[slot].absence;
}

double diversity_stage_output_s(const struct diversity_stage *stage)
{
    return (double)stage->next_sample / stage->sample_rate_hz;
}

uint64_t diversity_stage_next_sample(const struct diversity_stage *stage)
{
    return stage->next_sample;
}

struct timeline *diversity_stage_timeline(const struct diversity_stage *stage)
{
    return stage->timeline;
}

struct diversity *diversity_stage_inner(const struct diversity_stage *stage)
{
    return stage->inner;
}

// ---- The status

static struct optional_number decibels(double ratio)
{
    return ratio > 0 ? (struct optional_number){true, 10 * log10(ratio)}
                     : (struct optional_number){0};
}

struct optional_number diversity_stage_input_level_dbfs(const struct diversity_stage *stage,
                                                        size_t slot, enum meter_span span)
{
    return meter_input_level_dbfs(&stage->inputs[slot].meter, span);
}

// The channel shows the level, the carrier, the tones and the equalizer of the antenna that gives
// most, and the counts of all.
static void show_antennas(const struct diversity_stage *stage, const struct diversity_view *view,
                          struct channel_status *status)
{
    struct branch_status *branches = status->diversity.branches;
    size_t best = 0;
    status->interference = (struct interference_view){0};
    for (size_t slot = 0; slot < stage->input_count; slot++) {
        struct branch_status *branch = &branches[slot];
        branch->is_notching = stage->inputs[slot].interference.tone_count > 0;
        branch->is_equalizing = antennas_view_equalizer(stage->inner, (int)slot).is_active;
        branch->frequency_offset_hz = (struct optional_number){
            status->frequency_offset_hz.is_set && branch->role == ROLE_USED &&
                branch->ebn0_db.is_set,
            status->frequency_offset_hz.value + view->inputs[slot].carrier_offset_hz};
        interference_view_add(&status->interference, &stage->inputs[slot].interference);
        best = branch->share > branches[best].share ? slot : best;
    }
    struct interference_view tones = stage->inputs[best].interference;
    tones.blanked_bits = tones.notched_bits = 0;
    interference_view_add(&status->interference, &tones);
    status->equalizer = antennas_view_equalizer(stage->inner, (int)best);
    status->level_dbfs = branches[best].level_dbfs;
    status->frequency_offset_hz.value = branches[best].frequency_offset_hz.value;
}

void diversity_stage_read_status(const struct diversity_stage *stage, enum meter_span span,
                                 struct channel_status *status)
{
    const struct diversity_view view =
        stage->inner->view(stage->inner, span == METER_RECENT ? VIEW_RECENT : VIEW_WHOLE_RUN);
    status->has_diversity = true;
    status->diversity.count = stage->input_count;
    status->diversity.gain_db = decibels(view.gain);
    for (size_t slot = 0; slot < stage->input_count; slot++) {
        const struct input_view *input = &view.inputs[slot];
        status->diversity.branches[slot] = (struct branch_status){
            .role = input->role,
            .level_dbfs = decibels(input->power),
            .ebn0_db = decibels(input->ebn0 * stage->symbols_per_bit),
            .error_rate = {input->error_rate > 0, input->error_rate},
            .delay_bits = {input->has_delay, input->delay_bits / stage->symbols_per_bit},
            .share = input->share};
    }
    if (!stage->takes_bits) {
        show_antennas(stage, &view, status);
        return;
    }
    status->has_notch = status->has_blanker = status->has_equalizer = false;
    status->frequency_offset_hz = status->bit_rate_hz = status->mod_index = status->window_bits =
        (struct optional_number){0};
}

// ---- Making and ending

static struct diversity *create_inner(struct diversity_stage *stage,
                                      const struct settings *settings,
                                      const struct channel_config *channel, struct error *error)
{
    const double rate_hz = stage->takes_bits ? stage->sample_rate_hz : symbol_rate_hz(channel);
    stage->symbols_per_bit = rate_hz / channel->signal.bit_rate_hz;
    const struct delay_limits limits = {
        .max_delay_bits = (double)channel->max_delay_bits * stage->symbols_per_bit,
        .jitter_bits = channel->has_live_inputs ? fmin(JITTER_S * rate_hz, MOST_JITTER_BITS) : 0,
        .longest_wait_bits = channel->signal.look_ahead_s * rate_hz};
    struct receiver_settings antennas[MAX_INPUTS];
    struct best_source_settings streams = {(int)stage->input_count, rate_hz, .limits = limits,
                                           .sink = {.take = take_bits, .context = stage},
                                           .place = take_place};
    for (size_t slot = 0; slot < stage->input_count; slot++) {
        const struct input_config *input = channel_input(settings, channel, slot);
        streams.is_unrated[slot] =
            bit_format_of(input) != BITS_DQE && bit_format_of(input) != BITS_SOFT;
        antennas[slot] = backend_settings(input, channel);
        stage->inputs[slot].tuning = tuning_at(antennas[slot].frequency_offset_hz);
    }
    return stage->takes_bits
               ? best_source_create(&streams, error)
               : antennas_create(antennas, stage->input_count, limits,
                                 (struct sample_sink){take_samples, take_loss, take_place, stage},
                                 error);
}

struct diversity_stage *diversity_stage_create(const struct settings *settings,
                                               const struct channel_config *channel,
                                               struct timeline *const *timelines,
                                               struct error *error)
{
    struct diversity_stage *stage = allocate_aligned(sizeof *stage, error);
    if (!stage)
        return NULL;
    stage->takes_bits = channel->takes_bits;
    stage->input_count = channel->input_count;
    stage->sample_rate_hz = receiver_settings_of(settings, channel).sample_rate_hz;
    for (size_t slot = 0; slot < channel->input_count; slot++) {
        const struct input_config *config = channel_input(settings, channel, slot);
        struct stage_input *input = &stage->inputs[slot];
        input->timeline = timelines[channel->inputs[slot]];
        input->sample_rate_hz = config->sample_rate_hz;
        input->sample_bytes = input_sample_bytes(config);
        meter_init(&input->meter, config->sample_rate_hz, config->sample_rate_hz);
    }
    const struct anchor undated = {.sample_rate_hz = stage->sample_rate_hz};
    if (!(stage->timeline = timeline_create(undated, MAX_ANCHORS, error)) ||
        !(stage->inner = create_inner(stage, settings, channel, error))) {
        diversity_stage_destroy(stage);
        return NULL;
    }
    timeline_count_stored(stage->timeline, stage->sample_rate_hz / stage->inputs->sample_rate_hz);
    return stage;
}

void diversity_stage_destroy(struct diversity_stage *stage)
{
    if (!stage)
        return;
    if (stage->inner)
        stage->inner->destroy(stage->inner);
    timeline_destroy(stage->timeline);
    free(stage);
}
