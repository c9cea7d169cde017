#include "daemon/base/joiner.h"

#include <string.h>

#include "dsp/base/numbers.h"

void joiner_feed(struct joiner *joiner, const void *piece, size_t bytes)
{
    joiner->piece = piece;
    joiner->piece_bytes = bytes;
}

static const uint8_t *take(struct joiner *joiner, size_t bytes)
{
    const uint8_t *taken = joiner->piece;
    joiner->piece += bytes;
    joiner->piece_bytes -= bytes;
    return taken;
}

struct sample_run joiner_next(struct joiner *joiner)
{
    if (joiner->piece_bytes == 0)
        return (struct sample_run){0};
    const size_t whole = joiner->piece_bytes / joiner->sample_bytes;
    if (joiner->split_bytes == 0 && whole > 0)
        return (struct sample_run){take(joiner, whole * joiner->sample_bytes), whole};

    const size_t missing = joiner->sample_bytes - joiner->split_bytes;
    const size_t bytes = fewer(missing, joiner->piece_bytes);
    memcpy(joiner->split + joiner->split_bytes, take(joiner, bytes), bytes);
    joiner->split_bytes = (joiner->split_bytes + bytes) % joiner->sample_bytes;
    return (struct sample_run){joiner->split, joiner->split_bytes == 0};
}
