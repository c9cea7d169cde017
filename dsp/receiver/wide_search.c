// Decides when each channel's wide receiver runs, and feeds it. wide_search.h shows the parts.
#include "dsp/receiver/wide_search.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/fsk/demodulator.h"
#include "dsp/fsk/onset_detector.h"
#include "dsp/receiver/host_receiver.h"
#include "dsp/receiver/selector.h"

// From one look of the onset detector to the next, so that a burst of 100 bits gets one.
static const double LOOK_INTERVAL_BITS = 80;
// A look may miss a signal, as when it meets a run of equal bits. This allows for three misses.
static const double LOOK_BACK_BITS = 352;
// Above this rate so many looks would cost too much, and wide signals are rare. After the first
// bits, they are taken less often: on an empty channel, beside a narrow signal, and on a GPU.
static const double FAST_BIT_RATE_HZ = 500e3, FIRST_BITS = 1 << 17;
static const double EMPTY_INTERVAL_BITS = 240, OCCUPIED_INTERVAL_BITS = 2048,
                    GPU_INTERVAL_BITS = 32768;

// How long the wide receiver stays awake: at a cold start, after tones without lock, and after
// lock. The last is the longest fade through which its clock keeps the count.
static const double AWAKE_AT_START_BITS = 128, AWAKE_AFTER_TONES_BITS = 256;
static const double AWAKE_AFTER_LOCK_BITS = 65536;

// An onset costs as much as several thousand bits of the usual receiver. Something that keeps
// causing them in vain is therefore limited by a token bucket, which gains one onset in a second or
// in so many bits, whichever is sooner.
static const double MOST_ONSETS = 64, MOST_FAST_ONSETS = 4, ONSET_INTERVAL_BITS = 1 << 20;
// Every burst of a usual signal or of a neighbour may be a tone, so those leave this share.
static const double RESERVED_SHARE = 0.75;

// Places are in input samples.
struct searched_channel {
    struct selector selector;
    struct receiver *wide; // NULL if the index is stated
    struct onset_detector *onsets;
    double sample_rate_hz, samples_per_bit;
    bool is_fast;

    uint64_t next_look; // where its piece ends
    double saved_onsets;
    bool owes_onset; // one was found while none was saved, and the detector reports each only once
    bool is_awake, is_locked; // the wide receiver
    bool is_filling_loss;
    uint64_t woken_at, fed_until; // the wide receiver's own sample 0, and its next
    double decided_until, needed_until;
    struct searched_channel *saved; // room for a copy of all this, during a preview
};

struct wide_search {
    struct receiver base;
    struct receiver *usual;
    bool is_on_gpu;
    size_t sample_bytes;
    uint64_t run_start, position; // the last cold start, and the next sample
    bool is_in_mid_stream;        // so that the bits after that start are not a stream's first

    // Of earlier pushes, only the samples that a look or a waking may yet need are kept, in a ring.
    uint8_t *kept;
    uint64_t kept_samples;
    const uint8_t *pushed; // the samples from `position` on, during a push

    size_t channel_count;
    struct searched_channel *channels[];
};

