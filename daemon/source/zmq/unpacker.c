#include "daemon/source/zmq/unpacker.h"

#include <math.h>

#include "daemon/source/settings.h"
#include "dsp/base/numbers.h"

// After a new connection, a loss can be longer than the silence by what the old connection had
// queued. This is a generous guess at that; a longer jump of the index is taken for another sender.
static const double QUEUED_S = 10;

struct unpacker unpacker_start(enum iq_format format, double sample_rate_hz,
                               struct stream_report *report)
{
    return (struct unpacker){
        .format = format,
        .sample_rate_hz = sample_rate_hz,
        .report = report,
        .joiner.sample_bytes = format_is_of_bits(format) ? 1 : iq_sample_bytes(format),
    };
}

static void report_tuning(struct unpacker *unpacker)
{
    unpacker->report->clues.radio_frequency_hz = unpacker->tuning.first_tag_hz;
    unpacker->report->center_frequency_hz = radio_tuning_center_hz(&unpacker->tuning);
}

// A new configured centre is compared with the radio's latest tag, as if that were its first.
void unpacker_take_settings(struct unpacker *unpacker, const struct input_config *settings)
{
    const double sample_rate_hz = settings->sample_rate_hz;
    const struct optional_number center_frequency_hz = settings->center_frequency_hz;
    const struct radio_tuning earlier = unpacker->tuning;
    if (settings->format != unpacker->format)
        *unpacker = unpacker_start(settings->format, sample_rate_hz, unpacker->report);
    unpacker->tuning = earlier;
    if (sample_rate_hz != unpacker->sample_rate_hz)
        unpacker->rx_time = (struct rx_time){0};
    unpacker->sample_rate_hz = unpacker->tuning.sample_rate_hz = sample_rate_hz;
    if (!optional_numbers_match(center_frequency_hz, earlier.configured_hz)) {
        unpacker->tuning =
            (struct radio_tuning){center_frequency_hz, .sample_rate_hz = sample_rate_hz};
        if (earlier.latest_tag_hz.is_set)
            radio_tuning_take_tag(&unpacker->tuning, earlier.latest_tag_hz.value);
    }
    report_tuning(unpacker);
}

// Begins a new stream. A partial sample of the old one is dropped, since joining it to the new one
// could swap I and Q.
static void restart(struct unpacker *unpacker)
{
    unpacker->next.is_restart = true;
    unpacker->report->counts.restarts += unpacker->has_had_frames;
    unpacker->report->clues.radio_rate_hz = (struct optional_number){0};
    unpacker->joiner.split_bytes = 0;
    unpacker->items = (struct item_count){.item_bytes = unpacker->joiner.sample_bytes};
    unpacker->rx_time = (struct rx_time){0};
    if (unpacker->has_had_frames)
        unpacker->tuning.first_tag_hz = unpacker->tuning.latest_tag_hz =
            (struct optional_number){0};
    unpacker->has_had_frames = true;
    report_tuning(unpacker);
}

// No header says how many bytes an item has, but two in a row show it. A loss between them can only
// make an item seem shorter, so the longest that has been seen is kept.
static void measure_item_size(struct item_count *items, uint64_t item)
{
    const uint64_t step = item - items->latest_item;
    if (item <= items->latest_item || items->latest_bytes == 0 || items->latest_bytes % step != 0)
        return;
    const uint64_t bytes = items->latest_bytes / step;
    if (!items->has_measured_size || bytes > items->item_bytes) {
        items->item_bytes = bytes;
        items->has_measured_size = true;
    }
}

// Counts what was lost before this frame. False if its index has gone back, or has jumped by more
// than `longest_s`.
static bool count_transit_loss(struct unpacker *unpacker, double longest_s)
{
    struct item_count *items = &unpacker->items;
    const uint64_t item = unpacker->header.first_item, sample_bytes = unpacker->joiner.sample_bytes;
    measure_item_size(items, item);
    uint64_t due_bytes;
    if (item < items->first_item ||
        __builtin_mul_overflow(item - items->first_item, items->item_bytes, &due_bytes) ||
        due_bytes < items->accounted_bytes)
        return false;
    const uint64_t lost_bytes = due_bytes - items->accounted_bytes;
    if ((double)lost_bytes > longest_s * unpacker->sample_rate_hz * (double)sample_bytes)
        return false;
    items->accounted_bytes = due_bytes;
    if (lost_bytes > 0)
        unpacker->next.lost_samples = (unpacker->joiner.split_bytes + lost_bytes) / sample_bytes;
    unpacker->report->counts.lost_in_transit_samples += unpacker->next.lost_samples;
    unpacker->samples += unpacker->next.lost_samples;
    return true;
}

