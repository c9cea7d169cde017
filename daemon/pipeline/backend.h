// Chooses where the detector runs.
#pragma once

#include "daemon/common/text.h"
#include "daemon/config/settings.h"
#include "dsp/detector.h"
#include "dsp/simd.h"

struct backend {
    struct detector *detector;
    enum simd_level simd; // for the work that stays on the CPU
    struct phrase choice; // what was chosen and why, for the log
};

bool backend_open(struct backend *backend, const struct channel_config *channel,
                  struct error *error);

// Also for a backend that is zeroed, or failed to open.
void backend_close(struct backend *backend);
