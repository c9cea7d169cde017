#include "daemon/input/unpacker.h"

#include <math.h>

#include "daemon/config/keys.h"

// A longer jump is no loss, but another sender, or a clock that has been set.
static const double LONGEST_LOSS_S = 3600;
static const double TAG_ROUNDING_NS = 2;

struct unpacker unpacker_start(enum iq_format format, double sample_rate_hz,
                               struct stream_report *report)
{
    return (struct unpacker){
        .sample_rate_hz = sample_rate_hz,
        .report = report,
        .joiner.sample_bytes = iq_sample_bytes(format),
    };
}

// Nothing ties what follows to what went before. Joined to it, half a sample would swap I and Q.
static void restart(struct unpacker *unpacker, int64_t arrival_ns)
{
    const size_t samples = unpacker->header.items.count / unpacker->joiner.sample_bytes;
    unpacker->next.time_source = TIME_HOST;
    unpacker->next.utc_ns = arrival_ns - samples_duration_ns(samples, unpacker->sample_rate_hz);
    unpacker->report->counts.restarts += unpacker->has_had_frames;
    unpacker->report->clues.radio_rate_hz = (struct optional_number){0};
    unpacker->report->clues.radio_frequency_hz = (struct optional_number){0};
    unpacker->has_had_frames = true;
    unpacker->joiner.split_bytes = 0;
    unpacker->items = (struct item_count){.item_bytes = unpacker->joiner.sample_bytes};
    unpacker->radio_time.source = TIME_NONE;
}

// No header says how long an item is, but two in a row show it. A loss between them can only make
// it seem shorter, so the longest that has been seen stands.
static void measure_item_size(struct item_count *items, uint64_t item, uint64_t sample_bytes)
{
    const uint64_t step = item - items->latest_item;
    if (item <= items->latest_item || items->latest_bytes == 0 || items->latest_bytes % step != 0)
        return;
    const uint64_t bytes = items->latest_bytes / step;
    const bool fits_samples = bytes % sample_bytes == 0 || sample_bytes % bytes == 0;
    if (fits_samples && (!items->has_measured_size || bytes > items->item_bytes)) {
        items->item_bytes = bytes;
        items->has_measured_size = true;
    }
}

// False if the frame does not follow those before it, however many were lost.
static bool count_transit_loss(struct unpacker *unpacker)
{
    struct item_count *items = &unpacker->items;
    const uint64_t item = unpacker->header.first_item, sample_bytes = unpacker->joiner.sample_bytes;
    measure_item_size(items, item, sample_bytes);
    uint64_t due_bytes;
    if (item < items->first_item ||
        __builtin_mul_overflow(item - items->first_item, items->item_bytes, &due_bytes) ||
        due_bytes < items->accounted_bytes)
        return false;
    const uint64_t lost_bytes = due_bytes - items->accounted_bytes;
    if ((double)lost_bytes > LONGEST_LOSS_S * unpacker->sample_rate_hz * (double)sample_bytes)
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
    if (!items->is_begun || !count_transit_loss(unpacker)) {
        restart(unpacker, frame->arrival_ns);
        items->is_begun = true;
        items->first_item = header->first_item;
    }
    items->latest_item = header->first_item;
    items->latest_bytes = header->items.count;
    items->accounted_bytes += header->items.count;
    struct tag_header following;
    if (!tag_header_read(&following, frame->following))
        measure_item_size(items, following.first_item, unpacker->joiner.sample_bytes);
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
    const char *fault = frame.is_tagged ? tag_header_read(&unpacker->header, frame.bytes) : NULL;
    if (fault) {
        unpacker->report->counts.rejected_messages++;
        unpacker->report->clues.rejection = fault;
        return;
    }
    if (frame.is_tagged)
        follow_items(unpacker, &frame);
    else if (frame.is_from_new_connection || unpacker->items.is_begun)
        restart(unpacker, frame.arrival_ns);
    feed_joiner(unpacker);
}

// After an overflow, a radio goes on with its index as if nothing had happened, but tags the time.
// Its own rate is the exact one, which matters when the tag before is hours old.
static void take_time(struct unpacker *unpacker, int64_t utc_ns)
{
    struct anchor *radio = &unpacker->radio_time;
    const struct optional_number radio_rate_hz = unpacker->report->clues.radio_rate_hz;
    radio->sample_rate_hz = radio_rate_hz.is_set ? radio_rate_hz.value : unpacker->sample_rate_hz;
    const double jump_ns = radio->source == TIME_NONE
                               ? 0
                               : (double)(utc_ns - anchor_moved(*radio, unpacker->samples).utc_ns);
    if (jump_ns > TAG_ROUNDING_NS && jump_ns <= LONGEST_LOSS_S * NS_PER_S) {
        const uint64_t lost = (uint64_t)llround(jump_ns / NS_PER_S * radio->sample_rate_hz);
        unpacker->report->counts.lost_in_radio_samples += lost;
        unpacker->next.lost_samples += lost;
        unpacker->samples += lost;
    }
    *radio = (struct anchor){unpacker->samples, utc_ns, radio->sample_rate_hz, TIME_RADIO};
    unpacker->next.time_source = TIME_RADIO;
    unpacker->next.utc_ns = utc_ns;
}

static void take_tag(struct unpacker *unpacker, struct tag tag)
{
    struct stream_clues *clues = &unpacker->report->clues;
    if (tag.kind == TAG_TIME)
        take_time(unpacker, tag.utc_ns);
    else if (tag.kind == TAG_FREQUENCY)
        clues->radio_frequency_hz = (struct optional_number){true, tag.hz};
    else if (tag.hz >= MIN_SAMPLE_RATE_HZ && tag.hz <= MAX_SAMPLE_RATE_HZ)
        clues->radio_rate_hz = (struct optional_number){true, tag.hz};
}

bool unpacker_next(struct unpacker *unpacker, struct stream_piece *piece)
{
    struct sample_run run;
    while ((run = joiner_next(&unpacker->joiner)).count == 0 && unpacker->has_tag) {
        take_tag(unpacker, unpacker->tag);
        feed_joiner(unpacker);
    }
    *piece = unpacker->next;
    piece->run = run;
    unpacker->next = (struct stream_piece){0};
    unpacker->samples += run.count;
    return run.count > 0 || piece->lost_samples > 0 || piece->time_source != TIME_NONE;
}
