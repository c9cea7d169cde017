#include "daemon/source/file/layout.h"

#include "daemon/source/rx_time.h"

enum {
    SEGMENTS_AHEAD = 64 // the first tags are judged with these, which is enough to show jitter
};

static struct anchor tag_of(const struct capture_segment *segment, uint64_t lost_samples,
                            double rate_hz)
{
    return (struct anchor){segment->first_sample + lost_samples, segment->time.utc_ns, rate_hz,
                           TIME_RADIO};
}

static void look_ahead(struct rx_time *tags, const struct capture_layout *layout, size_t first,
                       uint64_t lost_samples, double rate_hz)
{
    struct anchor coming[SEGMENTS_AHEAD];
    size_t count = 0;
    const size_t end = fewer(first + SEGMENTS_AHEAD, layout->segment_count);
    for (size_t index = first; index < end; index++)
        if (layout->segments[index].time.is_set)
            coming[count++] = tag_of(&layout->segments[index], lost_samples, rate_hz);
    rx_time_look_ahead(tags, coming, count);
}

static void read_rx_time(struct capture_layout *layout, double rate_hz)
{
    struct rx_time tags = {0};
    uint64_t lost_samples = 0;
    for (size_t index = 0; index < layout->segment_count; index++) {
        struct capture_segment *segment = &layout->segments[index];
        if (segment->time.is_set) {
            if (tags.count == 1)
                look_ahead(&tags, layout, index, lost_samples, rate_hz);
            const uint64_t lost = rx_time_take(&tags, tag_of(segment, lost_samples, rate_hz));
            lost_samples = fewer(lost_samples + lost, LAYOUT_MAX_COUNT);
            const int64_t utc_ns = anchor_moved(tags.reference, tags.latest.sample).utc_ns;
            segment->time = (struct optional_time){rx_time_is_utc(utc_ns), utc_ns};
        }
        segment->lost_samples = lost_samples;
    }
}

bool layout_resolve(struct capture_layout *layout, size_t frame_bytes, double sample_rate_hz)
{
    if (!layout->is_unresolved)
        return true;
    layout->is_unresolved = false;
    for (size_t index = 0; index < layout->segment_count; index++) {
        if (layout->segments[index].first_sample % frame_bytes != 0)
            return false;
        layout->segments[index].first_sample /= frame_bytes;
    }
    read_rx_time(layout, sample_rate_hz);
    return true;
}

// Counts the segments that begin at or before the sample, by binary search.
static size_t count_begun(const struct capture_layout *layout, uint64_t sample)
{
    size_t begun = 0;
    for (size_t unsure = layout->segment_count; unsure > 0;) {
        const size_t half = unsure / 2;
        const bool has_begun = layout->segments[begun + half].first_sample <= sample;
        begun += has_begun ? half + 1 : 0;
        unsure = has_begun ? unsure - half - 1 : half;
    }
    return begun;
}

struct capture_segment layout_segment_at(const struct capture_layout *layout, uint64_t sample)
{
    const size_t begun = count_begun(layout, sample);
    return begun > 0 ? layout->segments[begun - 1] : (struct capture_segment){0};
}

uint64_t layout_segment_end(const struct capture_layout *layout, uint64_t sample)
{
    const size_t begun = count_begun(layout, sample);
    return begun < layout->segment_count ? layout->segments[begun].first_sample : UINT64_MAX;
}

struct optional_time layout_first_time(const struct capture_layout *layout)
{
    for (size_t index = 0; index < layout->segment_count; index++)
        if (layout->segments[index].time.is_set)
            return layout->segments[index].time;
    return (struct optional_time){0};
}

uint64_t layout_sample_at_place(const struct capture_layout *layout, uint64_t place)
{
    uint64_t sample = place;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct capture_segment *segment = &layout->segments[index];
        if (segment->first_sample > sample)
            break;
        const bool is_in_gap = place < segment->first_sample + segment->lost_samples;
        sample = is_in_gap ? segment->first_sample : place - segment->lost_samples;
    }
    return sample;
}

struct sample_count layout_count_samples(const struct capture_layout *layout, size_t frame_bytes,
                                         uint64_t data_bytes)
{
    uint64_t sample_bytes = data_bytes;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct capture_segment *segment = &layout->segments[index];
        const uint64_t earlier_bytes = segment->first_sample * frame_bytes;
        if (earlier_bytes > sample_bytes)
            break;
        const bool ends_in_header = data_bytes < earlier_bytes + segment->header_bytes;
        sample_bytes = ends_in_header ? earlier_bytes : data_bytes - segment->header_bytes;
    }
    return (struct sample_count){fewer(sample_bytes / frame_bytes, LAYOUT_MAX_COUNT),
                                 sample_bytes % frame_bytes};
}
