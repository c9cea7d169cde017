// The product of a signal and its own past, x[n] conj(x[n - lag]), has one mean where the lag lies
// within a symbol, and another where it spans an edge. So its spectrum has a line at the symbol
// rate. Unlike a discriminator's output it has no clicks, and a burst outweighs the noise around
// it.
#include "dsp/scan/clock_lines.h"

#include <float.h>

#include "dsp/base/memory.h"

enum {
    SURROUNDING_BINS = 128, // give the level to 10 %
    FEWEST_SAMPLES = 8 * SURROUNDING_BINS,
};

// A low index shows best at a lag of about a symbol, and a high one at less.
static const size_t LAGS[] = {2, 5};
// In widths of the band. A signal at h = 2.5 takes about four symbol rates.
static const double SLOWEST_RATE = 0.1, FASTEST_RATE = 1.2;
// Noise reaches this in about one band in 100, which costs only a try of the receiver.
static const float LEAST_STRENGTH = 11;
// Lines that are nearer than this share of their rate are one to the receiver.
static const double SAME_RATE = 0.005;

struct workspace {
    float scratch[SPECTRUM_SCRATCH_PER_BIN * BASEBAND_MAX_SAMPLES];
    float re[BASEBAND_MAX_SAMPLES], im[BASEBAND_MAX_SAMPLES], power[BASEBAND_MAX_SAMPLES];
};

static void offer(struct clock_lines *found, struct clock_line line)
{
    size_t place = 0;
    while (place < found->count && fabs(found->lines[place].cycles / line.cycles - 1) > SAME_RATE)
        place++;
    if (place == MAX_CLOCK_LINES)
        place--;
    if (place == found->count)
        found->count++;
    else if (found->lines[place].strength >= line.strength)
        return;
    for (; place > 0 && found->lines[place - 1].strength < line.strength; place--)
        found->lines[place] = found->lines[place - 1];
    found->lines[place] = line;
}

// Leaves each frequency's power, that of its negative included, in the first half of the bins.
static void transform_products(const struct baseband *baseband, size_t lag, size_t bins,
                               const struct frontend_kernels *kernels, struct workspace *work)
{
    const float *re = baseband->re, *im = baseband->im;
    const size_t count = baseband->count - lag;
    for (size_t at = 0; at < count; at++) {
        work->re[at] = re[at + lag] * re[at] + im[at + lag] * im[at];
        work->im[at] = im[at + lag] * re[at] - re[at + lag] * im[at];
    }
    kernels->base->power_spectrum(work->re, work->im, count, bins, work->scratch, work->power);
    for (size_t bin = 1; bin < bins / 2; bin++)
        work->power[bin] += work->power[bins - bin];
}

// The surroundings of a line are a block of bins, but for the line itself.
static void offer_peaks(const struct baseband *baseband, const float *power, size_t bins,
                        struct clock_lines *found)
{
    const double bins_per_width = (double)bins / BASEBAND_OVERSAMPLING;
    const size_t end = (size_t)(FASTEST_RATE * bins_per_width);
    for (size_t first = (size_t)(SLOWEST_RATE * bins_per_width); first < end;
         first += SURROUNDING_BINS) {
        size_t peak = first;
        for (size_t bin = first; bin < first + SURROUNDING_BINS; bin++)
            peak = power[bin] > power[peak] ? bin : peak;
        float rest = FLT_MIN;
        for (size_t bin = first; bin < first + SURROUNDING_BINS; bin++)
            rest += bin + 1 < peak || bin > peak + 1 ? power[bin] : 0;
        const float strength = power[peak] / rest * (SURROUNDING_BINS - 3);
        if (strength > LEAST_STRENGTH)
            offer(found, (struct clock_line){(double)peak / (double)bins / baseband->step_samples,
                                             strength});
    }
}

bool clock_lines_find(const struct baseband *baseband, const struct frontend_kernels *kernels,
                      struct clock_lines *found, struct error *error)
{
    found->count = 0;
    if (baseband->count < FEWEST_SAMPLES)
        return true;
    struct workspace *work = allocate_aligned(sizeof *work, error);
    if (!work)
        return false;
    size_t bins = FEWEST_SAMPLES;
    while (bins < baseband->count)
        bins *= 2;
    for (size_t index = 0; index < COUNT_OF(LAGS); index++) {
        transform_products(baseband, LAGS[index], bins, kernels, work);
        offer_peaks(baseband, work->power, bins, found);
    }
    free(work);
    return true;
}
