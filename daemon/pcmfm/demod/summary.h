// What `pcmfm demod` tells its user: the progress on a terminal, and a summary at the end.
#pragma once

#include "daemon/pipeline/pipeline_set.h"

// Each overwrites the one before. `length_samples` is 0 if it is not known.
void summary_show_progress(const struct status *status, double sample_rate_hz,
                           uint64_t length_samples);
void summary_erase_progress(void);

void summary_log(const struct status *status, double sample_rate_hz,
                 const struct pipeline_set *set);
void summary_log_hints(const struct status *status);
