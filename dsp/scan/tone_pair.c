// The pair is the one that catches most energy when each symbol takes the better of its two tones.
// Unlike the spectrum's centre and width, that does not depend on the balance of the data.
#include "dsp/scan/tone_pair.h"

#include "dsp/base/memory.h"

enum {
    BINS = 256,
    TONES = 73, // those of the bins that lie within the band
    MOST_SYMBOLS = 2048,
};

// In symbols. The clock's phase is not known, so the steps take every phase in turn.
static const double GOLDEN_STEP = 0.618034;

struct workspace {
    float scratch[SPECTRUM_SCRATCH_PER_BIN * BINS], power[BINS];
    float caught[TONES][TONES]; // by the lower tone and the higher
};

static void add_symbol(struct workspace *work)
{
    float powers[TONES];
    for (size_t tone = 0; tone < TONES; tone++)
        powers[tone] = work->power[(tone - TONES / 2) % BINS];
    for (size_t low = 0; low < TONES; low++)
        for (size_t high = low; high < TONES; high++)
            work->caught[low][high] += larger(powers[low], powers[high]);
}

static struct tone_pair best_pair(const struct workspace *work, const struct baseband *baseband)
{
    size_t best_low = 0, best_high = 0;
    for (size_t low = 0; low < TONES; low++) {
        for (size_t high = low; high < TONES; high++) {
            if (work->caught[low][high] > work->caught[best_low][best_high]) {
                best_low = low;
                best_high = high;
            }
        }
    }
    const double bin_cycles = 1 / (BINS * baseband->step_samples);
    const double middle_bins = ((double)(best_low + best_high) - (TONES - 1)) / 2;
    return (struct tone_pair){
        remainder(baseband->slice.centre_cycles + middle_bins * bin_cycles, 1),
        (double)(best_high - best_low) * bin_cycles};
}

bool tone_pair_find(const struct baseband *baseband, double symbol_cycles,
                    const struct frontend_kernels *kernels, struct tone_pair *pair,
                    struct error *error)
{
    struct workspace *work = allocate_aligned(sizeof *work, error);
    if (!work)
        return false;
    const double symbol_samples = 1 / (symbol_cycles * baseband->step_samples);
    const size_t length = (size_t)lround(symbol_samples);
    const double symbols = (double)baseband->count / symbol_samples;
    const double step_samples = (floor(symbols / MOST_SYMBOLS) + GOLDEN_STEP) * symbol_samples;
    for (size_t step = 0, at = 0; at + length <= baseband->count;
         at = (size_t)((double)++step * step_samples)) {
        kernels->base->power_spectrum(baseband->re + at, baseband->im + at, length, BINS,
                                      work->scratch, work->power);
        add_symbol(work);
    }
    *pair = best_pair(work, baseband);
    free(work);
    return true;
}
