// A frame's shape as a user gives it, in keys or in the generator's flags.
#pragma once

#include "daemon/config/keys.h"
#include "dsp/pcm/frame_format.h"

struct frame_config {
    struct hex_number sync_pattern;
    struct optional_number sync_bits, frame_bits;
};

static inline bool frame_config_has_pattern(const struct frame_config *frames)
{
    return frames->sync_pattern.digits > 0;
}

// Checks that the three fit together, and fills in the pattern's length. If they do not, `culprit`
// is the key to blame.
bool frame_config_finish(struct frame_config *frames, enum key *culprit, struct error *error);

// Once it is finished.
struct frame_format frame_config_format(const struct frame_config *frames);