static void follow_items(struct unpacker *unpacker, const struct input_frame *frame)
{
    struct item_count *items = &unpacker->items;
    const struct tag_header *header = &unpacker->header;
    const double silence_s = frame->arrival.steady_s - items->latest_arrival_s;
    const double longest_s =
        frame->is_from_new_connection ? fmin(silence_s + QUEUED_S, LONGEST_LOSS_S) : LONGEST_LOSS_S;
    if (!items->is_begun || !count_transit_loss(unpacker, longest_s)) {
        restart(unpacker);
        items->is_begun = true;
        items->first_item = header->first_item;
    }
    items->latest_arrival_s = frame->arrival.steady_s;
    items->latest_item = header->first_item;
    items->latest_bytes = header->items.count;
    items->accounted_bytes += header->items.count;
    struct tag_header following;
    if (!tag_header_read(&following, frame->following[0]))
        measure_item_size(items, following.first_item);
    // Where I and Q are items of their own, the index tells which of them the frame begins with.
    unpacker->joiner.split_bytes =
        header->first_item * items->item_bytes % unpacker->joiner.sample_bytes;
}

// Gives the joiner the samples up to the next tag, or to the frame's end.
static void feed_joiner(struct unpacker *unpacker)
{
    struct tag_header *header = &unpacker->header;
    size_t end_bytes = header->items.count;
    unpacker->has_tag = false;
    while (!unpacker->has_tag && tag_header_next(header, &unpacker->tag)) {
        const uint64_t item = unpacker->tag.item - header->first_item;
        const uint64_t item_bytes = unpacker->items.item_bytes;
        // A time cannot be given to samples that have gone by.
        unpacker->has_tag =
            item < header->items.count / item_bytes &&
            (item * item_bytes >= unpacker->fed_bytes || unpacker->tag.kind != TAG_TIME);
        if (unpacker->has_tag)
            end_bytes = item * item_bytes;
    }
    if (end_bytes > unpacker->fed_bytes) {
        joiner_feed(&unpacker->joiner, header->items.first + unpacker->fed_bytes,
                    end_bytes - unpacker->fed_bytes);
        unpacker->fed_bytes = end_bytes;
    }
}

void unpacker_feed(struct unpacker *unpacker, struct input_frame frame)
{
    unpacker->header = (struct tag_header){.items = frame.bytes};
    unpacker->fed_bytes = 0;
    unpacker->frame = frame;
    const char *fault = frame.is_tagged ? tag_header_read(&unpacker->header, frame.bytes) : NULL;
    if (fault) {
        unpacker->report->counts.rejected_messages++;
        unpacker->report->clues.rejection = fault;
        return;
    }
    if (frame.is_tagged)
        follow_items(unpacker, &frame);
    else if (frame.is_from_new_connection || !unpacker->has_had_frames || unpacker->items.is_begun)
        restart(unpacker);
    feed_joiner(unpacker);
}

static struct anchor time_tag_at(const struct unpacker *unpacker, int64_t utc_ns, double rate_hz)
{
    return (struct anchor){unpacker->samples, utc_ns, rate_hz, TIME_RADIO};
}

static double jump_ns_at(const struct unpacker *unpacker, int64_t utc_ns, double rate_hz)
{
    return rx_time_jump_ns(&unpacker->rx_time, time_tag_at(unpacker, utc_ns, rate_hz));
}

// The rate by which to judge a time tag. The radio's rx_rate is more exact than the setting, which
// matters when the tag before is hours old. But a resampler passes rx_rate on unchanged, so one
// that is far from the setting is used only if it predicts this tag better.
static double stream_rate_hz(const struct unpacker *unpacker, int64_t utc_ns)
{
    const struct optional_number tagged_hz = unpacker->report->clues.radio_rate_hz;
    const double set_hz = unpacker->sample_rate_hz;
    const bool is_tagged =
        tagged_hz.is_set && (fabs(tagged_hz.value / set_hz - 1) <= UNRESAMPLED_RATE_ERROR ||
                             fabs(jump_ns_at(unpacker, utc_ns, tagged_hz.value)) <
                                 fabs(jump_ns_at(unpacker, utc_ns, set_hz)));
    return is_tagged ? tagged_hz.value : set_hz;
}

