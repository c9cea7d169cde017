// The synchroniser's delay line. Samples pass the channel filter into a ring, and wait there while
// the carrier search and timing recovery look ahead. The interpolator then reads them out.
#pragma once

#include "dsp/pcmfm/kernels.h"

enum {
    STRIP_TRACK_SEGMENTS = 32 // how far the filter's strip slides before it is copied back
};

// All zeros is empty.
struct history {
    _Alignas(CACHE_LINE_BYTES) float strip_track[sizeof(struct sample_strip) / sizeof(float) +
                                                 (size_t)STRIP_TRACK_SEGMENTS * SEGMENT_BITS];
    struct sample_ring samples;
    struct nominal_segments segments;
    int64_t segment_count;
    uint64_t segments_written;       // the filter holds the newest of these back
    float held_afc_offset_bit_rates; // of that one
};

// Where a segment begins in the ring of samples.
static inline size_t history_column(int64_t segment)
{
    return (uint64_t)segment * SEGMENT_BITS % SAMPLE_RING_BITS;
}

// Takes a segment into the channel filter, which adds the one before it to the history.
void history_write(struct history *history, const struct pcmfm_kernels *kernels,
                   const struct filter_taps *taps, const struct segment_samples *segment,
                   float afc_offset_bit_rates);

// Fills in a segment's autocorrelation, which only the carrier search needs. The next segment must
// be there.
void history_autocorrelate(struct history *history, const struct pcmfm_kernels *kernels,
                           int64_t segment);

// Reads a segment at a trial delay. The next segment must be there.
void history_read(const struct history *history, const struct pcmfm_kernels *kernels,
                  int64_t segment, float delay_samples, struct segment_samples *samples);
