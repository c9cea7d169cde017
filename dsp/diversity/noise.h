// An antenna's noise power, which divides its weight. It is the M2M4 estimator, in a form that
// fading does not bias. With P as a block's power and V as the variance of its |x|^2,
//
//     P = S + N,    V = 2 S N + N^2,    so    N = mean(P) - sqrt(mean(P)^2 - mean(V))
//
// Both are linear in the signal's power S, so they may be averaged across fades. Whatever varies
// the envelope counts as noise: jamming, multipath and neighbours too. The means are long, and
// begin again when the latest blocks refute them.
#pragma once

#include "dsp/diversity/delay_line.h"

enum {
    NOISE_AHEAD_BLOCKS = 8 // the latest blocks; the estimator looks so far ahead
};

// All zeros is a cold start.
struct noise_estimator {
    struct block_moments latest[NOISE_AHEAD_BLOCKS];
    double variances[NOISE_AHEAD_BLOCKS]; // their V
    float estimates[NOISE_AHEAD_BLOCKS + 1];
    uint64_t taken;
    struct moment_means {
        double blocks, power, variance;
    } usual, longest; // the latter shows a weak signal, for the status
};

// Takes the next block, and returns N for the one NOISE_AHEAD_BLOCKS before it. That errs on the
// high side, and rises ahead of a jammer, since too little weight costs far less than too much.
float noise_estimator_take(struct noise_estimator *estimator, struct block_moments moments);

// The likeliest N instead, for the status. It is 0 unless a signal shows clearly.
double noise_estimator_likeliest(const struct noise_estimator *estimator);
