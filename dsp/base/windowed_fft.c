#include "dsp/base/windowed_fft.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

bool windowed_fft_open(struct windowed_fft *fft, size_t frame_samples, size_t bins,
                       const struct base_kernels *kernels, struct error *error)
{
    float *scratch = allocate_aligned((SPECTRUM_SCRATCH_PER_BIN + 4) * bins * sizeof(float), error);
    if (!scratch)
        return false;
    float *window = scratch + SPECTRUM_SCRATCH_PER_BIN * bins;
    *fft = (struct windowed_fft){.kernels = kernels,
                                 .frame_samples = frame_samples,
                                 .bins = bins,
                                 .scratch = scratch,
                                 .window = window,
                                 .re = window + bins,
                                 .im = window + 2 * bins,
                                 .power = window + 3 * bins};
    hann_window(frame_samples, window);
    return true;
}

void windowed_fft_close(struct windowed_fft *fft)
{
    free(fft->scratch);
}

static void transform(struct windowed_fft *fft)
{
    fft->kernels->power_spectrum(fft->re, fft->im, fft->frame_samples, fft->bins, fft->scratch,
                                 fft->power);
}

void windowed_fft_take(struct windowed_fft *fft, const float complex *frame)
{
    fft->kernels->apply_window(frame, fft->window, fft->frame_samples, fft->re, fft->im);
    transform(fft);
}

void windowed_fft_take_parts(struct windowed_fft *fft, const float *re, const float *im)
{
    for (size_t at = 0; at < fft->frame_samples; at++) {
        fft->re[at] = fft->window[at] * re[at];
        fft->im[at] = fft->window[at] * im[at];
    }
    transform(fft);
}
