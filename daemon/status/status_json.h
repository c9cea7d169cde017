// The status as JSON.
#pragma once

#include <jansson.h>

#include "daemon/pipeline/status.h"

// NULL ends each list.
extern const char *const INPUT_STATE_NAMES[], *const FRAME_STATE_NAMES[];

// NULL if memory ran out. While the input is stalled it gives the counts, but no lock and no
// estimates: those would be about a signal that has gone.
json_t *status_to_object(const struct status *status);

// That in one line, which the caller frees.
char *status_to_json(const struct status *status);

// For reading such an object: empty unless the member is text, and 0 unless it is a number.
const char *status_text_at(const json_t *object, const char *member);
double status_number_at(const json_t *object, const char *member);
