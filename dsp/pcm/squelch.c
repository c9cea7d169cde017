// The noise squelch for frames. squelch.h has the statistic that it tests.
#include "dsp/pcm/squelch.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/packed_bits.h"

enum {
    // Each further test takes twice as many. A shorter frame passes only if the receiver reports a
    // signal, since so few bits cannot rule out noise.
    FIRST_TEST_BITS = 64
};

static const double NOISE_SCATTER = 1 - 2 / M_PI;
// These scale the threshold, and trade false frames against missed packets. Where the receiver
// finds no signal, noise passes under one test in a million. It reports a signal in 0.3 % of noise,
// and holds its lock for some hundreds of bits after a packet; there, noise passes under one test
// in 1,000 and one in 100.
static const float STRICTNESS_NO_SIGNAL = 1.15f, STRICTNESS_SIGNAL_PRESENT = 0.85f,
                   STRICTNESS_LOCKED = 0.45f;

bool squelch_open(struct squelch *squelch, size_t bits, struct error *error)
{
    size_t capacity = 1;
    while (capacity < bits + WORD_BITS)
        capacity *= 2;
    *squelch = (struct squelch){.bit_mask = capacity - 1};
    squelch->bits = allocate_aligned(capacity * sizeof *squelch->bits, error);
    return squelch->bits != NULL;
}

void squelch_close(struct squelch *squelch)
{
    free(squelch->bits);
}

void squelch_append(struct squelch *squelch, const struct soft_bits *run)
{
    const float strictness = run->link.locked           ? STRICTNESS_LOCKED
                             : run->link.signal_present ? STRICTNESS_SIGNAL_PRESENT
                                                        : STRICTNESS_NO_SIGNAL;
    for (size_t index = 0; index < run->count; index++)
        squelch->bits[squelch->end_bit++ & squelch->bit_mask] =
            (struct squelch_bit){fabsf(run->line_soft[index]), strictness};
}

// How far ln(scatter) must lie below that of noise. The curve was fitted to the furthest that it
// fell in 48 million bits of noise, for 32 to 4,096 bits, through MSD and the trellis.
// `make constants` agrees up to 256 bits, and finds the curve stricter than it need be beyond that.
double squelch_threshold(double bits)
{
    return 6 / sqrt(bits) + 30 / bits;
}

bool squelch_passes(const struct squelch *squelch, uint64_t first_bit, size_t bits)
{
    double magnitudes = 0, squares = 0;
    for (size_t count = 0, test_bits = FIRST_TEST_BITS; count < bits; test_bits *= 2) {
        for (; count < fewer(test_bits, bits); count++) {
            const double magnitude =
                squelch->bits[(first_bit + count) & squelch->bit_mask].magnitude;
            magnitudes += magnitude;
            squares += magnitude * magnitude;
        }
        const double strictness =
            squelch->bits[(first_bit + count / 2) & squelch->bit_mask].strictness;
        const double most_scatter =
            NOISE_SCATTER * exp(-strictness * squelch_threshold((double)count));
        const bool can_tell = count >= FIRST_TEST_BITS || strictness < (double)STRICTNESS_NO_SIGNAL;
        if (can_tell && magnitudes * magnitudes > (1 - most_scatter) * (double)count * squares)
            return true;
    }
    return false;
}
