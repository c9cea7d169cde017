// Times a receiver, from raw samples in memory to decisions.
#pragma once

#include "tests/support/link.h"

// Each pass over the signal starts cold. Takes over the receiver, which is NULL if it could not be
// made.
bool time_whole_receiver(struct receiver *receiver, const struct test_signal *signal,
                         double *seconds, struct error *error);