static uint64_t samples_in(const struct searched_channel *channel, double bits)
{
    return (uint64_t)(bits * channel->samples_per_bit);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

// ---- The bits

static void take_usual(void *context, const struct soft_bits *bits)
{
    struct searched_channel *channel = context;
    if (!channel->is_filling_loss)
        selector_take_usual(&channel->selector, bits);
}

static void take_wide(void *context, const struct soft_bits *bits)
{
    struct searched_channel *channel = context;
    struct soft_bits placed = *bits;
    placed.first_sample += (double)channel->woken_at;
    channel->decided_until = end_sample_of(&placed);
    channel->is_locked = bits->link.locked;
    if (bits->link.signal_present) {
        const double awake_bits =
            bits->link.locked ? AWAKE_AFTER_LOCK_BITS : AWAKE_AFTER_TONES_BITS;
        channel->needed_until = fmax(
            channel->needed_until, channel->decided_until + awake_bits * channel->samples_per_bit);
    }
    if (channel->is_filling_loss)
        selector_pass(&channel->selector, &placed);
    else
        selector_take_wide(&channel->selector, &placed);
}

// ---- The samples

struct sample_span {
    const uint8_t *samples;
    size_t count;
};

// As many of these samples as lie together.
static struct sample_span span_from(const struct wide_search *search, uint64_t first, uint64_t end)
{
    if (first >= search->position)
        return (struct sample_span){
            search->pushed + (first - search->position) * search->sample_bytes, end - first};
    const uint64_t place = first % search->kept_samples;
    return (struct sample_span){
        search->kept + place * search->sample_bytes,
        earlier(earlier(end, search->position) - first, search->kept_samples - place)};
}

static void keep_samples(struct wide_search *search, uint64_t end)
{
    uint64_t first = end;
    for (size_t at = 0; at < search->channel_count; at++) {
        const struct searched_channel *channel = search->channels[at];
        const uint64_t back = earlier(samples_in(channel, LOOK_BACK_BITS), channel->next_look);
        if (channel->wide)
            first = earlier(first, channel->next_look - back);
    }
    for (first = first > search->position ? first : search->position; first < end;) {
        const uint64_t place = first % search->kept_samples;
        const uint64_t count = earlier(end - first, search->kept_samples - place);
        memcpy(search->kept + place * search->sample_bytes, span_from(search, first, end).samples,
               count * search->sample_bytes);
        first += count;
    }
}

static bool feed(const struct wide_search *search, struct searched_channel *channel, uint64_t end,
                 struct error *error)
{
    while (channel->is_awake && channel->fed_until < end) {
        const struct sample_span span = span_from(search, channel->fed_until, end);
        if (!channel->wide->push(channel->wide, span.samples, span.count, error))
            return false;
        channel->fed_until += span.count;
    }
    return true;
}

// ---- Waking and sleeping

static double most_onsets(const struct searched_channel *channel)
{
    return channel->is_fast ? MOST_FAST_ONSETS : MOST_ONSETS;
}

static void wake(struct searched_channel *channel, uint64_t first_sample)
{
    host_receiver_restart(channel->wide);
    selector_drop_from(&channel->selector, (double)first_sample);
    channel->is_awake = true;
    channel->is_locked = false;
    channel->woken_at = channel->fed_until = first_sample;
    channel->decided_until = (double)first_sample;
}

static double bits_to_next_look(const struct wide_search *search,
                                const struct searched_channel *channel, bool is_occupied)
{
    // One thread looks for all of a GPU's channels. Were it to fall so far behind that samples are
    // dropped, the first bits would begin again.
    const double first_bits = FIRST_BITS / (channel->is_fast ? (double)search->channel_count : 1);
    const bool is_early = channel->next_look - search->run_start < samples_in(channel, first_bits);
    if (channel->is_awake || (is_early && !search->is_in_mid_stream))
        return LOOK_INTERVAL_BITS;
    if (!channel->is_fast) // a radio's DC offset passes for a signal too, so not many are left out
        return is_occupied ? 2 * LOOK_INTERVAL_BITS : LOOK_INTERVAL_BITS;
    return search->is_on_gpu ? GPU_INTERVAL_BITS
           : is_occupied     ? OCCUPIED_INTERVAL_BITS
                             : EMPTY_INTERVAL_BITS;
}

static void look(const struct wide_search *search, struct searched_channel *channel)
{
    const uint64_t end = channel->next_look, piece = onset_detector_piece_samples(channel->onsets);
    for (uint64_t first = end - piece; first < end;) {
        const struct sample_span span = span_from(search, first, end);
        onset_detector_write(channel->onsets, span.samples, span.count);
        first += span.count;
    }
    const struct onset_findings found = onset_detector_judge(channel->onsets);
    channel->owes_onset |= found.is_wide;
    const bool has_onset =
        (channel->owes_onset && channel->saved_onsets >= 1) ||
        (found.may_be_a_tone && channel->saved_onsets > RESERVED_SHARE * most_onsets(channel));
    channel->owes_onset &= !has_onset && channel->needed_until < (double)end;
    if (has_onset && channel->needed_until < (double)end) {
        channel->saved_onsets -= 1;
        channel->needed_until = (double)end;
        if (!channel->is_awake)
            wake(channel,
                 end - earlier(samples_in(channel, LOOK_BACK_BITS), end - search->run_start));
    }
    channel->is_awake &= channel->decided_until < channel->needed_until;

    const double bits = bits_to_next_look(search, channel, found.is_occupied);
    const double seconds = bits * channel->samples_per_bit / channel->sample_rate_hz;
    channel->saved_onsets = fmin(channel->saved_onsets + fmax(seconds, bits / ONSET_INTERVAL_BITS),
                                 most_onsets(channel));
    channel->next_look += samples_in(channel, bits);
}

// A wide receiver whose bits are in use has been told of the break, and goes on with its count.
static void start_cold(struct wide_search *search)
{
    search->run_start = search->position;
    search->is_in_mid_stream = false;
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        if (!channel->wide)
            continue;
        onset_detector_reset(channel->onsets);
        channel->next_look = search->position + onset_detector_piece_samples(channel->onsets);
        channel->fed_until = search->position;
        const double needed =
            (double)search->position + AWAKE_AT_START_BITS * channel->samples_per_bit;
        channel->needed_until = fmax(channel->needed_until, needed);
        if (!channel->selector.uses_wide)
            wake(channel, search->position);
    }
}

// ---- The receiver

