// Feeds the channelizer and the receivers behind it, and translates between the input's samples and
// frequencies and each sub-band's.
#include "daemon/pipeline/band.h"

#include "daemon/base/thread_pool.h"
#include "daemon/pipeline/placement.h"
#include "dsp/base/memory.h"
#include "dsp/channelizer/channelizer.h"

// The receivers together outgrow the caches, so a drain runs them only if a batch waits. That is
// the shorter of these, by the fastest channel, and adds under 5 % to the latency of the
// look-ahead.
static const double BATCH_BITS = 128, BATCH_S = 0.01;

enum {
    THREAD_SAMPLES = 1 << 17 // of input at a time; half or four times this costs 5 % more
};

struct member {
    struct backend backend;
    struct bit_sink sink;
    double decimation;
    double shift_hz; // the offset in the input that lies at the sub-band's 0 Hz
    bool has_failed;
    struct error error;
};

struct band {
    struct receiver base;
    struct channelizer *channelizer;
    struct thread_pool *pool;
    double sample_rate_hz;
    bool swap_iq;
    size_t sample_bytes, push_samples;
    uint64_t batch_samples;
    struct input_energy input;
    size_t member_count;
    struct member *members[MAX_CHANNELS];
};

static struct receiver *receiver_at(const struct band *band, size_t place)
{
    return band->members[place]->backend.receiver;
}

static void take_bits(void *context, const struct soft_bits *bits)
{
    const struct member *member = context;
    struct soft_bits in_input = *bits;
    in_input.first_sample *= member->decimation;
    in_input.samples_per_bit *= member->decimation;
    in_input.link.frequency_offset_hz += member->shift_hz;
    bit_sink_take(&member->sink, &in_input);
}

// The channelizer works on the samples as they come, and leaves swapping I and Q to the receiver.
// Returns the signal's offset in the sub-band.
static double tune(struct band *band, size_t place, double offset_hz, bool *has_dc)
{
    struct member *member = band->members[place];
    const double signed_rate_hz = band->swap_iq ? -band->sample_rate_hz : band->sample_rate_hz;
    const struct subband *subband =
        channelizer_tune(band->channelizer, place, offset_hz / signed_rate_hz);
    const double in_subband_hz =
        subband->offset_cycles_per_sample * signed_rate_hz / member->decimation;
    member->shift_hz = offset_hz - in_subband_hz;
    *has_dc = subband->has_dc;
    return in_subband_hz;
}

// ---- The work that the threads share

static void run_part(void *context, size_t part, size_t thread)
{
    channelizer_run_part(context, part, thread);
}

// Lowers `count` to the samples that were taken. NULL finishes those that are held.
static void channelize(struct band *band, const void *samples, size_t *count)
{
    struct channelizer *channelizer = band->channelizer;
    const uint64_t waiting = channelizer_waiting_samples(channelizer);
    thread_pool_run(band->pool, channelizer_begin(channelizer, samples, count), run_part,
                    channelizer);
    band->input.energy += channelizer_end(channelizer);
    band->input.samples += channelizer_waiting_samples(channelizer) - waiting;
}

static void feed_member(void *context, size_t place, size_t thread)
{
    (void)thread;
    const struct band *band = context;
    struct member *member = band->members[place];
    struct receiver *receiver = member->backend.receiver;
    size_t count;
    const float complex *samples = channelizer_read(band->channelizer, place, &count);
    member->has_failed = !receiver->push(receiver, samples, count, &member->error) ||
                         !receiver->drain(receiver, &member->error);
}

static void flush_member(void *context, size_t place, size_t thread)
{
    feed_member(context, place, thread);
    struct member *member = ((const struct band *)context)->members[place];
    struct receiver *receiver = member->backend.receiver;
    member->has_failed = member->has_failed || !receiver->flush(receiver, &member->error);
}

static bool check_members(const struct band *band, struct error *error)
{
    for (size_t place = 0; place < band->member_count; place++)
        if (band->members[place]->has_failed)
            return error_set(error, "%s", band->members[place]->error.text);
    return true;
}

