// The weights of maximal-ratio combining, found blindly.
//
// With each antenna scaled to unit noise, their covariance is R = g g^H + I, where g holds their
// complex gains. The best weights are g itself, which is R's principal eigenvector. The modulation
// cancels in R, so no bits have to be decided for it. R is averaged over a Hann window of 128 bits
// that is centred on the weights' place, and the power method follows the eigenvector.
//
// An eigenvector's phase is free. Each is given the phase nearest to the one before, so that the
// output's phase does not jump, even where an antenna passes through a null.
#pragma once

#include "dsp/diversity/diversity.h"
#include "dsp/diversity/kernels.h"

enum {
    // Half as many lose 0.05 dB on steady antennas. Twice as many lose 0.6 dB in Rayleigh fading
    // whose Doppler spread is 0.002 bit rates.
    WEIGHT_WINDOW_BLOCKS = 8
};

// Only the lower triangle is kept: of[a][b] = mean(x_a conj(x_b)) for b <= a.
struct covariance {
    float complex of[MAX_INPUTS][MAX_INPUTS];
};

// Replaces the weights with those for the middle of the window. They have unit norm, and the output
// is the sum of conj(weight) x. Zeros are a cold start.
void weights_update(const struct covariance *const window[WEIGHT_WINDOW_BLOCKS], int count,
                    float complex weights[MAX_INPUTS]);
