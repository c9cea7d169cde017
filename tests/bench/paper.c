// The experiment of Li, Shan and Gao (2016): the direct method in serial C against the same on a
// GPU, at their 28 samples a bit and at 7. Our kernel stands beside them.
#include <stdio.h>
#include <stdlib.h>

#include "dsp/base/numbers.h"
#include "gpu/bench/gpu_bench.h"
#include "gpu/pcmfm/cuda_detector.h"
#include "tests/bench/bench.h"
#include "tests/bench/gpu_timing.h"
#include "tests/support/direct_msd.h"

// The same sums in another order, in single precision, with magnitudes of up to about 150.
#define SERIAL_TOLERANCE 2e-3

enum {
    WINDOWS = BASELINE_MAX_WINDOW_BITS / 2,      // N = 3, 5, 7 and 9
    SERIAL_PRODUCTS = 1 << 26,                   // in each serial run, which so takes about 0.1 s
    SERIAL_SAMPLES = SERIAL_PRODUCTS / (3 << 3), // what the shortest window gets through
};

struct row {
    struct timing serial, papers, ours;
};

struct serial_run {
    const struct known_signal *signal;
    size_t window_bits;
    const float complex *references;
    struct timing *timing;
};

static int window_bits_of(int row)
{
    return 3 + 2 * row;
}

static void detect_serially(void *context)
{
    const struct serial_run *run = context;
    const size_t rate = (size_t)run->signal->samples_per_bit;
    const size_t reach = run->window_bits / 2;
    for (size_t bit = 0; bit < run->timing->bits; bit++) {
        const float complex *window = &run->signal->samples[(SEGMENT_BITS + bit - reach) * rate];
        const float complex *reference = run->references;
        float best[2] = {0, 0};
        for (size_t candidate = 0; candidate < (size_t)1 << run->window_bits; candidate++) {
            float complex sum = 0;
            for (size_t i = 0; i < run->window_bits * rate; i++)
                sum += window[i] * conjf(*reference++);
            best[candidate >> reach & 1] = larger(best[candidate >> reach & 1], power_of(sum));
        }
        run->timing->soft[bit] = sqrtf(best[1]) - sqrtf(best[0]);
    }
}

static bool time_serial(const struct known_signal *signal, int window_bits, struct timing *timing,
                        struct error *error)
{
    const size_t products_per_bit = (size_t)(window_bits * signal->samples_per_bit) << window_bits;
    *timing =
        timing_make(fewer(SERIAL_PRODUCTS / products_per_bit, signal->segments * SEGMENT_BITS));
    float complex *references = direct_msd_references(
        PREMOD_BESSEL6, window_bits, timed_detector(0).signal, signal->samples_per_bit);
    struct serial_run run = {signal, (size_t)window_bits, references, timing};
    timing->bits_per_s = (double)timing->bits / median_seconds(detect_serially, &run);
    free(references);
    return check_error_rate(signal, window_bits, timing, error);
}

// The serial code decides too few bits to show a small loss, so it must also match the kernel.
static bool time_kernels(const struct known_signal *signal, int window_bits, struct row *row,
                         struct error *error)
{
#ifdef BENCH_HAS_CUDA
    return time_papers_kernel(signal, window_bits, &row->papers, error) &&
           check_agreement(&row->serial, &row->papers, SERIAL_TOLERANCE, error) &&
           (signal->samples_per_bit != SAMPLES_PER_BIT ||
            time_our_kernel(signal, window_bits, &row->ours, error));
#else
    (void)signal, (void)window_bits, (void)row;
    return error_set(error, "this program was built without CUDA");
#endif
}

// Keeps the figures, but not the soft bits.
static bool time_rows(int samples_per_bit, bool has_gpu, struct row rows[WINDOWS],
                      struct error *error)
{
    struct known_signal signal =
        known_signal_make(samples_per_bit, has_gpu ? GPU_TIMED_SAMPLES : SERIAL_SAMPLES);
    bool ok = true;
    for (int i = 0; ok && i < WINDOWS; i++) {
        ok = time_serial(&signal, window_bits_of(i), &rows[i].serial, error) &&
             (!has_gpu || time_kernels(&signal, window_bits_of(i), &rows[i], error));
        timing_free(&rows[i].serial);
        timing_free(&rows[i].papers);
        timing_free(&rows[i].ours);
    }
    known_signal_free(&signal);
    return ok;
}

static double speedup(const struct timing *timing, const struct row *over)
{
    return timing->bits_per_s / over->serial.bits_per_s;
}

// Our kernel takes only 7 samples a bit, so its figures come from `with_ours`.
static void print_rows(int samples_per_bit, bool has_gpu, const struct row rows[WINDOWS],
                       const struct row with_ours[WINDOWS])
{
    for (int i = 0; i < WINDOWS; i++) {
        const struct timing *papers = &rows[i].papers;
        const struct timing *ours = &with_ours[i].ours;
        printf("%7d%4d%11.4f", samples_per_bit, window_bits_of(i), rows[i].serial.bits_per_s / 1e6);
        if (has_gpu)
            printf("%14.1f%8.0f%10.2e%12.0f%9.0f%10.2e", papers->bits_per_s / 1e6,
                   speedup(papers, &rows[i]), papers->error_rate, ours->bits_per_s / 1e6,
                   speedup(ours, &rows[i]), ours->error_rate);
        printf("\n");
    }
}

static void print_claims(const struct row at_28[WINDOWS], const struct row at_7[WINDOWS])
{
    double most = 0;
    for (int i = 0; i < WINDOWS; i++)
        most = fmax(most, speedup(&at_28[i].papers, &at_28[i]));
    const int last = WINDOWS - 1;
    printf("Times the serial code at 28 samples a bit; the paper's GPU was a Tesla K20c\n"
           "%-42s%12s%14s%12s\n",
           "", "in the paper", "its kernel", "ours at 7");
    printf("%-42s%12d%14.0f\n", "the kernel at 28 samples, at the most", 134, most);
    printf("%-42s%12d%14.0f%12.0f\n", "the kernel at 7 samples, N = 9", 408,
           speedup(&at_7[last].papers, &at_28[last]), speedup(&at_7[last].ours, &at_28[last]));
}

bool bench_paper(struct error *error)
{
    struct cuda_device device;
    struct error why_not;
    const bool has_gpu = cuda_find_device(0, &device, &why_not);
    printf("\nThe paper's experiment at %.0f dB, Mbit/s, on one CPU core%s%s\n", EBN0_DB,
           has_gpu ? " and " : "", has_gpu ? device.name : "");
    struct row at_28[WINDOWS] = {0};
    struct row at_7[WINDOWS] = {0};
    if (!time_rows(PAPER_SAMPLES_PER_BIT, has_gpu, at_28, error) ||
        !time_rows(SAMPLES_PER_BIT, has_gpu, at_7, error))
        return false;

    printf("%7s%4s%11s", "samples", "N", "serial C");
    if (has_gpu)
        printf("%14s%8s%10s%12s%9s%10s", "its kernel", "times", "errors", "ours at 7", "times",
               "errors");
    printf("\n");
    print_rows(PAPER_SAMPLES_PER_BIT, has_gpu, at_28, at_7);
    print_rows(SAMPLES_PER_BIT, has_gpu, at_7, at_7);
    if (has_gpu)
        print_claims(at_28, at_7);
    else
        printf("The paper's kernel and ours, and so its 134 and 408 times: skipped, %s\n",
               why_not.text);
    return true;
}
