// The design of the channelizer: a bank of decimating band-pass filters that share one forward FFT,
// by overlap-save fast convolution (M. Borgerding, "Turning overlap-save into a multiband mixing,
// downsampling filter bank", IEEE Signal Process. Mag. 23(2), 2006), as in ka9q-radio.
//
// Block b holds the N input samples from b L - V / 2 on, where L is the hop and V = N - L the
// overlap. X is its DFT, with the bins counted round the circle. A sub-band that is decimated by D
// has M = N / D bins. It weights the bins around its signal by the real response H, and aliases
// them:
//
//     Y[j] = sum over k = j - M, j, j + M of H[k] X[s + k],   for j = 0 to M - 1.
//
// The inverse DFT of Y, less V / (2 D) samples at either end, is the sub-band's next L / D samples.
// H has no phase, so sub-band sample m lies exactly at input sample m D. Bin s moves to 0 Hz. It is
// a multiple of N / V, so that the shift makes whole cycles in a hop and needs no correction.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Either side of the signal, as a share of the sub-band's rate. The response is flat to 0.002 dB
// within this, a half at 1 / 2, and about 80 dB down from 2 / 3 on, which is all that aliases into
// it.
#define SUBBAND_PASSBAND (1.0 / 3)

enum {
    SUBBAND_FILTER_SAMPLES = 16, // the filter's length at the sub-band's rate, for that response
    // FFTW's estimated plans for 5 times a power of two are as fast as its measured ones, and up to
    // 1.6 times faster than those for a power of two.
    BLOCK_OVERLAPS = 5,
    SUBBAND_BIN_GROUP = 8, // M and both flanks are multiples of this, for SIMD
};

struct channelizer_design {
    size_t block_samples, hop_samples, overlap_samples; // N, L and V
};

// For decimations that are powers of two, up to this one.
static inline struct channelizer_design channelizer_design_for(size_t most_decimation)
{
    const size_t overlap = SUBBAND_FILTER_SAMPLES * most_decimation;
    const struct channelizer_design design = {BLOCK_OVERLAPS * overlap,
                                              (BLOCK_OVERLAPS - 1) * overlap, overlap};
    return design;
}

struct subband {
    size_t decimation, bins;         // D and M
    ptrdiff_t first_bin;             // s; negative below 0 Hz
    size_t lower_bins, upper_bins;   // H is 0 beyond so many bins before s, and after s + M - 1
    double signal_bin;               // the middle of the passband, counted from s
    double offset_cycles_per_sample; // of the signal in the sub-band
    bool has_dc;    // the input's 0 Hz passes, and is then the sub-band's 0 Hz as well
    bool is_silent; // the signal lies outside the capture
};

// The sub-band around a signal at that offset in the input.
struct subband subband_design(const struct channelizer_design *design, size_t decimation,
                              double offset_cycles_per_sample);

// Fills in H[k] / N for k = -M to 2 M - 1.
void subband_response(const struct subband *subband, float *weights);
