// Decides what `detector.backend = auto` means for a capture. A GPU is far faster than the cores,
// but opening it takes as long as they need for a short file.
#pragma once

#include "daemon/config/settings.h"

struct capture_size {
    uint64_t samples; // 0 if not known, as for a pipe
    bool has_breaks;  // losses or retunings, so it cannot be cut into chunks
};

// Whether the `auto` channels would be done no sooner with a GPU. No GPU is probed.
bool cpu_is_faster(const struct settings *settings, struct capture_size capture, size_t threads);