// Takes every channel to the next look of any, or to `end`. Sets how far that is.
static bool step(struct wide_search *search, uint64_t end, uint64_t *reached, bool *is_crowded,
                 struct error *error)
{
    *reached = end;
    *is_crowded = false;
    for (size_t at = 0; at < search->channel_count; at++)
        *reached = earlier(*reached, search->channels[at]->next_look);
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        if (!feed(search, channel, *reached, error))
            return false;
        if (channel->next_look == *reached)
            look(search, channel);
        if (!feed(search, channel, *reached, error))
            return false;
        *is_crowded |= channel->selector.count > SELECTOR_CROWDED_RUNS;
    }
    return true;
}

// The usual receiver gets the samples last, and as a rule all at once.
static bool push(struct receiver *base, const void *samples, size_t count, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    struct receiver *usual = search->usual;
    const uint64_t end = search->position + count;
    search->pushed = samples;
    for (uint64_t reached = search->position, given = reached; reached < end;) {
        bool is_crowded;
        if (!step(search, end, &reached, &is_crowded, error))
            return false;
        if (!is_crowded && reached < end)
            continue;
        const struct sample_span span = span_from(search, given, reached);
        if (!usual->push(usual, span.samples, span.count, error) ||
            (is_crowded && !usual->drain(usual, error)))
            return false;
        given = reached;
    }
    keep_samples(search, end);
    search->position = end;
    return true;
}

static bool drain(struct receiver *base, struct error *error)
{
    struct receiver *usual = ((struct wide_search *)base)->usual;
    return usual->drain(usual, error);
}

static bool flush_wide(const struct searched_channel *channel, struct error *error)
{
    return !channel->is_awake || channel->wide->flush(channel->wide, error);
}

static bool flush(struct receiver *base, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    for (size_t at = 0; at < search->channel_count; at++)
        if (!flush_wide(search->channels[at], error))
            return false;
    if (!search->usual->flush(search->usual, error))
        return false;
    for (size_t at = 0; at < search->channel_count; at++)
        selector_flush(&search->channels[at]->selector);
    return true;
}

static bool flush_channel(struct receiver *base, size_t place, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    if (!flush_wide(search->channels[place], error) ||
        !search->usual->flush_channel(search->usual, place, error))
        return false;
    selector_flush(&search->channels[place]->selector);
    return true;
}

static bool preview(struct receiver *base, const bool *channels, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        *channel->saved = *channel;
        if (channel->is_awake && !channel->wide->preview(channel->wide, &channels[at], error))
            return false;
    }
    if (!search->usual->preview(search->usual, channels, error))
        return false;
    for (size_t at = 0; at < search->channel_count; at++)
        *search->channels[at] = *search->channels[at]->saved;
    return true;
}

// The receiver whose bits are in use knows the bit rate, so it fills in for the loss.
static bool lose(struct receiver *base, uint64_t count, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    if (count == 0)
        return true;
    if (!flush(base, error))
        return false;
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        channel->is_filling_loss = channel->selector.uses_wide &= channel->is_awake;
        channel->needed_until += channel->is_filling_loss ? (double)count : 0;
        if (channel->is_filling_loss && !channel->wide->lose(channel->wide, count, error))
            return false;
    }
    const bool worked = search->usual->lose(search->usual, count, error);
    for (size_t at = 0; at < search->channel_count; at++)
        search->channels[at]->is_filling_loss = false;
    search->position += count;
    start_cold(search);
    return worked;
}

static bool retune(struct receiver *base, const double *offsets_hz, struct error *error)
{
    struct wide_search *search = (struct wide_search *)base;
    if (!flush(base, error) || !search->usual->retune(search->usual, offsets_hz, error))
        return false;
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        if (!channel->wide)
            continue;
        if (!(channel->selector.uses_wide &= channel->is_awake))
            wake(channel, search->position);
        if (!channel->wide->retune(channel->wide, &offsets_hz[at], error))
            return false;
        onset_detector_tune(channel->onsets, offsets_hz[at] / channel->sample_rate_hz);
    }
    start_cold(search);
    return true;
}

static struct input_energy take_input_energy(struct receiver *base)
{
    struct receiver *usual = ((struct wide_search *)base)->usual;
    return usual->take_input_energy(usual);
}

static struct equalizer_view view_equalizer(const struct receiver *base, size_t channel)
{
    const struct receiver *usual = ((const struct wide_search *)base)->usual;
    return usual->view_equalizer(usual, channel);
}

// The figures are those of the receiver whose bits are in use, or are about to be.
static struct interference_view take_interference(struct receiver *base, size_t place)
{
    const struct wide_search *search = (struct wide_search *)base;
    const struct searched_channel *channel = search->channels[place];
    const struct interference_view of_usual =
        search->usual->take_interference(search->usual, place);
    if (!channel->is_awake)
        return of_usual;
    const struct interference_view of_wide = channel->wide->take_interference(channel->wide, 0);
    return channel->is_locked || channel->selector.uses_wide ? of_wide : of_usual;
}

