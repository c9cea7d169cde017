// Runs every section of the benchmark, or those named on the command line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/clock.h"
#include "dsp/base/numbers.h"
#include "tests/bench/bench.h"

#define SHORTEST_BATCH_S 0.02

static double time_batch(void (*work)(void *context), void *context, long calls)
{
    const double began_s = clock_now_s();
    for (long call = 0; call < calls; call++)
        work(context);
    return clock_now_s() - began_s;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_seconds(void (*work)(void *context), void *context)
{
    long calls = 1;
    while (time_batch(work, context, calls) < SHORTEST_BATCH_S) // this warms up too
        calls *= 2;
    double seconds[5];
    for (size_t batch = 0; batch < COUNT_OF(seconds); batch++)
        seconds[batch] = time_batch(work, context, calls) / (double)calls;
    qsort(seconds, COUNT_OF(seconds), sizeof *seconds, ascending);
    return seconds[COUNT_OF(seconds) / 2];
}

struct detector_params timed_detector(int index)
{
    return (struct detector_params){.signal = {.carrier_cycles_per_bit = 0.02f, .mod_index = 0.7f},
                                    .window_bits = index == TIMED_DETECTORS - 1 ? WINDOW_OF_TRELLIS
                                                                                : 2 * index + 1,
                                    .memory_bits = 20};
}

void print_detector(struct detector_params params, int width)
{
    if (params.window_bits == WINDOW_OF_TRELLIS)
        printf("%-*s", width, "trellis");
    else
        printf("N = %-*d", width - 4, params.window_bits);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*run)(struct error *error);
    } sections[] = {
        {"kernels", bench_cpu_kernels}, {"cpu", bench_cpu_detector},
#ifdef BENCH_HAS_CUDA
        {"gpu", bench_gpu_detector},    {"bus", bench_gpu_receiver},
#endif
        {"paper", bench_paper},         {"receiver", bench_receiver}, {"pcm", bench_pcm},
        {"equalizer", bench_equalizer}, {"solver", bench_solver},
    };

    setvbuf(stdout, NULL, _IOLBF, 0);
    int ran = 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        bool wanted = argc == 1;
        for (int arg = 1; arg < argc; arg++)
            wanted |= strcmp(argv[arg], sections[i].name) == 0;
        struct error error;
        if (wanted && !sections[i].run(&error)) {
            fprintf(stderr, "bench %s: %s\n", sections[i].name, error.text);
            return 1;
        }
        ran += wanted;
    }
    if (ran >= argc - 1)
        return 0;
    fprintf(stderr,
            "bench: the sections are kernels, cpu, paper, receiver, pcm, equalizer, solver and, "
            "with CUDA, gpu and bus; make bench has against_gnuradio, files and live too\n");
    return 2;
}
