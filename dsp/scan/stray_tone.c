// A signal's own spectral lines, as of fill or of a whole-number index, leave its envelope
// constant. A tone from another source beats with it. With s, t and n as the signal's, the tone's
// and the noise's shares of the power, the normalised variance of the power is 1 - (1 - n)^2 from
// the noise, and the beat adds 2 s t. The strongest line is taken for interference if at least half
// of that beat is there.
#include "dsp/scan/stray_tone.h"

enum {
    BINS = STRAY_TONE_SAMPLES,
    LINE_BINS = 3, // either side; without a window, they hold over 0.9 of its power
    BEAT_LAG = 32, // some three symbols, over which the beat changes but a burst hardly does
    FEWEST_SAMPLES = BINS / 2,
};

// A share of the signal's power. A weaker tone does not keep the receiver from locking.
static const double WEAKEST_TONE = 0.2;
// Less may be the ripple of the band's own filter.
static const double WEAKEST_BEAT = 0.05;

static float power_at(const struct baseband *baseband, size_t at)
{
    return squared(baseband->re[at]) + squared(baseband->im[at]);
}

// As a share of the mean power's square: 0 for a constant envelope, and 1 for noise.
static double envelope_variance(const struct baseband *baseband, size_t count)
{
    float changes = 0, squares = 0;
    for (size_t at = BEAT_LAG; at < count; at++) {
        changes += squared(power_at(baseband, at) - power_at(baseband, at - BEAT_LAG)) / 2;
        squares += power_at(baseband, at) * power_at(baseband, at - BEAT_LAG);
    }
    return squares > 0 ? (double)(changes / squares) : 0;
}

bool stray_tone_find(const struct baseband *baseband, double noise_share,
                     const struct base_kernels *kernels, struct stray_tone_workspace *work,
                     double *cycles)
{
    const size_t count = fewer(baseband->count, BINS);
    if (count < FEWEST_SAMPLES)
        return false;
    kernels->power_spectrum(baseband->re, baseband->im, count, BINS, work->scratch, work->power);
    size_t peak = 0;
    double all = 0, line = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        peak = work->power[bin] > work->power[peak] ? bin : peak;
        all += (double)work->power[bin];
    }
    for (size_t bin = peak + BINS - LINE_BINS; bin <= peak + BINS + LINE_BINS; bin++)
        line += (double)work->power[bin % BINS];
    *cycles =
        baseband->slice.centre_cycles + remainder((double)peak / BINS, 1) / baseband->step_samples;

    const double tone = line / all, signal = 1 - noise_share - tone;
    const double of_noise = 1 - pow(1 - noise_share, 2), of_beat = 2 * signal * tone;
    return tone > WEAKEST_TONE * signal && of_beat > WEAKEST_BEAT &&
           envelope_variance(baseband, count) > of_noise + of_beat / 2;
}