static void destroy(struct receiver *base)
{
    wide_search_destroy((struct wide_search *)base);
}

// ---- Making and ending

static void destroy_channel(struct searched_channel *channel)
{
    receiver_destroy(channel->wide);
    onset_detector_destroy(channel->onsets);
    free(channel->selector.runs);
    free(channel);
}

static void remove_channel(struct receiver *base, size_t place)
{
    struct wide_search *search = (struct wide_search *)base;
    search->usual->remove_channel(search->usual, place);
    destroy_channel(search->channels[place]);
    search->channel_count--;
    for (size_t at = place; at < search->channel_count; at++)
        search->channels[at] = search->channels[at + 1];
}

struct wide_search *wide_search_create(size_t most_channels, bool is_on_gpu, struct error *error)
{
    struct wide_search *search =
        allocate_aligned(sizeof *search + most_channels * sizeof(struct searched_channel *), error);
    if (!search)
        return NULL;
    search->base = (struct receiver){.push = push,
                                     .drain = drain,
                                     .flush = flush,
                                     .lose = lose,
                                     .retune = retune,
                                     .take_input_energy = take_input_energy,
                                     .view_equalizer = view_equalizer,
                                     .take_interference = take_interference,
                                     .destroy = destroy,
                                     .preview = preview,
                                     .flush_channel = flush_channel,
                                     .remove_channel = remove_channel};
    search->is_on_gpu = is_on_gpu;
    return search;
}

void wide_search_destroy(struct wide_search *search)
{
    if (!search)
        return;
    receiver_destroy(search->usual);
    for (size_t at = 0; at < search->channel_count; at++)
        destroy_channel(search->channels[at]);
    free(search->kept);
    free(search);
}

static bool make_room_to_keep(struct wide_search *search, uint64_t samples, struct error *error)
{
    if (samples <= search->kept_samples)
        return true;
    free(search->kept);
    search->kept_samples = samples;
    search->kept = allocate_aligned(samples * search->sample_bytes, error);
    return search->kept != NULL;
}

bool wide_search_add_channel(struct wide_search *search, const struct receiver_settings *settings,
                             struct bit_sink *sink, struct error *error)
{
    struct searched_channel *channel = allocate_aligned(2 * sizeof *channel, error);
    if (!channel)
        return false;
    search->channels[search->channel_count++] = channel;
    search->sample_bytes = iq_sample_bytes(settings->format);
    *channel = (struct searched_channel){.selector.next = *sink,
                                         .sample_rate_hz = settings->sample_rate_hz,
                                         .samples_per_bit = nominal_samples_per_bit(settings),
                                         .is_fast = settings->bit_rate_hz > FAST_BIT_RATE_HZ,
                                         .next_look = UINT64_MAX,
                                         .saved = channel + 1};
    if (settings->mod_index_is_known)
        return true;
    *sink = (struct bit_sink){take_usual, channel, sink->eye};

    struct receiver_settings wide = *settings;
    wide.modulation = MODULATION_WIDE_FSK;
    wide.resampler = RESAMPLER_FUSED; // which is the faster, and there on every placement
    channel->wide =
        host_receiver_create(&wide, NULL, (struct bit_sink){take_wide, channel, NULL}, error);
    if (!channel->wide)
        return false;
    struct stage_settings stages = stage_settings_of(&wide);
    stages.front_end.samples_per_bit = channel->samples_per_bit;
    stages.front_end.passband_bit_rates = fsk_tone_reach_bit_rates(&stages.demodulator);
    return (channel->onsets = onset_detector_create(&stages.front_end, settings->simd, error)) &&
           (channel->selector.runs =
                allocate_aligned(SELECTOR_RUNS * sizeof *channel->selector.runs, error)) &&
           make_room_to_keep(search, samples_in(channel, LOOK_BACK_BITS), error);
}

void wide_search_restart(struct wide_search *search, uint64_t next_sample)
{
    search->position = next_sample;
    for (size_t at = 0; at < search->channel_count; at++) {
        struct searched_channel *channel = search->channels[at];
        channel->selector =
            (struct selector){.next = channel->selector.next, .runs = channel->selector.runs};
        channel->needed_until = 0;
        channel->saved_onsets = most_onsets(channel);
    }
    start_cold(search);
}

void wide_search_restart_in_mid_stream(struct wide_search *search)
{
    wide_search_restart(search, 0);
    search->is_in_mid_stream = true;
}

struct receiver *wide_search_wrap(struct wide_search *search, struct receiver *usual)
{
    search->usual = usual;
    wide_search_restart(search, 0);
    return &search->base;
}
