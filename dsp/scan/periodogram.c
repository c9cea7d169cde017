#include "dsp/scan/periodogram.h"

#include "dsp/base/memory.h"

enum {
    PLENTY_OF_FRAMES = 32 // with fewer, they overlap by half
};

static const float HANN_MEAN_SQUARE = 0.375f;

bool periodogram_open(struct periodogram *spectrum, size_t most_bins,
                      const struct base_kernels *kernels, struct error *error)
{
    const size_t bytes = most_bins * sizeof(float);
    *spectrum = (struct periodogram){.kernels = kernels, .most_bins = most_bins};
    return (spectrum->window = allocate_aligned(bytes, error)) &&
           (spectrum->re = allocate_aligned(bytes, error)) &&
           (spectrum->im = allocate_aligned(bytes, error)) &&
           (spectrum->frame_power = allocate_aligned(bytes, error)) &&
           (spectrum->scratch = allocate_aligned(SPECTRUM_SCRATCH_PER_BIN * bytes, error)) &&
           (spectrum->power = allocate_aligned(bytes, error));
}

void periodogram_close(struct periodogram *spectrum)
{
    free(spectrum->window);
    free(spectrum->re);
    free(spectrum->im);
    free(spectrum->frame_power);
    free(spectrum->scratch);
    free(spectrum->power);
}

// The scale is in the window, so that the largest floats cannot overflow the transform.
static void design_window(struct periodogram *spectrum, size_t bins)
{
    const float scale = 1 / (sqrtf(HANN_MEAN_SQUARE) * (float)bins);
    for (size_t at = 0; at < bins; at++)
        spectrum->window[at] = scale * squared(sinf(PI_F * (float)at / (float)bins));
    spectrum->bins = bins;
}

static void add_frame(struct periodogram *spectrum, struct excerpt frame)
{
    const size_t bins = spectrum->bins;
    float *in_phase = frame.swap_iq ? spectrum->im : spectrum->re;
    float *quadrature = frame.swap_iq ? spectrum->re : spectrum->im;
    float complex *decoded = (float complex *)spectrum->scratch; // it is free until the transform
    spectrum->kernels->decode(frame.format, frame.samples, bins, decoded);
    for (size_t at = 0; at < bins; at++) {
        in_phase[at] = crealf(decoded[at]) * spectrum->window[at];
        quadrature[at] = cimagf(decoded[at]) * spectrum->window[at];
    }
    spectrum->kernels->power_spectrum(spectrum->re, spectrum->im, bins, bins, spectrum->scratch,
                                      spectrum->frame_power);
    const float share = 1 / (float)spectrum->frames;
    for (size_t bin = 0; bin < bins; bin++)
        spectrum->power[bin] += share * spectrum->frame_power[bin];
}

void periodogram_measure(struct periodogram *spectrum, struct excerpt excerpt, size_t bins)
{
    const size_t frames_per_length = excerpt.count < PLENTY_OF_FRAMES * bins ? 2 : 1;
    spectrum->frames = frames_per_length * (excerpt.count - bins) / bins + 1;
    if (bins != spectrum->bins)
        design_window(spectrum, bins);
    memset(spectrum->power, 0, bins * sizeof *spectrum->power);
    for (size_t frame = 0; frame < spectrum->frames; frame++)
        add_frame(spectrum, excerpt_part(excerpt, frame * bins / frames_per_length, bins));
}
