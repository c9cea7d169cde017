// The rows of the status object, and the object itself.
#pragma once

#include "daemon/pipeline/status.h"
#include "daemon/status/figure.h"

// The whole object. Every other list is reached through `members`.
extern const struct figure STATUS_FIGURES[];
// The lists that a view treats specially.
extern const struct figure RELOAD_FIGURES[], INPUT_FIGURES[], CHANNEL_FIGURES[], OUTPUT_FIGURES[];

// NULL if memory ran out. While the input is stalled it gives the counts, but no lock and no
// estimates: those would be about a signal that has gone.
json_t *status_to_object(const struct status *status);

// The same as one line of text, which the caller frees.
char *status_to_json(const struct status *status);
