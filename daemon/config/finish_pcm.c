// The rules that tie the frame synchroniser's settings together.
#include <math.h>

#include "daemon/config/finish.h"
#include "dsp/pcm/frame_sync.h"

// With half of its bits wrong, a pattern could not be told from its inverse.
static bool check_errors(const struct channel_config *channel, enum key key, double errors,
                         struct error *error)
{
    const double sync_bits = channel->pcm.frames.sync_bits.value;
    return 2 * errors < sync_bits ||
           REFUSE(channel, key, error, "%g are too many for a pattern of %g bits; expected 0 to %g",
                  errors, sync_bits, ceil(sync_bits / 2) - 1);
}

// One that is left to us makes way for the other.
static bool finish_tolerances(struct channel_config *channel, struct error *error)
{
    struct optional_number *search = &channel->pcm.search_errors, *lock = &channel->pcm.lock_errors;
    const size_t sync_bits = (size_t)channel->pcm.frames.sync_bits.value;
    if (!lock->is_set)
        *lock = (struct optional_number){true, fmax(usual_lock_errors(sync_bits), search->value)};
    if (!search->is_set)
        *search = (struct optional_number){true, fmin(usual_search_errors(sync_bits), lock->value)};
    return check_errors(channel, KEY_PCM_SEARCH_ERRORS, search->value, error) &&
           check_errors(channel, KEY_PCM_LOCK_ERRORS, lock->value, error) &&
           (lock->value >= search->value ||
            REFUSE(channel, KEY_PCM_LOCK_ERRORS, error,
                   "is stricter than pcm.search_errors; expected %g or more", search->value));
}

bool finish_pcm(struct channel_config *channel, struct error *error)
{
    struct frame_config *frames = &channel->pcm.frames;
    // A pattern of "none" turns frames off, whatever lengths are left standing.
    if (channel->mentions[KEY_PCM_SYNC_PATTERN].given && !frame_config_has_pattern(frames))
        *frames = (struct frame_config){0};
    enum key culprit;
    struct error cause;
    if (!frame_config_finish(frames, &culprit, &cause))
        return REFUSE(channel, culprit, error, "%s", cause.text);
    return !frame_config_has_pattern(frames) || finish_tolerances(channel, error);
}
