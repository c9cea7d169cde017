// The bounded queue between a receiver's thread and a recorder's. It has two halves: one is filled
// while the other is written out, so the lock is never held across a write.
#pragma once

#include <pthread.h>

#include "daemon/format/message.h"
#include "dsp/base/error.h"

// Messages in a row, which go into a file together or not at all.
struct spool_piece {
    size_t count;
    int64_t utc_ns;         // of the first
    int64_t period;         // of the recording; a new one begins a new file
    enum message_role role; // of the first
    bool follows_loss;
};

enum {
    SPOOL_PIECES = 1024
};

struct spool_half {
    uint8_t *bytes; // of all its pieces, end to end
    size_t count, piece_count;
    struct spool_piece pieces[SPOOL_PIECES];
};

struct spool {
    pthread_mutex_t lock;
    pthread_cond_t is_worth_taking;
    size_t half_bytes;
    struct spool_half halves[2], *filling;
    bool has_lost, is_closed;
};

// Free it even if this fails.
bool spool_open(struct spool *spool, size_t half_bytes, struct error *error);
void spool_free(struct spool *spool);

// Never waits for room. False if there was none.
bool spool_put(struct spool *spool, const struct message *message, int64_t utc_ns, int64_t period);

// Says that nothing more will be put.
void spool_close(struct spool *spool);

// Waits for up to the timeout, unless much is there or it is closed. The half is the caller's until
// the next call.
const struct spool_half *spool_take(struct spool *spool, double timeout_s, bool *is_last);
