#include "dsp/frontend/afc_spectrum.h"

#include <float.h>

#include "dsp/base/memory.h"
#include "dsp/frontend/afc_core.h"

struct band_spectrum {
    struct afc_design design;
    const struct frontend_kernels *kernels;
    float *window, *re, *im, *power, *scratch; // for a frame
    float *powers, *levels, *scores;           // for a step
};

static bool allocate_arrays(struct band_spectrum *spectrum, struct error *error)
{
    const size_t frame_bytes = spectrum->design.frame_samples * sizeof(float);
    return (spectrum->window = allocate_aligned(frame_bytes, error)) &&
           (spectrum->re = allocate_aligned(frame_bytes, error)) &&
           (spectrum->im = allocate_aligned(frame_bytes, error)) &&
           (spectrum->power = allocate_aligned(frame_bytes, error)) &&
           (spectrum->scratch = allocate_aligned(SPECTRUM_SCRATCH_PER_BIN * frame_bytes, error)) &&
           (spectrum->powers = allocate_aligned(spectrum->design.bins * sizeof(float), error)) &&
           (spectrum->levels = allocate_aligned(spectrum->design.bins * sizeof(float), error)) &&
           (spectrum->scores = allocate_aligned(spectrum->design.carriers * sizeof(float), error));
}

struct band_spectrum *band_spectrum_create(const struct afc_design *design,
                                           const struct frontend_kernels *kernels,
                                           struct error *error)
{
    struct band_spectrum *spectrum = allocate_aligned(sizeof *spectrum, error);
    if (!spectrum)
        return NULL;
    spectrum->design = *design;
    spectrum->kernels = kernels;
    if (!allocate_arrays(spectrum, error)) {
        band_spectrum_destroy(spectrum);
        return NULL;
    }
    afc_design_window(design, spectrum->window);
    return spectrum;
}

void band_spectrum_destroy(struct band_spectrum *spectrum)
{
    if (!spectrum)
        return;
    free(spectrum->window);
    free(spectrum->re);
    free(spectrum->im);
    free(spectrum->power);
    free(spectrum->scratch);
    free(spectrum->powers);
    free(spectrum->levels);
    free(spectrum->scores);
    free(spectrum);
}

static void add_frame(struct band_spectrum *spectrum, const float complex *samples)
{
    const size_t count = spectrum->design.frame_samples;
    for (size_t at = 0; at < count; at++) {
        spectrum->re[at] = crealf(samples[at]) * spectrum->window[at];
        spectrum->im[at] = cimagf(samples[at]) * spectrum->window[at];
    }
    spectrum->kernels->base->power_spectrum(spectrum->re, spectrum->im, count, count,
                                            spectrum->scratch, spectrum->power);
    for (size_t bin = 0; bin < spectrum->design.bins; bin++)
        spectrum->powers[bin] += spectrum->power[(bin - spectrum->design.bins / 2) & (count - 1)];
}

// The silence that ends a stream can be many millions of samples, and needs no transform.
static bool is_silent(const float complex *samples, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (samples[at] != 0)
            return false;
    return true;
}

// Lines are rare, so only the carriers near one are looked at.
static void score_lines(struct band_spectrum *spectrum)
{
    const struct afc_design *design = &spectrum->design;
    int carrier = 0;
    for (int bin = AFC_SPUR_BINS; bin + AFC_SPUR_BINS < (int)design->bins; bin++) {
        if (!afc_is_line(spectrum->powers, bin))
            continue;
        const int middle = bin - AFC_SPUR_BINS - (int)design->weight_count / 2;
        if (carrier < middle - design->tone_reach_bins)
            carrier = middle - design->tone_reach_bins;
        for (; carrier <= middle + design->tone_reach_bins && carrier < (int)design->carriers;
             carrier++)
            spectrum->scores[carrier] =
                afc_score_with_lines(design, spectrum->powers, carrier, spectrum->scores[carrier]);
    }
}

const float *band_spectrum_score(struct band_spectrum *spectrum, const float complex *samples)
{
    float *powers = spectrum->powers;
    float *levels = spectrum->levels;
    memset(powers, 0, spectrum->design.bins * sizeof *powers);
    for (size_t frame = 0; frame < AFC_STEP_FRAMES;
         frame++, samples += spectrum->design.frame_samples)
        if (!is_silent(samples, spectrum->design.frame_samples))
            add_frame(spectrum, samples);
    for (size_t bin = 0, other = 2 * (size_t)AFC_SPUR_BINS; other < spectrum->design.bins;
         bin++, other++)
        levels[bin] = logf(smaller(powers[bin], powers[other]) + FLT_MIN);

    memset(spectrum->scores, 0, spectrum->design.carriers * sizeof *spectrum->scores);
    for (size_t bin = 0; bin < spectrum->design.weight_count; bin++)
        for (size_t carrier = 0; carrier < spectrum->design.carriers; carrier++)
            spectrum->scores[carrier] += spectrum->design.weights[bin] * levels[carrier + bin];
    score_lines(spectrum);
    return spectrum->scores;
}
