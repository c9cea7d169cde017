// Times our CUDA kernels beside the paper's, and traces the back end's copies and kernels.
#include <math.h>
#include <stdio.h>

#include "dsp/cpm/waveform.h"
#include "gpu/bench/gpu_bench.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "tests/bench/bench.h"
#include "tests/bench/gpu_timing.h"
#include "tests/support/direct_msd.h"

enum {
    TRACED_BLOCKS = 200,
    BLOCKS_SHOWN = 4,
};

static bool compare_kernels(const struct known_signal *signal, struct detector_params params,
                            struct error *error)
{
    const bool has_baseline =
        params.window_bits >= 3 && params.window_bits <= BASELINE_MAX_WINDOW_BITS;
    struct timing ours = {0};
    struct timing papers = {0};
    const bool ok =
        time_our_kernel(signal, params.window_bits, &ours, error) &&
        (!has_baseline ||
         (time_papers_kernel(signal, params.window_bits, &papers, error) &&
          check_agreement(&ours, &papers, half_precision_tolerance(params.window_bits), error)));
    if (ok) {
        print_detector(params, 8);
        printf("%8.2f%12.2e", ours.bits_per_s / 1e9, ours.error_rate);
        if (has_baseline)
            printf("%14.3f%12.2e%8.1f", papers.bits_per_s / 1e9, papers.error_rate,
                   ours.bits_per_s / papers.bits_per_s);
        printf("\n");
    }
    timing_free(&ours);
    timing_free(&papers);
    return ok;
}

static void print_trace(const struct block_trace *traces, size_t block_bits)
{
    printf("\nBack end at N = 7, blocks of %zu bits, two in flight; CUDA event times in us\n"
           "%-8s%10s%10s%10s%10s\n",
           block_bits, "block", "upload", "kernel", "download", "done");
    const struct block_trace *shown = &traces[TRACED_BLOCKS / 2];
    for (int i = 0; i < BLOCKS_SHOWN; i++)
        printf("%-8d%10.0f%10.0f%10.0f%10.0f\n", TRACED_BLOCKS / 2 + i,
               shown[i].upload_us - shown->upload_us, shown[i].kernel_us - shown->upload_us,
               shown[i].download_us - shown->upload_us, shown[i].done_us - shown->upload_us);

    double kernel_us = 0;
    double hidden_us = 0;
    for (const struct block_trace *block = traces; block + 1 < traces + TRACED_BLOCKS; block++) {
        kernel_us += block->download_us - block->kernel_us;
        hidden_us += fmax(0, fmin(block->download_us, block[1].kernel_us) -
                                 fmax(block->kernel_us, block[1].upload_us));
    }
    const double bits_per_us =
        (double)block_bits * TRACED_BLOCKS / traces[TRACED_BLOCKS - 1].done_us;
    printf("%.0f %% of the kernels' time lies within the next block's upload\n"
           "%.0f Mbit/s with the copies, which is %.1f GB/s uploaded\n",
           100 * hidden_us / kernel_us, bits_per_us,
           bits_per_us * sizeof(struct segment_samples) / SEGMENT_BITS / 1e3);
}

static bool trace_back_end(struct error *error)
{
    struct detector *detector = cuda_detector_create(PREMOD_BESSEL6, 0, error);
    if (!detector)
        return false;
    for (unsigned slot = 0; slot < DETECTOR_SLOTS; slot++)
        fill_block(detector->slots[slot], detector->capacity_segments,
                   timed_detector(USUAL_WINDOW_BITS / 2), slot);
    struct block_trace traces[TRACED_BLOCKS];
    const bool ok = gpu_trace_blocks(detector, traces, TRACED_BLOCKS, error);
    if (ok)
        print_trace(traces, detector->capacity_segments * SEGMENT_BITS);
    detector->destroy(detector);
    return ok;
}

bool bench_gpu_detector(struct error *error)
{
    struct cuda_device device;
    if (!cuda_find_device(0, &device, error)) {
        printf("\nDetector on a GPU: skipped, %s\n", error->text);
        return true;
    }
    printf("\nKernel on %s, Gbit/s and error rate at %.0f dB\n%-8s%8s%12s%14s%12s%8s\n",
           device.name, EBN0_DB, "", "ours", "errors", "the paper's", "errors", "ratio");
    struct known_signal signal = known_signal_make(SAMPLES_PER_BIT, GPU_TIMED_SAMPLES);
    bool ok = true;
    for (int i = 0; ok && i < TIMED_DETECTORS; i++)
        ok = compare_kernels(&signal, timed_detector(i), error);
    known_signal_free(&signal);
    return ok && trace_back_end(error);
}
