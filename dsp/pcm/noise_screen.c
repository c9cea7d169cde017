#include "dsp/pcm/noise_screen.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

enum {
    FIRST_TRIAL_BITS = 64, // each further trial takes twice as many
};

static const double NOISE_SCATTER = 1 - 2 / M_PI;
// Shares of the evidence below. Where the receiver hears nothing, noise passes in under one trial
// in a million. It hears a signal in 0.3 % of noise, and holds its lock for some hundreds of bits
// after a packet; there, noise passes in under one trial in 1,000 and one in 100.
static const float DOUBT_UNHEARD = 1.15f, DOUBT_HEARD = 0.85f, DOUBT_LOCKED = 0.45f;

bool noise_screen_open(struct noise_screen *screen, size_t bits, struct error *error)
{
    size_t capacity = 1;
    while (capacity < bits + WORD_BITS)
        capacity *= 2;
    *screen = (struct noise_screen){.bit_mask = capacity - 1};
    screen->bits = allocate_aligned(capacity * sizeof *screen->bits, error);
    return screen->bits != NULL;
}

void noise_screen_close(struct noise_screen *screen)
{
    free(screen->bits);
}

void noise_screen_append(struct noise_screen *screen, const struct data_run *run)
{
    const float doubt = time_tag_is_locked(run->time_tag) ? DOUBT_LOCKED
                        : run->signal_present             ? DOUBT_HEARD
                                                          : DOUBT_UNHEARD;
    for (size_t index = 0; index < run->count; index++)
        screen->bits[screen->end_bit++ & screen->bit_mask] =
            (struct screened_bit){fabsf(run->soft[index]), doubt};
}

// How far the log of the scatter must lie below that of noise. Fitted to the furthest that it got
// in 48 million bits of noise, for 32 to 4,096 bits, through MSD and the trellis.
static double evidence_needed(double bits)
{
    return 6 / sqrt(bits) + 30 / bits;
}

bool noise_screen_passes(const struct noise_screen *screen, uint64_t first_bit, size_t bits)
{
    double sizes = 0, squares = 0;
    for (size_t count = 0, trial_bits = FIRST_TRIAL_BITS; count < bits; trial_bits *= 2) {
        for (; count < fewer(trial_bits, bits); count++) {
            const double size = screen->bits[(first_bit + count) & screen->bit_mask].size;
            sizes += size;
            squares += size * size;
        }
        const double doubt = screen->bits[(first_bit + count / 2) & screen->bit_mask].doubt;
        const double most_scatter = NOISE_SCATTER * exp(-doubt * evidence_needed((double)count));
        const bool can_tell = count >= FIRST_TRIAL_BITS || doubt < (double)DOUBT_UNHEARD;
        if (can_tell && sizes * sizes > (1 - most_scatter) * (double)count * squares)
            return true;
    }
    return false;
}
