// A score is the mean log power over the signal's width, less that just outside it. So neither the
// level, nor a sloping floor, nor a much wider signal counts, and the noise need not be known.
#include "dsp/band_spectrum.h"

#include <float.h>

#include "dsp/memory.h"
#include "dsp/numbers.h"

// In bit rates beyond the deviation: where the signal has fallen away, and where its flanks end.
#define EDGE_BIT_RATES  0.2
#define FLANK_BIT_RATES 0.9
// For a template of unit energy. It measures 0.45 to 0.72, more as the bins get narrower.
#define SCORE_DEVIATION_ON_NOISE 0.62

enum {
    FRAME_BITS = 16,
    STEP_FRAMES = 4,
    SHORTEST_FRAME_SAMPLES = 64,
    // Each bin takes the lesser of the two this far either side. A spur cannot fill both.
    SPUR_BINS = 4,
    MAX_TEMPLATE_BINS = 128,
};

struct band_spectrum {
    size_t frame_samples, carriers, template_bins, bins;
    float template[MAX_TEMPLATE_BINS];
    const struct kernels *kernels;
    float *window, *re, *im, *power, *scratch; // for a frame
    float *levels, *scores;
};

double band_reach_bit_rates(double mod_index)
{
    return mod_index / 2 + FLANK_BIT_RATES;
}

static void design_template(struct band_spectrum *spectrum, double bins_per_bit_rate,
                            double mod_index)
{
    const size_t reach = (size_t)(band_reach_bit_rates(mod_index) * bins_per_bit_rate);
    const size_t count = spectrum->template_bins = 2 * reach + 1;
    float *template = spectrum->template;
    float mean = 0;
    for (size_t bin = 0; bin < count; bin++) {
        const double away = fabs((double)bin - (double)reach) / bins_per_bit_rate;
        template[bin] = clamp((float)(0.5 + (mod_index / 2 + EDGE_BIT_RATES - away) / 0.4), 0, 1);
        mean += template[bin] / (float)count;
    }
    float energy = 0;
    for (size_t bin = 0; bin < count; bin++)
        energy += squared(template[bin] -= mean);
    for (size_t bin = 0; bin < count; bin++)
        template[bin] /= sqrtf(energy) * (float)SCORE_DEVIATION_ON_NOISE;
}

static bool allocate_arrays(struct band_spectrum *spectrum, struct error *error)
{
    const size_t frame_bytes = spectrum->frame_samples * sizeof(float);
    return (spectrum->window = allocate_aligned(frame_bytes, error)) &&
           (spectrum->re = allocate_aligned(frame_bytes, error)) &&
           (spectrum->im = allocate_aligned(frame_bytes, error)) &&
           (spectrum->power = allocate_aligned(frame_bytes, error)) &&
           (spectrum->scratch = allocate_aligned(SPECTRUM_SCRATCH_PER_BIN * frame_bytes, error)) &&
           (spectrum->levels = allocate_aligned(spectrum->bins * sizeof(float), error)) &&
           (spectrum->scores = allocate_aligned(spectrum->carriers * sizeof(float), error));
}

struct band_spectrum *band_spectrum_create(struct band band, double samples_per_bit,
                                           const struct kernels *kernels, struct band_shape *shape,
                                           struct error *error)
{
    struct band_spectrum *spectrum = allocate_aligned(sizeof *spectrum, error);
    if (!spectrum)
        return NULL;
    const double samples =
        fmax(SHORTEST_FRAME_SAMPLES, exp2(round(log2(FRAME_BITS * samples_per_bit))));
    const double bins_per_bit_rate = samples / samples_per_bit;
    spectrum->kernels = kernels;
    spectrum->frame_samples = (size_t)samples;
    spectrum->carriers =
        2 * (size_t)fmin(band.range_bit_rates * bins_per_bit_rate, samples / 2) + 1;
    design_template(spectrum, bins_per_bit_rate, band.mod_index);
    spectrum->bins = spectrum->carriers + spectrum->template_bins - 1 + 2 * (size_t)SPUR_BINS;
    if (!allocate_arrays(spectrum, error)) {
        band_spectrum_destroy(spectrum);
        return NULL;
    }
    // Hann's, scaled so that no power can overflow.
    for (size_t at = 0; at < spectrum->frame_samples; at++)
        spectrum->window[at] = (float)(pow(sin(M_PI * ((double)at + 0.5) / samples), 2) / samples);
    *shape = (struct band_shape){.step_samples = STEP_FRAMES * spectrum->frame_samples,
                                 .carriers = spectrum->carriers,
                                 .spacing_cycles_per_sample = 1 / samples};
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
    free(spectrum->levels);
    free(spectrum->scores);
    free(spectrum);
}

static void add_frame(struct band_spectrum *spectrum, const float complex *samples)
{
    const size_t count = spectrum->frame_samples;
    for (size_t at = 0; at < count; at++) {
        spectrum->re[at] = crealf(samples[at]) * spectrum->window[at];
        spectrum->im[at] = cimagf(samples[at]) * spectrum->window[at];
    }
    spectrum->kernels->power_spectrum(spectrum->re, spectrum->im, count, count, spectrum->scratch,
                                      spectrum->power);
    for (size_t bin = 0; bin < spectrum->bins; bin++)
        spectrum->levels[bin] += spectrum->power[(bin - spectrum->bins / 2) & (count - 1)];
}

// The silence that ends a stream can be many millions of samples, and needs no transform.
static bool is_silent(const float complex *samples, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (samples[at] != 0)
            return false;
    return true;
}

const float *band_spectrum_score(struct band_spectrum *spectrum, const float complex *samples)
{
    float *levels = spectrum->levels;
    memset(levels, 0, spectrum->bins * sizeof *levels);
    for (size_t frame = 0; frame < STEP_FRAMES; frame++, samples += spectrum->frame_samples)
        if (!is_silent(samples, spectrum->frame_samples))
            add_frame(spectrum, samples);
    for (size_t bin = 0, other = 2 * (size_t)SPUR_BINS; other < spectrum->bins; bin++, other++)
        levels[bin] = logf(smaller(levels[bin], levels[other]) + FLT_MIN);

    memset(spectrum->scores, 0, spectrum->carriers * sizeof *spectrum->scores);
    for (size_t bin = 0; bin < spectrum->template_bins; bin++)
        for (size_t carrier = 0; carrier < spectrum->carriers; carrier++)
            spectrum->scores[carrier] += spectrum->template[bin] * levels[carrier + bin];
    return spectrum->scores;
}
