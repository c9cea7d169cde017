// Asks for previews, picks the bits that may go early, and joins them to the rest. look_ahead.h has
// the method.
#include "dsp/receiver/look_ahead.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/receiver/stored_run.h"

// So many previews are made in the time of the bound, so a bit waits for three quarters of it or
// more.
static const double PREVIEWS_PER_BOUND = 4;
// Without a wide search, a preview takes 0.5 to 1.6 ms. This leaves a margin.
static const double LEAST_FIXED_INTERVAL_S = 5e-3;
// A bit waits for so many more, however short the bound. The error rate is measured down to this.
static const double LEAST_AGE_BITS = 256;
// The look-ahead for a signal that has no lock, or has only just got it.
static const double ACQUISITION_BITS = 1024;
// The most that the stages hold, rounded up: the notch, the AFC and the demodulator; the equalizer.
static const double MOST_HELD_BITS = 5120, MOST_EQUALIZER_BITS = 3200;

enum {
    // Of soft bits: twice what the stages hold. If a signal begins with more equal bits than that,
    // they take a few previews to catch up.
    PREVIEW_RUNS = 512,
};

// What a preview has shown so far. Places here and below are in input samples.
struct preview {
    bool is_running;
    double newest_sample;
    bool is_locked;     // at its latest bits
    bool is_acquiring;  // so no more of its bits are taken
    size_t run_count;   // taken, without repeats
    size_t locked_runs; // those up to the last that had lock
};

struct bounded_channel {
    struct bit_sink next;
    struct preview_schedule schedule;
    uint64_t next_preview;

    // Where the output has reached.
    uint64_t next_bit;
    double end_sample;
    bool showed_lock;
    bool is_ahead;      // of the inner receiver, whose next bits are then repeats
    uint64_t bit_shift; // what is added to that receiver's count; it may wrap around
    bool is_locked;     // that receiver, at the latest bits that it has decided in full

    struct preview preview;
    struct stored_run runs[PREVIEW_RUNS];
};

struct look_ahead {
    struct receiver base;
    struct receiver *inner;
    size_t sample_bytes;
    uint64_t position; // the next sample
    bool *is_previewed;
    size_t channel_count;
    struct bounded_channel *channels[]; // NULL for one that needs no bound
};

struct preview_schedule preview_schedule_of(const struct receiver_settings *settings)
{
    const double interval_s =
        fmax(settings->look_ahead_s / PREVIEWS_PER_BOUND, SEGMENT_BITS / settings->bit_rate_hz);
    const double least_age_s =
        fmax(settings->look_ahead_s - interval_s, LEAST_AGE_BITS / settings->bit_rate_hz);
    const double held_bits = MOST_HELD_BITS + (settings->equalizes ? MOST_EQUALIZER_BITS : 0);
    if (settings->look_ahead_s == 0 ||
        (least_age_s + interval_s) * settings->bit_rate_hz >= held_bits)
        return (struct preview_schedule){0};
    return (struct preview_schedule){(uint64_t)(interval_s * settings->sample_rate_hz),
                                     least_age_s * settings->sample_rate_hz,
                                     interval_s < LEAST_FIXED_INTERVAL_S};
}

// ---- The bits

// Two passes over the same samples may count the noise before a signal differently. So they are
// joined by their place in the input, and not by their counts.
static void pass_on(struct bounded_channel *channel, struct soft_bits bits)
{
    if (channel->is_ahead) {
        soft_bits_skip(&bits, bits_before_sample(&bits, channel->end_sample));
        if (bits.count == 0)
            return;
        channel->bit_shift = channel->next_bit - bits.first_bit;
        channel->is_ahead = false;
    }
    bits.first_bit += channel->bit_shift;
    channel->next_bit = bits.first_bit + bits.count;
    channel->end_sample = end_sample_of(&bits);
    channel->showed_lock = bits.link.locked;
    bit_sink_take(&channel->next, &bits);
}