static bool next_time_tag(struct tag_header *header, struct tag *tag)
{
    while (tag_header_next(header, tag))
        if (tag->kind == TAG_TIME)
            return true;
    return false;
}

bool unpacker_wants_following(const struct unpacker *unpacker, struct bytes frame)
{
    struct tag_header header;
    struct tag tag;
    return rx_time_are_new(&unpacker->rx_time) && !tag_header_read(&header, frame) &&
           next_time_tag(&header, &tag);
}

// Shows the tag reader the time tag in hand and the next few, from this frame and the following
// ones.
static void look_ahead(struct unpacker *unpacker, struct anchor in_hand)
{
    const double samples_per_item =
        (double)unpacker->items.item_bytes / (double)unpacker->joiner.sample_bytes;
    struct anchor coming[1 + MAX_FOLLOWING_FRAMES] = {in_hand};
    struct tag_header header = unpacker->header;
    size_t count = 1;
    for (size_t place = 0; count < COUNT_OF(coming);) {
        struct tag tag;
        if (!next_time_tag(&header, &tag)) {
            if (place == MAX_FOLLOWING_FRAMES ||
                tag_header_read(&header, unpacker->frame.following[place++]))
                break;
            continue;
        }
        const double samples = (double)(tag.item - unpacker->tag.item) * samples_per_item;
        if (samples > LONGEST_LOSS_S * in_hand.sample_rate_hz) // or the index has gone back
            break;
        coming[count++] = (struct anchor){in_hand.sample + (uint64_t)samples, tag.utc_ns,
                                          in_hand.sample_rate_hz, TIME_RADIO};
    }
    rx_time_look_ahead(&unpacker->rx_time, coming, count);
}

static void take_time(struct unpacker *unpacker, int64_t utc_ns)
{
    struct rx_time *tags = &unpacker->rx_time;
    const struct anchor tag = time_tag_at(unpacker, utc_ns, stream_rate_hz(unpacker, utc_ns));
    if (rx_time_are_new(tags))
        look_ahead(unpacker, tag);
    const uint64_t lost = rx_time_take(tags, tag);
    unpacker->report->counts.lost_in_radio_samples += lost;
    unpacker->next.lost_samples += lost;
    unpacker->samples += lost;
    unpacker->next.radio_time =
        (struct optional_time){true, anchor_moved(tags->reference, unpacker->samples).utc_ns};
}

static void take_frequency(struct unpacker *unpacker, double hz)
{
    if (hz < 0 || hz > MAX_RADIO_FREQUENCY_HZ)
        return;
    radio_tuning_take_tag(&unpacker->tuning, hz);
    report_tuning(unpacker);
}

static void take_tag(struct unpacker *unpacker, struct tag tag)
{
    struct stream_clues *clues = &unpacker->report->clues;
    if (tag.kind == TAG_TIME)
        take_time(unpacker, tag.utc_ns);
    else if (tag.kind == TAG_FREQUENCY)
        take_frequency(unpacker, tag.hz);
    else if (tag.hz >= MIN_SAMPLE_RATE_HZ && tag.hz <= MAX_SAMPLE_RATE_HZ)
        clues->radio_rate_hz = (struct optional_number){true, tag.hz};
}

bool unpacker_next(struct unpacker *unpacker, struct source_block *block)
{
    struct sample_run run;
    while ((run = joiner_next(&unpacker->joiner)).count == 0 && unpacker->has_tag) {
        take_tag(unpacker, unpacker->tag);
        feed_joiner(unpacker);
    }
    *block = unpacker->next;
    block->run = run;
    block->center_frequency_hz = unpacker->report->center_frequency_hz;
    block->arrival = unpacker->frame.arrival;
    block->arrived_samples = run.count + (unpacker->header.items.count - unpacker->fed_bytes +
                                          unpacker->joiner.piece_bytes) /
                                             unpacker->joiner.sample_bytes;
    unpacker->next = (struct source_block){0};
    unpacker->samples += run.count;
    return run.count > 0 || block->lost_samples > 0 || block->is_restart ||
           block->radio_time.is_set;
}