static bool run_members(struct band *band, void (*work)(void *context, size_t place, size_t thread),
                        struct error *error)
{
    thread_pool_run(band->pool, band->member_count, work, band);
    channelizer_release(band->channelizer);
    return check_members(band, error);
}

// ---- The receiver

static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct band *band = (struct band *)base;
    for (size_t done = 0, taken; done < count; done += taken) {
        taken = count - done;
        channelize(band, (const uint8_t *)samples + done * band->sample_bytes, &taken);
        if (done + taken < count && !run_members(band, feed_member, error))
            return false;
    }
    return true;
}

static bool drain(struct receiver *base, struct error *error)
{
    struct band *band = (struct band *)base;
    return channelizer_waiting_samples(band->channelizer) < band->batch_samples ||
           run_members(band, feed_member, error);
}

// The channelizer's filters reach less than a bit ahead, and get zeros for that. What they then
// give stands, also if more samples follow.
static bool flush(struct receiver *base, struct error *error)
{
    struct band *band = (struct band *)base;
    channelize(band, NULL, &(size_t){0});
    return run_members(band, flush_member, error);
}

static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct band *band = (struct band *)base;
    if (count == 0)
        return true;
    if (!flush(base, error))
        return false;
    for (size_t place = 0; place < band->member_count; place++) {
        const uint64_t lost = channelizer_count_before(band->channelizer, place, count) -
                              channelizer_count_before(band->channelizer, place, 0);
        if (!receiver_at(band, place)->lose(receiver_at(band, place), lost, error))
            return false;
    }
    channelizer_skip(band->channelizer, count);
    return true;
}

bool band_retune(struct receiver *base, const double *offsets_hz, const bool *moves,
                 struct error *error)
{
    struct band *band = (struct band *)base;
    channelize(band, NULL, &(size_t){0});
    if (!run_members(band, feed_member, error))
        return false;
    for (size_t place = 0; place < band->member_count; place++) {
        struct receiver *receiver = receiver_at(band, place);
        if (moves && !moves[place])
            continue;
        if (!receiver->flush(receiver, error)) // while its bits still have the old shift
            return false;
        const double in_subband_hz = tune(band, place, offsets_hz[place], &(bool){false});
        if (!receiver->retune(receiver, &in_subband_hz, error))
            return false;
    }
    return true;
}

static bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    return band_retune(base, offsets_hz, NULL, error);
}

static struct input_energy take_input_energy(struct receiver *base)
{
    struct band *band = (struct band *)base;
    const struct input_energy input = band->input;
    band->input = (struct input_energy){0};
    return input;
}

static struct equalizer_view view_equalizer(const struct receiver *base, size_t place)
{
    const struct band *band = (const struct band *)base;
    struct equalizer_view view =
        receiver_at(band, place)->view_equalizer(receiver_at(band, place), 0);
    view.first_hz += band->members[place]->shift_hz;
    return view;
}

static struct interference_view take_interference(struct receiver *base, size_t place)
{
    const struct band *band = (struct band *)base;
    struct interference_view view =
        receiver_at(band, place)->take_interference(receiver_at(band, place), 0);
    for (size_t tone = 0; tone < view.tone_count; tone++)
        view.tones[tone].frequency_hz += band->members[place]->shift_hz;
    return view;
}

size_t band_push_samples(const struct receiver *base)
{
    return ((const struct band *)base)->push_samples;
}

void band_resume(struct receiver *base, const struct bit_boundary *reached, uint64_t next_sample)
{
    struct band *band = (struct band *)base;
    channelizer_skip(band->channelizer, next_sample);
    for (size_t place = 0; place < band->member_count; place++) {
        struct member *member = band->members[place];
        const struct bit_boundary in_subband = {
            reached[place].bit, reached[place].sample / member->decimation,
            reached[place].samples_per_bit / member->decimation};
        backend_resume(&member->backend, in_subband,
                       channelizer_count_before(band->channelizer, place, 0));
    }
}

