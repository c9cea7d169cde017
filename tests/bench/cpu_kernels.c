// Times the kernels on the receiver's path, on one segment, for each instruction set.
#include <stdio.h>
#include <stdlib.h>

#include "dsp/base/numbers.h"
#include "dsp/frontend/downconverter.h"
#include "dsp/frontend/resampler.h"
#include "dsp/pcmfm/kernels.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

enum {
    RAW_SAMPLES = 28 * SEGMENT_BITS
};

struct workspace {
    float scratch[SPECTRUM_SCRATCH_PER_BIN * PEAK_MAX_BINS];
    struct nco chunk_nco;
    struct half_band half_band;
    struct segment_samples segment, out;
    struct sample_strip samples;
    struct correlation_strip correlations;
    struct sample_ring ring;
    struct references references;
    struct reference_phases waveform;
    float complex stream[RAW_SAMPLES], nco[RAW_SAMPLES];
    int16_t raw[2 * RAW_SAMPLES];
    float numbers[PEAK_MAX_BINS], results[PEAK_MAX_BINS];
    struct decided_segment decided;
    struct residual residual;
    struct bit_steps steps;
    struct filter_taps taps;
    const struct pcmfm_kernels *kernels;
    int kernel;
};

enum kernel {
    DECODE,
    DOWNCONVERT,
    DOWNCONVERT_MIXING,
    MIX,
    DECIMATE,
    RESAMPLE,
    RESAMPLE_IN_PHASE,
    FILTER,
    INTERPOLATE,
    AUTOCORRELATE,
    TRANSITIONS,
    TUNE,
    CORRELATE,
    FIT,
    DETECT,
    RESIDUAL,
    SPECTRUM,
    FIND_PEAK,
    KERNELS
};

static const char *const kernel_names[KERNELS] = {[DECODE] = "decode, 896 ci16",
                                                  [DOWNCONVERT] = "downconvert, 256 ci16",
                                                  [DOWNCONVERT_MIXING] = "  and mixing",
                                                  [MIX] = "mix, 896",
                                                  [DECIMATE] = "half-band, 256",
                                                  [RESAMPLE] = "resample, 14.1 a bit",
                                                  [RESAMPLE_IN_PHASE] = "resample, 14 a bit",
                                                  [FILTER] = "filter",
                                                  [INTERPOLATE] = "interpolate",
                                                  [AUTOCORRELATE] = "autocorrelate",
                                                  [TRANSITIONS] = "transitions, 16 bits",
                                                  [TUNE] = "tune",
                                                  [CORRELATE] = "correlate",
                                                  [FIT] = "fit",
                                                  [DETECT] = "detect, N = 7",
                                                  [RESIDUAL] = "residual",
                                                  [SPECTRUM] = "spectrum, 2048 bins",
                                                  [FIND_PEAK] = "find peak, 2048 bins"};

static const struct signal_params signal = {.carrier_cycles_per_bit = 0.02f, .mod_index = 0.7f};

static void downconvert(struct workspace *w, bool mixes)
{
    const struct downconversion job = {.format = IQ_CI16,
                                       .sum_samples = CHUNK_SAMPLES / 2,
                                       .sums = (float complex *)w->results,
                                       .nco = mixes ? &w->chunk_nco : NULL,
                                       .half_band = &w->half_band,
                                       .later_raw = (const uint8_t *)w->raw};
    w->kernels->frontend->downconvert(&job, w->raw, w->stream);
}

static void resample(struct workspace *w, double samples_per_bit)
{
    const struct polyphase_bank bank = {.taps = 12,
                                        .phases = 64,
                                        .step =
                                            (uint64_t)(0x1p32 * samples_per_bit / SAMPLES_PER_BIT),
                                        .doubled_taps = w->numbers};
    w->kernels->frontend->resample(&bank, w->nco, 0, &w->out);
}

static void run_kernel(void *context)
{
    struct workspace *w = context;
    const struct pcmfm_kernels *kernels = w->kernels;
    switch (w->kernel) {
    case DECODE:
        kernels->base->decode(IQ_CI16, w->raw, RAW_SAMPLES, w->stream);
        break;
    case DOWNCONVERT:
    case DOWNCONVERT_MIXING:
        downconvert(w, w->kernel == DOWNCONVERT_MIXING);
        break;
    case MIX:
        kernels->base->mix(w->stream, RAW_SAMPLES, 1, w->nco);
        break;
    case DECIMATE:
        kernels->frontend->decimate(&w->half_band, w->nco, w->stream);
        break;
    case RESAMPLE:
    case RESAMPLE_IN_PHASE:
        resample(w, w->kernel == RESAMPLE ? 14.1 : 14);
        break;
    case FILTER:
        kernels->frontend->filter(&w->samples, &w->segment, &w->taps, &w->ring, 0);
        break;
    case INTERPOLATE:
        for (int bit = 0; bit < SEGMENT_BITS; bit += HALF_SEGMENT_BITS)
            kernels->interpolate(&w->ring, (struct ring_position){1000, 0.3f, 0.01f}, &w->out, bit);
        break;
    case AUTOCORRELATE:
        kernels->autocorrelate(&w->ring, 0);
        break;
    case TRANSITIONS:
        kernels->transitions((const float *)w->segment.re, (const float *)w->segment.im,
                             SEGMENT_BITS, 1);
        break;
    case TUNE:
        kernels->make_references(&w->waveform, signal, &w->references);
        break;
    case CORRELATE:
        kernels->correlate(&w->segment, &w->references, &w->correlations, STRIP_MIDDLE);
        break;
    case FIT:
        kernels->metric(&w->correlations, &w->references, w->results);
        break;
    case DETECT:
        kernels->msd(&w->correlations, &w->references, 7, w->results);
        break;
    case RESIDUAL:
        kernels->residual(&w->decided, &w->residual, &w->steps);
        break;
    case FIND_PEAK:
        kernels->base->find_peak(w->numbers, w->results, 1, PEAK_MAX_BINS);
        break;
    default:
        kernels->base->power_spectrum(w->numbers, w->numbers, PEAK_MAX_BINS / 2, PEAK_MAX_BINS,
                                      w->scratch, w->results);
    }
}

bool bench_cpu_kernels(struct error *error)
{
    (void)error;
    struct workspace *w = must_allocate(1, sizeof *w);
    reference_phases_design(&w->waveform, PREMOD_BESSEL6);
    fill_with_noisy_signal(&w->segment, 1, signal, 1);
    w->decided = (struct decided_segment){.correlations = &w->correlations, .signal = signal};
    for (int i = 0; i < RAW_SAMPLES; i++)
        w->nco[i] = I;
    for (int i = 0; i < PEAK_MAX_BINS; i++)
        w->numbers[i] = sinf((float)i);

    printf("\nCPU kernels, ns for a segment of %d bits or the samples stated\n%-24s", SEGMENT_BITS,
           "");
    for (enum simd_level level = 0; level <= simd_best_level(); level++)
        printf("%10s", simd_level_name(level));
    for (w->kernel = 0; w->kernel < KERNELS; w->kernel++) {
        printf("\n%-24s", kernel_names[w->kernel]);
        for (enum simd_level level = 0; level <= simd_best_level(); level++) {
            w->kernels = pcmfm_kernels_for(level);
            printf("%10.0f", 1e9 * median_seconds(run_kernel, w));
        }
    }
    printf("\n");
    free(w);
    return true;
}
