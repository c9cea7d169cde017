// Where in a wide band the signal is, to about a tenth of a bit rate: the best path through the
// spectrum's scores, decided some steps late, and the steering that follows it.
#pragma once

#include <float.h>

#include "dsp/base/numbers.h"
#include "dsp/frontend/settings.h"

// How a wide band's spectrum is taken and scored, on the host or on a GPU.
//
// A carrier's score is the mean log power over the signal's width, less that just outside it. So
// neither the level, nor a sloping floor, nor a much wider signal counts, and the noise need not be
// known. In deviations of noise, a signal at 0 dB gets about 3, and at 12 dB about 10.

enum {
    AFC_STEP_FRAMES = 4, // about 64 bits
    // Each bin takes the lesser of the two this far either side. A spur cannot fill both.
    AFC_SPUR_BINS = 4,
    BAND_MAX_WEIGHTS = 128,
};

struct afc_design {
    double passband_bit_rates, samples_per_bit; // of the AFC's input
    size_t step_samples;
    size_t frame_samples; // a power of two, and 64 or more
    size_t carriers;      // a bin apart, with 0 Hz in the middle
    float spacing_bit_rates;
    size_t bins;         // around 0 Hz, that the scores draw on
    int tone_reach_bins; // from a carrier
    size_t weight_count;
    float weights[BAND_MAX_WEIGHTS];
};

void afc_design_make(struct afc_design *design, const struct front_end_settings *settings);

// Fills in a frame's window.
void afc_design_window(const struct afc_design *design, float *window);

// In deviations of noise. A signal at 0 dB strays by about 0.15 bit rates against them, and one
// step of a strong burst nearly pays for a jump.
#define BAND_MOVE_COST 2.0f
#define BAND_JUMP_COST 12.0f
// Noise scores less than this, as a rule.
#define CLEAR_SCORE 4.0f
// A line stands this many times above the bins either side. A run's does from about 0 dB, and noise
// in one bin of 1,000.
#define LINE_OVER_ITS_SIDES 7.0f
// Above the best that a path finds in noise, and below what a signal at 0 dB scores.
#define SCORE_OF_A_LINE 2.0f
// Too little to move a path, but a new one begins between the two carriers that are possible.
#define SCORE_LOST_PER_BIN 1e-4f
// In bit rates. The path moves this far with data and noise, and a weak signal would be lost if the
// steering followed that.
#define STEERING_SLACK 0.15f
// Of the gap beyond the slack, in each step. Doppler of 1e-4 bit rates a bit then adds 0.15.
#define GLIDE_SHARE (1.0f / 24)
// In bit rates. From further off, the synchroniser might not reach the signal.
#define LONGEST_GLIDE 0.4f

enum {
    AFC_LAG_STEPS = 8
};

PORTABLE float afc_carrier_bit_rates(const struct afc_design *design, int carrier)
{
    const int from_middle = carrier - (int)design->carriers / 2;
    return (float)from_middle * design->spacing_bit_rates;
}

PORTABLE float afc_level(const float *powers, int bin)
{
    return logf(smaller(powers[bin], powers[bin + 2 * AFC_SPUR_BINS]) + FLT_MIN);
}

// The scores pass over lines, since most are spurs. But a run of equal bits is one too. So where
// nothing clearer shows, the carriers that could have it for a tone all score a little.
PORTABLE bool afc_is_line(const float *powers, int bin)
{
    return powers[bin] >
           LINE_OVER_ITS_SIDES * larger(powers[bin - AFC_SPUR_BINS], powers[bin + AFC_SPUR_BINS]);
}

// A carrier's score, given the step's `powers`.
PORTABLE float afc_score_with_lines(const struct afc_design *design, const float *powers,
                                    int carrier, float score)
{
    const int own_bin = carrier + AFC_SPUR_BINS + (int)design->weight_count / 2;
    for (int away = 0; score < CLEAR_SCORE && away <= design->tone_reach_bins; away++)
        if (afc_is_line(powers, own_bin - away) || afc_is_line(powers, own_bin + away))
            return SCORE_OF_A_LINE - SCORE_LOST_PER_BIN * (float)away;
    return score;
}

enum band_move {
    BAND_STAYED,
    BAND_ROSE,
    BAND_FELL,
    BAND_JUMPED, // from the step before's leader
};

struct afc_transition {
    enum band_move move;
    float metric; // less the last leader's
};

// The best way to a carrier, given the merits of the paths to it, its neighbours and the leader. A
// jump costs more if the carrier shows nothing yet, or the best of the noise would win during a
// long run.
PORTABLE struct afc_transition afc_best_transition(float own, float below, float above, float top,
                                                   float score)
{
    const float jump_cost = larger(BAND_JUMP_COST, 2 * BAND_JUMP_COST - 1.5f * score);
    const struct afc_transition steps[] = {{BAND_STAYED, own},
                                           {BAND_ROSE, below - BAND_MOVE_COST},
                                           {BAND_FELL, above - BAND_MOVE_COST},
                                           {BAND_JUMPED, top - jump_cost}};
    struct afc_transition best = steps[0];
    for (size_t i = 1; i < COUNT_OF(steps); i++)
        best = steps[i].metric > best.metric ? steps[i] : best;
    best.metric += score - top;
    return best;
}

PORTABLE int afc_predecessor(int move, int carrier, int last_leader)
{
    return move == BAND_JUMPED ? last_leader : carrier - (move == BAND_ROSE) + (move == BAND_FELL);
}

// A step's place on a path.
struct afc_path_point {
    int carrier;
    float score;
};

// A step beside a much stronger one goes with it, since it may hold a burst's first or last bits.
PORTABLE int afc_decide(struct afc_path_point before, struct afc_path_point own,
                        struct afc_path_point after)
{
    const struct afc_path_point beside = after.score > before.score ? after : before;
    return own.score < CLEAR_SCORE && beside.score > own.score ? beside.carrier : own.carrier;
}

// The next step's steering. All are in bit rates.
PORTABLE float afc_track(float last, float carrier, bool is_first)
{
    const float gap = carrier - last;
    const float excess = gap - clamp(gap, -STEERING_SLACK, STEERING_SLACK);
    return is_first || fabsf(gap) > LONGEST_GLIDE ? carrier : last + GLIDE_SHARE * excess;
}
