// Carrier acquisition for the AFC: it finds the signal in a band of up to hundreds of bit rates, to
// about a tenth of a bit rate. The method is Viterbi tracking over a spectrogram, with a score of
// our own. The CPU and the GPU both read this file.
//
// 1. Spectrum. Each step of about 64 bits gives a power spectrum P, the sum of four Hann-windowed
//    periodograms. The level of bin k is L[k] = ln min(P[k - 4], P[k + 4]), which ignores a spur,
//    and less where a deep valley lies between those bins, as it does between two spurs.
// 2. Score. Every bin c in the range is a trial carrier, with the score S[c] = sum of w[i] L[c +
// i].
//    The weights w are positive across the signal, negative on its flanks, and sum to 0. So neither
//    the gain, nor a sloping floor, nor a much wider signal counts, and the noise level need not be
//    known. Scores are in standard deviations of the score of noise: a signal at an Eb/N0 of 0 dB
//    gets about 3, and one at 12 dB about 10.
// 3. Path. The Viterbi algorithm keeps the best path to each carrier, whose metric is
//        M'[c] = S[c] + max(M[c], M[c - 1] - move cost, M[c + 1] - move cost, max M - jump cost).
//    A step's carrier is decided by tracing back from 7 steps later.
// 4. Tracking. The AFC offset follows those decisions through a dead band and a first-order loop.
#pragma once

#include <float.h>

#include "dsp/base/numbers.h"
#include "dsp/frontend/settings.h"

// The costs and scores are empirical. Higher costs hold a weak signal
// more steadily, and lower ones reach a new burst sooner. With these, the path of a signal at 0 dB
// strays by about 0.15 bit rates, and one step of a strong burst nearly pays for a jump.
#define AFC_MOVE_COST 2.0f
#define AFC_JUMP_COST 12.0f
// A jump to a carrier that scores 0 costs double, and each unit of score takes this much off, down
// to the plain cost. Otherwise the best of the noise would win during a long run of equal bits.
#define AFC_JUMP_DISCOUNT 1.5f
// Noise seldom scores this much.
#define AFC_CLEAR_SCORE 4.0f
// A spectral line has this many times the power of the bins either side. The tone of a run does
// from about 0 dB, and noise in one bin of 5,000.
#define AFC_LINE_RATIO 7.0f
// The level is at most this many times that of the valley. The lines of a repeating word leave
// valleys too, and with less they would lose their clear score.
#define AFC_VALLEY_RATIO 16.0f
// Above the best that a path finds in noise, and below what a signal at 0 dB scores.
#define AFC_LINE_SCORE 2.0f
// Too little to move a path, but it starts a new one on the line, between the two carriers that are
// possible.
#define AFC_LINE_SCORE_PER_BIN 1e-4f

// The path strays this far with data and noise, and a weak signal would be lost if the NCO
// followed.
#define AFC_DEAD_BAND_BIT_RATES 0.15f
// The share of the error beyond the dead band that a step corrects. A Doppler ramp of 1e-4 bit
// rates a bit then adds a lag of 1e-4 * 64 * 24 = 0.15 bit rates.
#define AFC_LOOP_GAIN (1.0f / 24)
// A greater error is corrected at once, since the demodulator searches only 0.5 either side.
#define AFC_MOST_ERROR_BIT_RATES 0.4f

enum {
    AFC_STEP_FRAMES = 4, // periodograms, of about 16 bits each
    AFC_LAG_STEPS = 8,   // the Viterbi algorithm's depth: about 500 bits of latency
    AFC_SPUR_BINS = 4,   // twice the half-width of the Hann window's main lobe
    AFC_MAX_WEIGHTS = 128,
};

struct afc_design {
    // The input is first decimated as far as the search range allows.
    double passband_bit_rates, samples_per_bit;
    size_t frame_samples; // of a periodogram: a power of two, and 64 or more
    size_t step_samples;
    size_t carriers; // a bin apart, with 0 Hz in the middle
    float spacing_bit_rates;
    size_t bins;         // around 0 Hz, that the scores draw on
    int tone_reach_bins; // how far from a carrier the tone of a run may lie
    size_t weight_count;
    float weights[AFC_MAX_WEIGHTS];
};

void afc_design_make(struct afc_design *design, const struct front_end_settings *settings);

