// The status in Prometheus's text format. It is made from the status object, so the two agree.
#pragma once

#include <jansson.h>

#define METRICS_MEDIA_TYPE "text/plain; version=0.0.4; charset=utf-8"

// The caller frees it. NULL if memory ran out.
char *metrics_from_status(const json_t *status);
