// Times the CPU back end alone, for each detector and instruction set.
#include <stdio.h>

#include "dsp/pcmfm/cpu_detector.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"

static void detect_block(void *context)
{
    struct detector *detector = context;
    struct error cannot_fail;
    detector->submit(detector, 0, detector->capacity_segments, &cannot_fail);
}

bool bench_cpu_detector(struct error *error)
{
    printf("\nDetector on one CPU core, Mbit/s\n%-22s", "");
    for (enum simd_level level = 0; level <= simd_best_level(); level++)
        printf("%10s", simd_level_name(level));

    for (int i = 0; i < TIMED_DETECTORS; i++) {
        printf("\n");
        print_detector(timed_detector(i), 22);
        for (enum simd_level level = 0; level <= simd_best_level(); level++) {
            struct detector *detector = cpu_detector_create(PREMOD_BESSEL6, level, error);
            if (!detector)
                return false;
            fill_block(detector->slots[0], detector->capacity_segments, timed_detector(i), 1);
            printf("%10.2f", (double)(detector->capacity_segments * SEGMENT_BITS) / 1e6 /
                                 median_seconds(detect_block, detector));
            detector->destroy(detector);
        }
    }
    printf("\n");
    return true;
}