// Takes bits until a signal shows that has no lock, or has only just got it. The noise before that
// one waits too, since a longer look may find that the signal began in it.
static void take_previewed(struct bounded_channel *channel, const struct soft_bits *bits)
{
    struct preview *preview = &channel->preview;
    const struct link_estimate *link = &bits->link;
    // A run is no surer than the lock that it inherits, which may be new.
    const bool is_locked = link->locked && !link->inherits_lock;
    const bool is_new =
        !channel->is_ahead || bits_before_sample(bits, channel->end_sample) < bits->count;
    const double age_bits = (preview->newest_sample - bits->first_sample) / bits->samples_per_bit;
    // Previews of a weak signal disagree on lock, which would flicker if it followed each of them.
    const bool showed_lock = preview->run_count > 0
                                 ? channel->runs[preview->run_count - 1].bits.link.locked
                                 : channel->showed_lock;
    const bool is_in_doubt = (is_new && link->locked != showed_lock) ||
                             (is_locked ? !preview->is_locked : link->signal_present && is_new);
    preview->is_acquiring |=
        (is_in_doubt && age_bits < ACQUISITION_BITS) || (link->is_ambiguous && is_new);
    preview->is_locked = is_locked;
    if (preview->is_acquiring) {
        preview->run_count = preview->locked_runs;
    } else if (is_new && preview->run_count < PREVIEW_RUNS) {
        store_run(&channel->runs[preview->run_count++], bits);
        preview->locked_runs = is_locked ? preview->run_count : preview->locked_runs;
    }
}

static void take(void *context, const struct soft_bits *bits)
{
    struct bounded_channel *channel = context;
    if (channel->preview.is_running) {
        take_previewed(channel, bits);
    } else {
        channel->is_locked = bits->link.locked;
        pass_on(channel, *bits);
    }
}

// It runs only if the receiver still holds bits that are due.
static void begin_preview(struct bounded_channel *channel, double newest_sample)
{
    channel->preview = (struct preview){
        .is_running = channel->end_sample < newest_sample - channel->schedule.least_age_samples,
        .newest_sample = newest_sample,
        .is_locked = channel->is_locked};
}

static void end_preview(struct bounded_channel *channel)
{
    struct preview *preview = &channel->preview;
    preview->is_running = false;
    const double due_sample = preview->newest_sample - channel->schedule.least_age_samples;
    size_t due = 0;
    while (due < preview->run_count && channel->runs[due].bits.first_sample < due_sample)
        due++;
    for (size_t at = 0; at < due; at++)
        pass_on(channel, channel->runs[at].bits);
    channel->is_ahead |= due > 0;
}

// ---- The receiver

static uint64_t next_fixed_preview(const struct look_ahead *bound)
{
    uint64_t next = UINT64_MAX;
    for (size_t at = 0; at < bound->channel_count; at++) {
        const struct bounded_channel *channel = bound->channels[at];
        if (channel && !channel->schedule.follows_drains && channel->next_preview < next)
            next = channel->next_preview;
    }
    return next;
}

// Draining first makes what each channel still holds independent of how the input was cut.
static bool decide_early(struct look_ahead *bound, bool is_at_drain, struct error *error)
{
    struct receiver *inner = bound->inner;
    if (!inner->drain(inner, error))
        return false;
    bool is_needed = false;
    for (size_t at = 0; at < bound->channel_count; at++) {
        struct bounded_channel *channel = bound->channels[at];
        if (channel && channel->schedule.follows_drains == is_at_drain &&
            channel->next_preview <= bound->position) {
            channel->next_preview = bound->position + channel->schedule.interval_samples;
            begin_preview(channel, (double)bound->position);
        }
        is_needed |= bound->is_previewed[at] = channel && channel->preview.is_running;
    }
    if (is_needed && !inner->preview(inner, bound->is_previewed, error))
        return false;
    for (size_t at = 0; at < bound->channel_count; at++)
        if (bound->is_previewed[at])
            end_preview(bound->channels[at]);
    return true;
}

static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct look_ahead *bound = (struct look_ahead *)base;
    const uint8_t *next = samples;
    while (count > 0) {
        const uint64_t until_preview = next_fixed_preview(bound) - bound->position;
        const size_t taken = fewer(count, until_preview);
        if (!bound->inner->push(bound->inner, next, taken, error))
            return false;
        bound->position += taken;
        next += taken * bound->sample_bytes;
        count -= taken;
        if (taken == until_preview && !decide_early(bound, false, error))
            return false;
    }
    return true;
}

static struct receiver *inner_of(const struct receiver *base)
{
    return ((const struct look_ahead *)base)->inner;
}

