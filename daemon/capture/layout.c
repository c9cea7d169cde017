#include "daemon/capture/layout.h"

#include <math.h>

#include "daemon/common/rx_time.h"

// A longer step back is a clock that has been set.
static const double LONGEST_JITTER_S = 0.1;

// How much later the segment is dated than the count of samples from the other makes it.
static double jump_s(const struct segment *segment, const struct segment *earlier, double rate_hz)
{
    return (double)(segment->time.utc_ns - earlier->time.utc_ns) / NS_PER_S -
           (double)(segment->first_sample - earlier->first_sample) / rate_hz;
}

// Only a loss moves the time forward alone. Jitter moves it back too, which shows its size.
static double shortest_loss_s(const struct layout *layout, double rate_hz)
{
    double shortest_s = TAG_ROUNDING_SAMPLES / rate_hz;
    const struct segment *dated = NULL;
    for (size_t index = 0; index < layout->segment_count; index++) {
        const struct segment *segment = &layout->segments[index];
        const double back_s = dated && segment->time.is_set ? -jump_s(segment, dated, rate_hz) : 0;
        if (back_s < LONGEST_JITTER_S)
            shortest_s = fmax(shortest_s, 2 * back_s);
        dated = segment->time.is_set ? segment : dated;
    }
    return shortest_s;
}

static void find_losses(struct layout *layout, double rate_hz)
{
    const double shortest_s = shortest_loss_s(layout, rate_hz);
    struct segment dated = {0};
    uint64_t lost_samples = 0;
    for (size_t index = 0; index < layout->segment_count; index++) {
        struct segment *segment = &layout->segments[index];
        const double ahead_s =
            dated.time.is_set && segment->time.is_set ? jump_s(segment, &dated, rate_hz) : 0;
        if (ahead_s >= shortest_s && ahead_s <= LONGEST_LOSS_S)
            lost_samples += (uint64_t)llround(ahead_s * rate_hz);
        segment->lost_samples = lesser(lost_samples, LAYOUT_MAX_COUNT);
        dated = segment->time.is_set ? *segment : dated;
        segment->time.is_set &= rx_time_is_utc(segment->time.utc_ns);
    }
}

bool layout_settle(struct layout *layout, size_t frame_bytes, double sample_rate_hz)
{
    if (!layout->is_in_bytes_and_tags)
        return true;
    layout->is_in_bytes_and_tags = false;
    for (size_t index = 0; index < layout->segment_count; index++) {
        if (layout->segments[index].first_sample % frame_bytes != 0)
            return false;
        layout->segments[index].first_sample /= frame_bytes;
    }
    find_losses(layout, sample_rate_hz);
    return true;
}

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

struct optional_time layout_first_time(const struct layout *layout)
{
    for (size_t index = 0; index < layout->segment_count; index++)
        if (layout->segments[index].time.is_set)
            return layout->segments[index].time;
    return (struct optional_time){0};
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
