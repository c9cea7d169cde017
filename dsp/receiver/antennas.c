// Takes each antenna's samples through its stages into its delay line, and keeps the line's count
// true across pauses and losses.
#include "dsp/receiver/antennas.h"

#include "dsp/base/numbers.h"
#include "dsp/pcmfm/cpu_detector.h"
#include "dsp/receiver/host_baseband.h"

enum {
    // These stand for a break of unknown length, so that the output shows it if no other antenna
    // covers it. At least one whole block then has no samples.
    BREAK_SAMPLES = 4 * BLOCK_SAMPLES,
};

struct branch {
    struct host_baseband baseband;
    struct input_rates rates;
    size_t sample_bytes;
    struct input_energy input;

    uint64_t samples;     // of the input, with the lost ones
    double origin_sample; // the input sample at the line's sample 0
    // After a flush, the line holds samples beyond this one that the stages will give again.
    int64_t flushed_from;
    bool is_flushed;
    int64_t zeros_left, zeros_written; // of the latest gap
};

struct antennas {
    struct diversity base;
    struct combiner *combiner;
    struct alignment *alignment; // the combiner's
    struct detector *trial_detector;
    struct sample_sink sink;
    double sum_rate_hz, oversampling;
    int count;
    struct branch branches[MAX_INPUTS];
};

static struct delay_line *line_of(const struct antennas *self, int input)
{
    return combiner_line(self->combiner, input);
}

// Where the line will end once it has all of the input so far.
static int64_t line_end_of(const struct branch *branch)
{
    return llround(((double)branch->samples - branch->origin_sample) / branch->rates.step_samples);
}

static int64_t shortfall(const struct antennas *self, int input)
{
    const struct branch *branch = &self->branches[input];
    const int64_t end = line_of(self, input)->end;
    return alignment_needs(self->alignment, input) -
           (branch->is_flushed && branch->flushed_from < end ? branch->flushed_from : end);
}

static int64_t room(const struct antennas *self, int input)
{
    return shortfall(self, input) + (int64_t)self->alignment->fill_ahead_bits * SAMPLES_PER_BIT;
}

static void write_segments(struct antennas *self, int input)
{
    const struct segment_samples *segment;
    float afc_offset_bit_rates;
    while ((segment = host_baseband_next(&self->branches[input].baseband, &afc_offset_bit_rates)))
        delay_line_write(line_of(self, input), segment, afc_offset_bit_rates);
}

// Silence pushes out what the stages hold, and they then go back to where they were.
static void flush_branch(struct antennas *self, int input)
{
    struct branch *branch = &self->branches[input];
    struct delay_line *line = line_of(self, input);
    if (branch->is_flushed || branch->zeros_left > 0)
        return;
    branch->is_flushed = true;
    branch->flushed_from = line->written;
    host_baseband_save(&branch->baseband);
    while (line->written < line_end_of(branch)) {
        front_end_write_silence(branch->baseband.front_end);
        write_segments(self, input);
    }
    host_baseband_restore(&branch->baseband);
    delay_line_rewind(line, line_end_of(branch));
    delay_line_release(line);
}

// ---- Gaps. Their zeros are written only as they are needed, or they could overrun the line.

// Leaves out the middle of a gap that all antennas share.
static void skip_common_gap(struct antennas *self)
{
    int64_t common = INT64_MAX;
    for (int input = 0; input < self->count; input++) {
        const struct branch *branch = &self->branches[input];
        if (self->alignment->set->each[input].is_away)
            continue;
        if (branch->zeros_written < line_of(self, input)->capacity)
            return;
        common = branch->zeros_left < common ? branch->zeros_left : common;
    }
    if (common == INT64_MAX)
        return;
    for (int input = 0; input < self->count; input++) {
        struct branch *branch = &self->branches[input];
        if (self->alignment->set->each[input].is_away)
            continue;
        branch->zeros_left -= common;
        branch->origin_sample += (double)common * branch->rates.step_samples;
    }
    combiner_skip(self->combiner, (uint64_t)common);
}

static bool write_zeros(struct antennas *self, int input)
{
    struct branch *branch = &self->branches[input];
    if (branch->zeros_left == 0)
        return false;
    const int64_t wanted = room(self, input);
    const int64_t count = wanted < branch->zeros_left ? wanted : branch->zeros_left;
    if (count <= 0)
        return false;
    delay_line_write_zeros(line_of(self, input), count);
    branch->zeros_left -= count;
    branch->zeros_written += count;
    alignment_note_samples(self->alignment, input);
    return true;
}

static void run(struct antennas *self)
{
    for (bool has_written = true; has_written;) {
        alignment_run(self->alignment);
        has_written = false;
        for (int input = 0; input < self->count; input++)
            has_written |= write_zeros(self, input);
        if (has_written)
            skip_common_gap(self);
    }
}

