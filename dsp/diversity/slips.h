// Notices when one of several streams of bits has slipped against the rest, and tells which.
//
// Page's cumulative sum test watches each stream's disagreement with the strongest. If that is more
// than the two claim, either one has slipped, or one has made a burst of errors in a fade. A second
// such test looks at the bits that follow, where only a burst leaves the two aligned.
#pragma once

#include <math.h>

#include "dsp/diversity/bit_line.h"

// Of the mean t^2, with t as in best_source.h. It is an error rate of 0.15.
static const float LOCKED_QUALITY = 0.5f;

struct stream_trust {
    struct stream_sums {
        float quality, errors,
            bits;                // since the last update: of t^2, of the claimed errors, and of 1
        float weight, unclaimed; // of its agreement with the strongest
    } sums;
    float claimed_rate;   // in the latest block; 0 for an unrated stream
    float unclaimed_rate; // of disagreement
    // The errors that it has claimed lately. A slip comes in a fade, but may show only when another
    // stream is there to compare with.
    float doubt;
    float votes;           // against it, since its mismatch began
    int unproven_updates;  // left to go, since its last fade
    int64_t aligned_block; // up to here, a dispute has shown that it did not slip
    bool is_guessed;       // its delay, among several that matched alike
};

// It has no pointers, and all zeros is a cold start.
struct slip_tests {
    struct stream_trust each[MAX_INPUTS];
    // What was known of two streams when they ceased to match.
    struct dispute {
        int fading, suspect; // NO_INPUT if neither is
        bool may_be_burst;
        float aligned;      // the second test's sum
        int64_t next_block; // for that test
    } dispute;
};

struct compared_streams {
    struct slip_tests *tests;
    struct antenna_set *set;
    const struct bit_line *lines;
};

// A track counts a bit as 7 samples.
static inline int64_t bit_at(double sample)
{
    return (int64_t)floor(sample / SAMPLES_PER_BIT + 0.5);
}

// Compares the next block to be analysed. It may begin a dispute, or set a stream apart. It returns
// that stream, or NO_INPUT.
int slips_take_block(struct compared_streams streams);
// After every TRACKING_BLOCKS. It begins the sums anew.
void slips_update(struct compared_streams streams);

// As `ends_dispute` and `blames_strongest` of struct alignment_method.
bool slips_end_dispute(struct compared_streams streams);
bool slips_blame_strongest(struct compared_streams streams, double jump_samples, bool is_suspected);