// The other channels get the end of the input later, when its block is whole.
static bool flush_channel(struct receiver *base, size_t place, struct error *error)
{
    struct band *band = (struct band *)base;
    struct channelizer *channelizer = band->channelizer;
    thread_pool_run(band->pool, channelizer_begin(channelizer, NULL, &(size_t){0}), run_part,
                    channelizer);
    flush_member(band, place, 0);
    channelizer_cancel(channelizer);
    return check_members(band, error);
}

// ---- Making and ending

static void destroy_member(struct member *member)
{
    backend_close(&member->backend);
    free(member);
}

static void remove_channel(struct receiver *base, size_t place)
{
    struct band *band = (struct band *)base;
    channelizer_remove(band->channelizer, place);
    destroy_member(band->members[place]);
    band->member_count--;
    for (size_t at = place; at < band->member_count; at++)
        band->members[at] = band->members[at + 1];
}

static void destroy(struct receiver *base)
{
    struct band *band = (struct band *)base;
    thread_pool_destroy(band->pool);
    for (size_t place = 0; place < band->member_count; place++)
        destroy_member(band->members[place]);
    channelizer_destroy(band->channelizer);
    free(band);
}

static bool add_member(struct band *band, const struct band_channel *channel, struct error *error)
{
    struct member *member = allocate_aligned(sizeof *member, error);
    if (!member)
        return false;
    member->sink = channel->sink;
    member->decimation = (double)channel->decimation;
    band->members[band->member_count] = member;

    struct receiver_settings settings = channel->settings;
    bool has_dc;
    settings.format = IQ_CF32;
    settings.sample_rate_hz /= member->decimation;
    settings.frequency_offset_hz =
        tune(band, band->member_count++, settings.frequency_offset_hz, &has_dc);
    settings.keeps_dc |= !has_dc && !channel->may_move;
    return backend_open_host(&member->backend, &settings,
                             (struct bit_sink){take_bits, member, channel->sink.eye},
                             PLACEMENT_HOST, 0, error);
}

static bool create_channelizer(struct band *band, const struct band_channel *channels,
                               size_t channel_count, size_t most_decimation, size_t threads,
                               struct error *error)
{
    size_t decimations[MAX_CHANNELS];
    double batch_s = BATCH_S;
    for (size_t place = 0; place < channel_count; place++) {
        decimations[place] = channels[place].decimation;
        batch_s = fmin(batch_s, BATCH_BITS / channels[place].settings.bit_rate_hz);
    }
    band->batch_samples = (uint64_t)ceil(batch_s * band->sample_rate_hz);
    const struct channelizer_design design = channelizer_design_for(most_decimation);
    const struct channelizer_settings settings = {
        .design = design,
        .format = channels->settings.format,
        .simd = channels->settings.simd,
        .threads = threads,
        .room_samples = (size_t)fmax((double)band->batch_samples, (double)band->push_samples) +
                        2 * design.block_samples,
        .subband_count = channel_count,
        .decimations = decimations};
    band->channelizer = channelizer_create(&settings, error);
    return band->channelizer != NULL;
}

struct receiver *band_create(const struct band_channel *channels, size_t channel_count,
                             size_t most_decimation, size_t threads, struct error *error)
{
    struct band *band = allocate_aligned(sizeof *band, error);
    if (!band)
        return NULL;
    band->base = (struct receiver){.push = push,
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
    band->sample_rate_hz = channels->settings.sample_rate_hz;
    band->push_samples = threads * THREAD_SAMPLES;
    band->swap_iq = channels->settings.swap_iq;
    band->sample_bytes = iq_sample_bytes(channels->settings.format);
    bool worked =
        create_channelizer(band, channels, channel_count, most_decimation, threads, error) &&
        (band->pool = thread_pool_create(threads, "band", error));
    for (size_t place = 0; worked && place < channel_count; place++)
        worked = add_member(band, &channels[place], error);
    if (worked)
        return &band->base;
    destroy(&band->base);
    return NULL;
}