// The stages start cold after `lost_samples` of the input, and `extra_zeros` of the line.
static void begin_gap(struct antennas *self, int input, uint64_t lost_samples, int64_t extra_zeros)
{
    struct branch *branch = &self->branches[input];
    struct delay_line *line = line_of(self, input);
    flush_branch(self, input);
    delay_line_rewind(line, line->written);
    host_baseband_reset(&branch->baseband);
    branch->is_flushed = false;
    branch->samples += lost_samples;
    branch->origin_sample -= (double)extra_zeros * branch->rates.step_samples;
    branch->zeros_written = branch->zeros_left > 0 ? branch->zeros_written : 0;
    branch->zeros_left = line_end_of(branch) - line->written;
    run(self);
    combiner_drain(self->combiner);
}

// ---- The interface

static int awaited(const struct diversity *base)
{
    const struct antennas *self = (const struct antennas *)base;
    int neediest = NO_INPUT;
    for (int input = 0; input < self->count; input++)
        if (!self->alignment->set->each[input].is_away &&
            (neediest == NO_INPUT || shortfall(self, input) > shortfall(self, neediest)))
            neediest = input;
    return neediest;
}

static size_t push(struct diversity *base, int input, const void *samples, size_t count)
{
    struct antennas *self = (struct antennas *)base;
    struct branch *branch = &self->branches[input];
    size_t done = 0;
    while (done < count && branch->zeros_left == 0 && room(self, input) > 0) {
        if (branch->is_flushed)
            delay_line_rewind(line_of(self, input), branch->flushed_from);
        branch->is_flushed = false;
        branch->zeros_written = 0;
        const int64_t end = line_of(self, input)->end;
        const size_t taken = front_end_write(branch->baseband.front_end,
                                             (const uint8_t *)samples + done * branch->sample_bytes,
                                             count - done, &branch->input.energy);
        done += taken;
        branch->samples += taken;
        branch->input.samples += taken;
        write_segments(self, input);
        if (line_of(self, input)->end == end)
            continue;
        alignment_note_samples(self->alignment, input);
        run(self);
    }
    combiner_drain(self->combiner);
    return done;
}

static void lose(struct diversity *base, int input, uint64_t count)
{
    struct antennas *self = (struct antennas *)base;
    if (count == 0)
        alignment_restart(self->alignment, input);
    begin_gap(self, input, count, count == 0 ? BREAK_SAMPLES : 0);
}

static void retune(struct diversity *base, int input, double offset_hz)
{
    struct antennas *self = (struct antennas *)base;
    struct branch *branch = &self->branches[input];
    flush_branch(self, input);
    branch->rates.frequency_offset_hz = offset_hz;
    front_end_tune(branch->baseband.front_end, offset_hz / branch->rates.sample_rate_hz);
    begin_gap(self, input, 0, 0);
}

static void set_away(struct diversity *base, int input)
{
    struct antennas *self = (struct antennas *)base;
    flush_branch(self, input);
    self->alignment->set->each[input].is_away = true;
    run(self);
    combiner_drain(self->combiner);
}

static bool is_away(const struct diversity *base, int input)
{
    return ((const struct antennas *)base)->alignment->set->each[input].is_away;
}

static void take_back(struct diversity *base, int input)
{
    struct antennas *self = (struct antennas *)base;
    alignment_take_back(self->alignment, input,
                        line_end_of(&self->branches[input]) -
                            combiner_given_samples(self->combiner));
    run(self);
}

static void set_arrival(struct diversity *base, int input, struct input_arrival arrival)
{
    struct antennas *self = (struct antennas *)base;
    const struct branch *branch = &self->branches[input];
    alignment_set_arrival(
        self->alignment, input,
        (arrival.first_sample_s + branch->origin_sample / branch->rates.sample_rate_hz) *
            self->sum_rate_hz,
        arrival.late_s);
}

static void flush(struct diversity *base)
{
    struct antennas *self = (struct antennas *)base;
    for (int input = 0; input < self->count; input++)
        flush_branch(self, input);
    combiner_flush(self->combiner);
}

static struct diversity_view view(const struct diversity *base, enum view_span span)
{
    const struct antennas *self = (const struct antennas *)base;
    struct diversity_view view = combiner_view(self->combiner, span);
    for (int input = 0; input < self->count; input++) {
        struct input_view *each = &view.inputs[input];
        each->ebn0 *= self->oversampling;
        each->delay_bits /= self->oversampling;
        each->carrier_offset_hz = self->branches[input].rates.frequency_offset_hz +
                                  each->carrier_offset_hz * self->sum_rate_hz / SAMPLES_PER_BIT;
    }
    return view;
}

struct input_energy antennas_take_input_energy(struct diversity *base, int input)
{
    struct branch *branch = &((struct antennas *)base)->branches[input];
    const struct input_energy energy = branch->input;
    branch->input = (struct input_energy){0};
    return energy;
}

struct equalizer_view antennas_view_equalizer(const struct diversity *base, int input)
{
    const struct branch *branch = &((const struct antennas *)base)->branches[input];
    return host_baseband_view_equalizer(&branch->baseband, &branch->rates);
}

struct interference_view antennas_take_interference(struct diversity *base, int input)
{
    struct branch *branch = &((struct antennas *)base)->branches[input];
    return host_baseband_take_interference(&branch->baseband, &branch->rates);
}

