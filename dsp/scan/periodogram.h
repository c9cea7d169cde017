// An excerpt's power spectrum by Welch's method: the mean of the periodograms of Hann-windowed
// frames.
#pragma once

#include "dsp/base/kernels.h"
#include "dsp/scan/excerpt.h"

struct periodogram {
    const struct base_kernels *kernels;
    size_t most_bins;
    float *window, *re, *im, *frame_power, *scratch;

    size_t bins, frames;
    float *power; // from 0 Hz upwards and round; the bins add up to the mean power
};

// Close it even if this fails. Bins are a power of two, and WIDEST_LANES or more.
bool periodogram_open(struct periodogram *spectrum, size_t most_bins,
                      const struct base_kernels *kernels, struct error *error);
void periodogram_close(struct periodogram *spectrum);

// The excerpt has at least `bins` samples.
void periodogram_measure(struct periodogram *spectrum, struct excerpt excerpt, size_t bins);
