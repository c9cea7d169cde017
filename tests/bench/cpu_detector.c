// Times the CPU back end alone, for each window and instruction set.
#include <stdio.h>

#include "dsp/cpu_detector.h"
#include "tests/bench/bench.h"
#include "tests/support/direct_msd.h"

static void detect_block(void *context)
{
    struct detector *detector = context;
    struct error cannot_fail;
    detector->submit(detector, 0, detector->capacity_cells, &cannot_fail);
}

bool bench_cpu_detector(struct error *error)
{
    const struct tuning tuning = {.carrier_cycles_per_bit = 0.02f, .mod_index = 0.7f};
    printf("\nDetector on one CPU core, Mbit/s\n%-22s", "");
    for (enum simd_level level = 0; level <= simd_best_level(); level++)
        printf("%10s", simd_level_name(level));

    for (int bits = MSD_MIN_WINDOW_BITS; bits <= MSD_MAX_WINDOW_BITS; bits += 2) {
        printf("\nN = %-18d", bits);
        for (enum simd_level level = 0; level <= simd_best_level(); level++) {
            const struct detector_settings settings = {PREMOD_BESSEL6, bits};
            struct detector *detector = cpu_detector_create(&settings, level, error);
            if (!detector)
                return false;
            fill_block(detector->slots[0], detector->capacity_cells, tuning, 1);
            printf("%10.2f", (double)(detector->capacity_cells * CELL_BITS) / 1e6 /
                                 median_seconds(detect_block, detector));
            detector->destroy(detector);
        }
    }
    printf("\n");
    return true;
}