// ---- The combiner's sink, which turns its places into input samples

static void pass_samples(void *context, const float complex *samples, size_t count)
{
    const struct antennas *self = context;
    self->sink.take(self->sink.context, samples, count);
}

static void pass_loss(void *context, uint64_t count)
{
    const struct antennas *self = context;
    self->sink.lose(self->sink.context, count);
}

static void pass_place(void *context, struct input_place place)
{
    const struct antennas *self = context;
    const struct branch *branch = &self->branches[place.input];
    place.sample = branch->origin_sample + place.sample * branch->rates.step_samples;
    self->sink.place(self->sink.context, place);
}

// ---- Making and ending

// All front ends must give the same rate, and the same noise in the channel. The slowest input
// limits both.
static struct stage_settings common_stages(const struct receiver_settings *antennas, size_t count)
{
    const struct receiver_settings *slowest = antennas;
    for (size_t input = 1; input < count; input++)
        slowest =
            antennas[input].sample_rate_hz < slowest->sample_rate_hz ? &antennas[input] : slowest;
    return stage_settings_of(slowest);
}

struct receiver_settings antennas_sum_settings(const struct receiver_settings *antennas,
                                               size_t count)
{
    const struct stage_settings stages = common_stages(antennas, count);
    struct receiver_settings sum = *antennas;
    sum.format = IQ_CF32;
    sum.sample_rate_hz = SAMPLES_PER_BIT * stages.front_end.oversampling * sum.bit_rate_hz;
    sum.frequency_offset_hz = 0;
    sum.swap_iq = sum.equalizes = false;
    sum.keeps_dc = sum.keeps_tones = sum.keeps_pulses = true;
    if (stages.front_end.afc_range_bit_rates > 0)
        sum.search_range_hz = WIDEST_SYNC_RANGE * sum.bit_rate_hz;
    return sum;
}

static void destroy(struct diversity *base)
{
    struct antennas *self = (struct antennas *)base;
    combiner_destroy(self->combiner);
    if (self->trial_detector)
        self->trial_detector->destroy(self->trial_detector);
    for (int input = 0; input < self->count; input++)
        host_baseband_close(&self->branches[input].baseband);
    free(self);
}

static bool open_branch(struct branch *branch, const struct receiver_settings *settings,
                        const struct stage_settings *common, struct error *error)
{
    if (!receiver_check_settings(settings, error))
        return false;
    struct stage_settings stages = stage_settings_of(settings);
    stages.front_end.oversampling = common->front_end.oversampling;
    stages.front_end.samples_per_bit =
        nominal_samples_per_bit(settings) / common->front_end.oversampling;
    stages.front_end.passband_bit_rates = common->front_end.passband_bit_rates;
    stages.canceller = common->canceller;
    if (!host_baseband_open(&branch->baseband, &stages, settings->simd, error))
        return false;
    branch->rates = input_rates_of(settings, front_end_step_samples(branch->baseband.front_end));
    branch->sample_bytes = iq_sample_bytes(settings->format);
    return true;
}

static bool open_combiner(struct antennas *self, const struct receiver_settings *sum,
                          const struct stage_settings *common, struct delay_limits limits,
                          struct error *error)
{
    self->trial_detector = cpu_detector_create(sum->premod, sum->simd, error);
    if (!self->trial_detector)
        return false;
    const struct combiner_settings settings = {
        .antennas = self->count,
        .half_width_bit_rates = common->canceller.half_width_bit_rates,
        .limits = {limits.max_delay_bits * self->oversampling,
                   limits.jitter_bits * self->oversampling,
                   limits.longest_wait_bits * self->oversampling},
        .waveform = common->waveform,
        .trial = {common->demodulator, input_rates_of(sum, 1), sum->simd,
                  .detector = self->trial_detector},
        .sink = {pass_samples, pass_loss, pass_place, self}};
    self->combiner = combiner_create(&settings, error);
    if (self->combiner)
        self->alignment = combiner_alignment(self->combiner);
    return self->combiner != NULL;
}

struct diversity *antennas_create(const struct receiver_settings *antennas, size_t count,
                                  struct delay_limits limits, struct sample_sink sink,
                                  struct error *error)
{
    struct antennas *self = allocate_aligned(sizeof *self, error);
    if (!self)
        return NULL;
    const struct stage_settings common = common_stages(antennas, count);
    const struct receiver_settings sum = antennas_sum_settings(antennas, count);
    self->base = (struct diversity){awaited,   push,        lose,  retune, set_away, is_away,
                                    take_back, set_arrival, flush, view,   destroy};
    self->sink = sink;
    self->sum_rate_hz = sum.sample_rate_hz;
    self->oversampling = common.front_end.oversampling;
    self->count = (int)count;
    bool worked = true;
    for (size_t input = 0; worked && input < count; input++)
        worked = open_branch(&self->branches[input], &antennas[input], &common, error);
    if (worked && open_combiner(self, &sum, &common, limits, error))
        return &self->base;
    destroy(&self->base);
    return NULL;
}
