// Keeps the daemon's hints up to date, from the status and from an excerpt now and then.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/pipeline/status.h"
#include "daemon/status/hints.h"
#include "dsp/scan/excerpt.h"

struct advisor;

// The settings must outlive it.
struct advisor *advisor_create(const struct settings *settings, struct error *error);
void advisor_destroy(struct advisor *advisor);

// For the thread that takes the input. It copies the run only while an excerpt is wanted.
void advisor_offer(struct advisor *advisor, struct sample_run run);

// The rest is for one other thread.

// Keeps the hints that are about what has not changed.
void advisor_take_over(struct advisor *advisor, const struct advisor *earlier);

// The hints stand until the next call.
const struct hints *advisor_advise(struct advisor *advisor, const struct status *status,
                                   struct ring_counts counts);

// The latest, until the next advice; without samples while another is being copied.
struct excerpt advisor_excerpt(const struct advisor *advisor);
