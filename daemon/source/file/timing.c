// How a capture's samples were taken: the losses among them, their tuning, and their time of day.
#include "daemon/base/log.h"
#include "daemon/source/file/capture.h"

uint64_t capture_next_break(const struct capture *capture, uint64_t sample)
{
    const uint64_t next =
        layout_segment_end(&capture->description.layout, capture->first_sample + sample);
    return next < capture->end_sample ? next - capture->first_sample : UINT64_MAX;
}

static struct segment segment_within_part(const struct capture *capture, uint64_t sample)
{
    const uint64_t first = capture->first_sample;
    return layout_segment_at(&capture->description.layout,
                             first + lesser(sample, capture->end_sample - first - 1));
}

uint64_t capture_lost_before(const struct capture *capture, uint64_t sample)
{
    return segment_within_part(capture, sample).lost_samples -
           segment_within_part(capture, 0).lost_samples;
}

struct optional_number capture_center_at(const struct capture *capture, uint64_t sample)
{
    const struct optional_number tuned_hz =
        segment_within_part(capture, sample).center_frequency_hz;
    struct optional_number center_hz = tuned_hz.is_set ? tuned_hz : capture->first_center_hz;
    center_hz.value += capture->center_shift_hz;
    return center_hz;
}

uint64_t capture_first_retuning(const struct capture *capture)
{
    const double first_hz = capture_center_at(capture, 0).value;
    uint64_t sample = 0;
    while (sample != UINT64_MAX && capture_center_at(capture, sample).value == first_hz)
        sample = capture_next_break(capture, sample);
    return sample;
}

void capture_end_at_retuning(struct capture *capture)
{
    const uint64_t sample = capture_first_retuning(capture);
    if (sample == UINT64_MAX)
        return;
    log_line("taking %s up to its retuning; --start picks what follows", capture->name);
    capture->end_sample = capture->first_sample + sample;
    capture->length_samples = lesser(capture->length_samples, sample);
}

// Its sample is a place in the whole capture.
static struct anchor anchor_of(const struct segment *segment, double sample_rate_hz)
{
    return (struct anchor){segment->first_sample + segment->lost_samples, segment->time.utc_ns,
                           sample_rate_hz, TIME_CAPTURE};
}

// The latest date up to the part's first sample, or else the first after it.
static struct anchor find_first_date(const struct capture *capture, double sample_rate_hz)
{
    const struct layout *layout = &capture->description.layout;
    const struct segment *found = NULL;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct segment *segment = &layout->segments[index];
        if (segment->time.is_set && (!found || segment->first_sample <= capture->first_sample))
            found = segment;
    }
    if (found)
        return anchor_of(found, sample_rate_hz);
    return capture->start_time.is_set
               ? (struct anchor){0, capture->start_time.utc_ns, sample_rate_hz, TIME_CAPTURE}
               : (struct anchor){0, 0, sample_rate_hz, TIME_NONE};
}

struct timeline *capture_create_timeline(const struct capture *capture,
                                         const struct input_config *input, struct error *error)
{
    const struct layout *layout = &capture->description.layout;
    const double rate_hz = input->sample_rate_hz;
    const uint64_t first_place =
        capture->first_sample + layout_segment_at(layout, capture->first_sample).lost_samples;
    const struct anchor configured = {0, input->start_time.utc_ns, rate_hz, TIME_CONFIGURED};
    struct anchor first = anchor_moved(
        input->start_time.is_set ? configured : find_first_date(capture, rate_hz), first_place);
    first.sample = 0;

    const size_t segment_count = input->start_time.is_set ? 0 : layout->segment_count;
    struct timeline *timeline = timeline_create(first, 1 + segment_count, error);
    for (size_t index = 0; timeline && index < segment_count; index++) {
        const struct segment *segment = &layout->segments[index];
        if (segment->time.is_set && segment->first_sample > capture->first_sample &&
            segment->first_sample < capture->end_sample) {
            struct anchor anchor = anchor_of(segment, rate_hz);
            anchor.sample -= first_place;
            timeline_add(timeline, anchor);
        }
    }
    return timeline;
}
