#include "daemon/capture/layout.h"

static size_t count_begun(const struct layout *layout, uint64_t sample)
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

struct segment layout_segment_at(const struct layout *layout, uint64_t sample)
{
    const size_t begun = count_begun(layout, sample);
    return begun > 0 ? layout->segments[begun - 1] : (struct segment){0};
}

uint64_t layout_segment_end(const struct layout *layout, uint64_t sample)
{
    const size_t begun = count_begun(layout, sample);
    return begun < layout->segment_count ? layout->segments[begun].first_sample : UINT64_MAX;
}

uint64_t layout_sample_from(const struct layout *layout, uint64_t place)
{
    uint64_t sample = place;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct segment *segment = &layout->segments[index];
        if (segment->first_sample > sample)
            break;
        const bool is_in_gap = place < segment->first_sample + segment->lost_samples;
        sample = is_in_gap ? segment->first_sample : place - segment->lost_samples;
    }
    return sample;
}

struct sample_count layout_count_samples(const struct layout *layout, size_t frame_bytes,
                                         uint64_t data_bytes)
{
    uint64_t sample_bytes = data_bytes;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct segment *segment = &layout->segments[index];
        const uint64_t earlier_bytes = segment->first_sample * frame_bytes;
        if (earlier_bytes > sample_bytes)
            break;
        const bool ends_in_header = data_bytes < earlier_bytes + segment->header_bytes;
        sample_bytes = ends_in_header ? earlier_bytes : data_bytes - segment->header_bytes;
    }
    return (struct sample_count){lesser(sample_bytes / frame_bytes, LAYOUT_MAX_COUNT),
                                 sample_bytes % frame_bytes};
}
