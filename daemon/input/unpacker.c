#include "daemon/input/unpacker.h"

#include <math.h>

#include "daemon/config/keys.h"

// A longer jump is no loss, but another sender, or a clock that has been set.
static const double LONGEST_LOSS_S = 3600;
// After a new connection, a loss can outlast the silence by what the old one had queued.
static const double QUEUED_S = 10;
// A resampler moves a tag to its nearest output, and a tag is read to the nanosecond.
static const double TAG_ROUNDING_SAMPLES = 1.5, TAG_ROUNDING_NS = 2;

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

// False if the frame does not follow those before it, but for a loss of up to that long.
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
    const double silence_s = (double)(frame->arrival_ns - items->latest_arrival_ns) / NS_PER_S;
    const double longest_s =
        frame->is_from_new_connection ? fmin(silence_s + QUEUED_S, LONGEST_LOSS_S) : LONGEST_LOSS_S;
    if (!items->is_begun || !count_transit_loss(unpacker, longest_s)) {
        restart(unpacker, frame->arrival_ns);
        items->is_begun = true;
        items->first_item = header->first_item;
    }
    items->latest_arrival_ns = frame->arrival_ns;
    items->latest_item = header->first_item;
    items->latest_bytes = header->items.count;
    items->accounted_bytes += header->items.count;
    struct tag_header following;
    if (!tag_header_read(&following, frame->following))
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

static double jump_ns_at(const struct unpacker *unpacker, int64_t utc_ns, double rate_hz)
{
    struct anchor before = unpacker->radio_time;
    before.sample_rate_hz = rate_hz;
    return (double)(utc_ns - anchor_moved(before, unpacker->samples).utc_ns);
}

// The radio's own rate is the exact one, which matters when the tag before is hours old. But a
// resampler passes that tag on as it is, so one that is far off counts only if it explains more.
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

// After an overflow, a radio goes on with its index as if nothing had happened, but tags the time.
static void take_time(struct unpacker *unpacker, int64_t utc_ns)
{
    const double rate_hz = stream_rate_hz(unpacker, utc_ns);
    const bool is_first = unpacker->radio_time.source == TIME_NONE;
    const double jump_ns = is_first ? 0 : jump_ns_at(unpacker, utc_ns, rate_hz);
    const double rounding_ns = fmax(TAG_ROUNDING_SAMPLES * NS_PER_S / rate_hz, TAG_ROUNDING_NS);
    if (!is_first && fabs(jump_ns) < rounding_ns && rate_hz == unpacker->sample_rate_hz)
        return;
    if (jump_ns >= rounding_ns && jump_ns <= LONGEST_LOSS_S * NS_PER_S) {
        const uint64_t lost = (uint64_t)llround(jump_ns / NS_PER_S * rate_hz);
        unpacker->report->counts.lost_in_radio_samples += lost;
        unpacker->next.lost_samples += lost;
        unpacker->samples += lost;
    }
    unpacker->radio_time = (struct anchor){unpacker->samples, utc_ns, rate_hz, TIME_RADIO};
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
