// Filters segments into the delay line, and reads them back at any delay.
#include "dsp/pcmfm/history.h"

_Static_assert(SAMPLE_RING_BITS / SEGMENT_BITS == HISTORY_SEGMENTS,
               "the two rings differ in length");

static struct sample_strip *slide_strip(struct history *history)
{
    const size_t place = history->segments_written++ % STRIP_TRACK_SEGMENTS;
    if (place == 0)
        memmove(history->strip_track, strip_slid(history->strip_track, STRIP_TRACK_SEGMENTS),
                sizeof(struct sample_strip));
    return strip_slid(history->strip_track, place);
}

static void repeat_first_segment(struct sample_ring *ring)
{
    for (int i = 0; i < SAMPLES_PER_BIT; i++) {
        memcpy(&ring->re[i][SAMPLE_RING_BITS], ring->re[i], SEGMENT_BITS * sizeof(float));
        memcpy(&ring->im[i][SAMPLE_RING_BITS], ring->im[i], SEGMENT_BITS * sizeof(float));
    }
}

void history_write(struct history *history, const struct pcmfm_kernels *kernels,
                   const struct filter_taps *taps, const struct segment_samples *segment,
                   float afc_offset_bit_rates)
{
    const size_t column = history_column(history->segment_count);
    const float power =
        kernels->frontend->filter(slide_strip(history), segment, taps, &history->samples, column);
    if (column == 0)
        repeat_first_segment(&history->samples);
    RING_AT(history->segments.ring, history->segment_count) = (struct nominal_segment){
        .power = power + POWER_FLOOR, .afc_offset_bit_rates = history->held_afc_offset_bit_rates};
    // What comes out for the first segment lies before the start, and is overwritten.
    history->segment_count = (int64_t)history->segments_written - 1;
    history->held_afc_offset_bit_rates = afc_offset_bit_rates;
}

void history_autocorrelate(struct history *history, const struct pcmfm_kernels *kernels,
                           int64_t segment)
{
    struct nominal_segment *known = &RING_AT(history->segments.ring, segment);
    known->autocorrelation =
        kernels->autocorrelate(&history->samples, history_column(segment)) * (1 / known->power);
}

void history_read(const struct history *history, const struct pcmfm_kernels *kernels,
                  int64_t segment, float delay_samples, struct segment_samples *samples)
{
    for (int bit = 0; bit < SEGMENT_BITS; bit += HALF_SEGMENT_BITS) {
        const struct ring_position from = {
            .whole = (segment * SEGMENT_BITS + bit) * SAMPLES_PER_BIT, .fraction = delay_samples};
        kernels->interpolate(&history->samples, from, samples, bit);
    }
}