static bool drain(struct receiver *base, struct error *error)
{
    return decide_early((struct look_ahead *)base, true, error);
}

static bool flush(struct receiver *base, struct error *error)
{
    return inner_of(base)->flush(inner_of(base), error);
}

static void move_to(struct look_ahead *bound, uint64_t position)
{
    bound->position = position;
    for (size_t at = 0; at < bound->channel_count; at++)
        if (bound->channels[at])
            bound->channels[at]->next_preview =
                position + bound->channels[at]->schedule.interval_samples;
}

static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct look_ahead *bound = (struct look_ahead *)base;
    if (count > 0)
        move_to(bound, bound->position + count);
    return bound->inner->lose(bound->inner, count, error);
}

static bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    return inner_of(base)->retune(inner_of(base), offsets_hz, error);
}

static struct input_energy take_input_energy(struct receiver *base)
{
    return inner_of(base)->take_input_energy(inner_of(base));
}

static struct equalizer_view view_equalizer(const struct receiver *base, size_t channel)
{
    return inner_of(base)->view_equalizer(inner_of(base), channel);
}

static struct interference_view take_interference(struct receiver *base, size_t channel)
{
    return inner_of(base)->take_interference(inner_of(base), channel);
}

static bool flush_channel(struct receiver *base, size_t channel, struct error *error)
{
    return inner_of(base)->flush_channel(inner_of(base), channel, error);
}

static void remove_channel(struct receiver *base, size_t channel)
{
    struct look_ahead *bound = (struct look_ahead *)base;
    bound->inner->remove_channel(bound->inner, channel);
    free(bound->channels[channel]);
    bound->channel_count--;
    for (size_t at = channel; at < bound->channel_count; at++)
        bound->channels[at] = bound->channels[at + 1];
}

static void destroy(struct receiver *base)
{
    receiver_destroy(inner_of(base));
    look_ahead_destroy((struct look_ahead *)base);
}

// ---- Making and ending

struct look_ahead *look_ahead_create(size_t most_channels, struct error *error)
{
    const size_t pointer_bytes = most_channels * sizeof(struct bounded_channel *);
    struct look_ahead *bound =
        allocate_aligned(sizeof *bound + pointer_bytes + most_channels * sizeof(bool), error);
    if (!bound)
        return NULL;
    bound->base = (struct receiver){.push = push,
                                    .drain = drain,
                                    .flush = flush,
                                    .lose = lose,
                                    .retune = retune,
                                    .take_input_energy = take_input_energy,
                                    .view_equalizer = view_equalizer,
                                    .take_interference = take_interference,
                                    .destroy = destroy,
                                    .flush_channel = flush_channel,
                                    .remove_channel = remove_channel};
    bound->is_previewed = (bool *)&bound->channels[most_channels];
    return bound;
}

void look_ahead_destroy(struct look_ahead *bound)
{
    for (size_t at = 0; bound && at < bound->channel_count; at++)
        free(bound->channels[at]);
    free(bound);
}

bool look_ahead_add_channel(struct look_ahead *bound, const struct receiver_settings *settings,
                            struct bit_sink *sink, struct error *error)
{
    bound->sample_bytes = iq_sample_bytes(settings->format);
    struct bounded_channel **place = &bound->channels[bound->channel_count++];
    const struct preview_schedule schedule = preview_schedule_of(settings);
    if (schedule.interval_samples == 0)
        return true;
    struct bounded_channel *channel = *place = allocate_aligned(sizeof *channel, error);
    if (!channel)
        return false;
    channel->next = *sink;
    channel->schedule = schedule;
    *sink = (struct bit_sink){take, channel, sink->eye};
    return true;
}

void look_ahead_restart(struct look_ahead *bound, uint64_t next_sample)
{
    move_to(bound, next_sample);
    for (size_t at = 0; at < bound->channel_count; at++) {
        struct bounded_channel *channel = bound->channels[at];
        if (!channel)
            continue;
        channel->is_ahead = channel->is_locked = channel->showed_lock = false;
        channel->next_bit = channel->bit_shift = 0;
        channel->end_sample = 0;
    }
}

struct receiver *look_ahead_wrap(struct look_ahead *bound, struct receiver *inner)
{
    bound->inner = inner;
    look_ahead_restart(bound, 0);
    return &bound->base;
}
