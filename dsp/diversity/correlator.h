// Finds where a short series, the probe, lies within a long one. It takes their normalised
// cross-correlation at every lag, by FFTs and overlap-save, and lists its peaks.
#pragma once

#include <complex.h>
#include <stddef.h>
#include <stdint.h>

#include "dsp/base/error.h"

enum {
    // Frames of fill give a peak for every frame. Some of the highest are kept, and some of those
    // that are nearly as high and lie nearest to the expected lag.
    HIGHEST_PEAKS = 4,
    NEAREST_PEAKS = 2,
};

struct correlation_peak {
    int64_t lag;       // where the probe begins in the long series
    float coefficient; // from 0 to 1
    float complex sum; // of long[lag + n] conj(probe[n])
};

struct peak_list {
    size_t count;
    struct correlation_peak peaks[HIGHEST_PEAKS + NEAREST_PEAKS]; // the highest is the first
};

// Gives some of a series. Values that are missing are 0.
struct series {
    void (*read)(const void *context, int64_t first, size_t count, float complex *values);
    const void *context;
};

struct lag_search {
    struct series probe, within;
    int64_t probe_first;
    int64_t first_lag, last_lag, expected_lag;
};

struct correlator_fft;

// The probe's length is a power of two.
struct correlator_fft *correlator_fft_create(size_t probe_length, struct error *error);
void correlator_fft_destroy(struct correlator_fft *correlator);

// The mean of each series is taken out first, so that a run of equal bits matches nothing.
struct peak_list correlator_fft_search(struct correlator_fft *correlator,
                                       const struct lag_search *search);

// The power spectrum of as many values as a probe has. It is valid until the next call of either.
const float *correlator_fft_spectrum(struct correlator_fft *correlator, struct series series,
                                     int64_t first);