PORTABLE float afc_carrier_bit_rates(const struct afc_design *design, int carrier)
{
    const int from_middle = carrier - (int)design->carriers / 2;
    return (float)from_middle * design->spacing_bit_rates;
}

// Counted from the first bin that has one. One spur cannot fill the bins at both ends, and two
// leave a valley between them.
PORTABLE float afc_power_without_spurs(const float *powers, int bin)
{
    const float ends = smaller(powers[bin], powers[bin + 2 * AFC_SPUR_BINS]);
    float valley = ends;
    for (int between = 1; between < 2 * AFC_SPUR_BINS; between++)
        valley = smaller(valley, powers[bin + between]);
    return smaller(ends, AFC_VALLEY_RATIO * valley) + FLT_MIN;
}

// The level L.
PORTABLE float afc_level(const float *powers, int bin)
{
    return logf(afc_power_without_spurs(powers, bin));
}

PORTABLE bool afc_is_line(const float *powers, int bin)
{
    return powers[bin] >
           AFC_LINE_RATIO * larger(powers[bin - AFC_SPUR_BINS], powers[bin + AFC_SPUR_BINS]);
}

// The score ignores spectral lines, since most are spurs. But a run of equal bits is a line too. So
// a carrier without a clear score gets a small one if a line lies where its tones could.
PORTABLE float afc_score_with_lines(const struct afc_design *design, const float *powers,
                                    int carrier, float score)
{
    const int own_bin = carrier + AFC_SPUR_BINS + (int)design->weight_count / 2;
    for (int away = 0; score < AFC_CLEAR_SCORE && away <= design->tone_reach_bins; away++)
        if (afc_is_line(powers, own_bin - away) || afc_is_line(powers, own_bin + away))
            return AFC_LINE_SCORE - AFC_LINE_SCORE_PER_BIN * (float)away;
    return score;
}

enum afc_move {
    AFC_STAYED,
    AFC_ROSE,
    AFC_FELL,
    AFC_JUMPED, // from the leader: the carrier that had the best metric in the step before
};

struct afc_transition {
    enum afc_move move;
    float metric; // less the last leader's, which keeps it bounded
};

// Add, compare and select, given the last metrics of a carrier, its neighbours and the leader.
PORTABLE struct afc_transition afc_best_transition(float own, float below, float above, float top,
                                                   float score)
{
    const float jump_cost = larger(AFC_JUMP_COST, 2 * AFC_JUMP_COST - AFC_JUMP_DISCOUNT * score);
    const struct afc_transition choices[] = {{AFC_STAYED, own},
                                             {AFC_ROSE, below - AFC_MOVE_COST},
                                             {AFC_FELL, above - AFC_MOVE_COST},
                                             {AFC_JUMPED, top - jump_cost}};
    struct afc_transition best = choices[0];
    for (size_t i = 1; i < COUNT_OF(choices); i++)
        best = choices[i].metric > best.metric ? choices[i] : best;
    best.metric += score - top;
    return best;
}

// One step of the traceback.
PORTABLE int afc_predecessor(int move, int carrier, int last_leader)
{
    return move == AFC_JUMPED ? last_leader : carrier - (move == AFC_ROSE) + (move == AFC_FELL);
}

struct afc_path_point {
    int carrier;
    float score;
};

// A step's carrier. One without a clear score takes that of a stronger neighbour on the path, since
// it may hold the first or last bits of that neighbour's burst.
PORTABLE int afc_decide(struct afc_path_point before, struct afc_path_point own,
                        struct afc_path_point after)
{
    const struct afc_path_point beside = after.score > before.score ? after : before;
    return own.score < AFC_CLEAR_SCORE && beside.score > own.score ? beside.carrier : own.carrier;
}

// The next step's AFC offset, from the last one and the decided carrier. All are in bit rates.
PORTABLE float afc_track(float last, float carrier, bool is_first)
{
    const float error = carrier - last;
    const float excess = error - clamp(error, -AFC_DEAD_BAND_BIT_RATES, AFC_DEAD_BAND_BIT_RATES);
    return is_first || fabsf(error) > AFC_MOST_ERROR_BIT_RATES ? carrier
                                                               : last + AFC_LOOP_GAIN * excess;
}
