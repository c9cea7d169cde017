// An outlet that records, on a thread of its own. A file has no hole: after any loss, the recording
// goes on in a new one.
#pragma once

#include "daemon/sink/sink.h"

// A path that cannot be written is no error here: it is counted, and tried again every second.
struct sink *recorder_open(struct sink_request settings, struct error *error);
