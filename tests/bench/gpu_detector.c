// Times our CUDA kernels beside the paper's, and traces the back end's copies and kernels.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/bench/gpu_bench.h"
#include "gpu/cuda_detector.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"
#include "tests/support/link.h"

enum {
    CELLS = 1 << 17, // 235 MB, several times any GPU's cache
    BITS = CELLS * CELL_BITS,
    TRACED_BLOCKS = 200,
    BLOCKS_SHOWN = 4,
};

// Also checks that `block` holds the margins that the paper's kernel finds.
static bool time_baseline(struct cell_plan plan, struct detector_slot block, double *seconds,
                          struct error *error)
{
    struct direct_msd msd = direct_msd_make(PREMOD_BESSEL6, plan.window_bits, plan.tuning);
    const size_t length = (size_t)plan.window_bits * SAMPLES_PER_BIT << plan.window_bits;
    float complex *references = must_allocate(length, sizeof *references);
    for (size_t i = 0; i < length; i++)
        references[i] = (float complex)msd.references[i];
    const float *ours = block.margins;
    block.margins = must_allocate(BITS, sizeof(float));

    bool ok = gpu_time_baseline(plan.window_bits, (const float *)references, block, CELLS, seconds,
                                error);
    for (size_t bit = 0; ok && bit < BITS; bit++)
        if (!(fabsf(block.margins[bit] - ours[bit]) < 2e-3f))
            ok = error_set(error, "the kernels disagree on bit %zu", bit);
    free(block.margins);
    free(references);
    direct_msd_free(&msd);
    return ok;
}

static bool compare_kernels(struct detector_slot block, struct error *error)
{
    printf("%-8s%12s%14s%8s\n", "", "ours", "the paper's", "ratio");
    for (int i = 0; i < TIMED_PLANS; i++) {
        const struct cell_plan plan = timed_plan(i);
        fill_block(block, CELLS, plan, 1);
        double ours_s;
        if (!gpu_time_kernel(PREMOD_BESSEL6, block, CELLS, &ours_s, error))
            return false;
        print_plan(plan, 8);
        printf("%12.2f", BITS / ours_s / 1e9);
        if (plan.window_bits >= 3 && plan.window_bits <= BASELINE_MAX_WINDOW_BITS) {
            double baseline_s;
            if (!time_baseline(plan, block, &baseline_s, error))
                return false;
            printf("%14.3f%8.1f", BITS / baseline_s / 1e9, baseline_s / ours_s);
        }
        printf("\n");
    }
    return true;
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
           bits_per_us * sizeof(struct cell_samples) / CELL_BITS / 1e3);
}

static bool trace_back_end(struct error *error)
{
    struct detector *detector = cuda_detector_create(PREMOD_BESSEL6, 0, error);
    if (!detector)
        return false;
    for (unsigned slot = 0; slot < DETECTOR_SLOTS; slot++)
        fill_block(detector->slots[slot], detector->capacity_cells,
                   timed_plan(USUAL_WINDOW_BITS / 2), slot);
    struct block_trace traces[TRACED_BLOCKS];
    const bool ok = gpu_trace_blocks(detector, traces, TRACED_BLOCKS, error);
    if (ok)
        print_trace(traces, detector->capacity_cells * CELL_BITS);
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
    printf("\nKernel on %s, Gbit/s\n", device.name);
    const struct detector_slot block = {
        .samples = must_allocate(CELLS + DETECTOR_CONTEXT_CELLS, sizeof *block.samples),
        .plans = must_allocate(CELLS + DETECTOR_CONTEXT_CELLS, sizeof *block.plans),
        .margins = must_allocate(BITS, sizeof *block.margins)};
    const bool ok = compare_kernels(block, error) && trace_back_end(error);
    free(block.samples);
    free(block.plans);
    free(block.margins);
    return ok;
}
