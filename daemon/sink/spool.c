#include "daemon/sink/spool.h"

#include "daemon/base/clock.h"
#include "dsp/base/memory.h"

enum {
    // Input that comes faster than real time could fill a half before the timeout.
    WAKING_SHARE = 8
};

bool spool_open(struct spool *spool, size_t half_bytes, struct error *error)
{
    spool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    spool->is_worth_taking = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    spool->half_bytes = half_bytes;
    spool->filling = spool->halves;
    return (spool->halves[0].bytes = allocate_aligned(half_bytes, error)) &&
           (spool->halves[1].bytes = allocate_aligned(half_bytes, error));
}

void spool_free(struct spool *spool)
{
    free(spool->halves[0].bytes);
    free(spool->halves[1].bytes);
}

// These three need the lock.

static bool is_worth_taking(const struct spool *spool)
{
    return spool->is_closed || spool->filling->count > spool->half_bytes / WAKING_SHARE ||
           spool->filling->piece_count > SPOOL_PIECES / WAKING_SHARE;
}

// A preamble is a piece by itself, since most are left out.
static bool joins_last_piece(const struct spool *spool, const struct spool_piece *next)
{
    const struct spool_half *half = spool->filling;
    if (half->piece_count == 0 || next->follows_loss || next->role == MESSAGE_PREAMBLE)
        return false;
    const struct spool_piece *last = &half->pieces[half->piece_count - 1];
    return last->role == next->role && last->period == next->period;
}

static bool append(struct spool *spool, const uint8_t *bytes, struct spool_piece piece)
{
    struct spool_half *half = spool->filling;
    if (half->count + piece.count > spool->half_bytes || half->piece_count == SPOOL_PIECES)
        return false;
    if (joins_last_piece(spool, &piece))
        half->pieces[half->piece_count - 1].count += piece.count;
    else
        half->pieces[half->piece_count++] = piece;
    memcpy(half->bytes + half->count, bytes, piece.count);
    half->count += piece.count;
    return true;
}

// After a loss, nothing is put until the half has been taken: one long gap makes one new file.
bool spool_put(struct spool *spool, const struct message *message, int64_t utc_ns, int64_t period)
{
    pthread_mutex_lock(&spool->lock);
    const struct spool_piece piece = {message->count, utc_ns, period, message->role,
                                      spool->has_lost || message->follows_long_loss};
    const bool is_put =
        (!spool->has_lost || spool->filling->count == 0) && append(spool, message->bytes, piece);
    spool->has_lost = !is_put;
    const bool wakes = is_worth_taking(spool);
    pthread_mutex_unlock(&spool->lock);
    if (wakes)
        pthread_cond_signal(&spool->is_worth_taking);
    return is_put;
}

void spool_close(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_closed = true;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->is_worth_taking);
}

const struct spool_half *spool_take(struct spool *spool, double timeout_s, bool *is_last)
{
    const struct timespec deadline = clock_timespec(clock_now_s() + timeout_s);
    pthread_mutex_lock(&spool->lock);
    while (!is_worth_taking(spool) && pthread_cond_clockwait(&spool->is_worth_taking, &spool->lock,
                                                             CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const struct spool_half *taken = spool->filling;
    spool->filling = &spool->halves[taken == spool->halves];
    spool->filling->count = spool->filling->piece_count = 0;
    *is_last = spool->is_closed;
    pthread_mutex_unlock(&spool->lock);
    return taken;
}
