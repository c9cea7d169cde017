// Records the input as SigMF. It has its own thread and buffer, so it holds up nothing, and keeps
// even the samples that an overloaded receiver has to drop. Each gap, retuning and step in time
// begins a new capture segment.
#pragma once

#include "daemon/base/joiner.h"
#include "daemon/base/timeline.h"
#include "daemon/sink/status.h"
#include "daemon/source/settings.h"

struct sample_recorder;

// A path that cannot be written is no error here: it is counted, and tried again every second. The
// timeline must outlive the recorder.
struct sample_recorder *sample_recorder_open(const struct input_config *input,
                                             struct timeline *timeline, struct error *error);

// It never waits. `first_sample` counts from the start of the stream, and so shows any gap.
void sample_recorder_put(struct sample_recorder *recorder, uint64_t first_sample,
                         struct sample_run run, struct optional_number center_frequency_hz);

// Keeps samples from being written while their time is not yet known; see ring_withhold.
void sample_recorder_withhold(struct sample_recorder *recorder, bool withholds);

struct output_status sample_recorder_read_status(struct sample_recorder *recorder);

// Call it after the last put. It writes what is buffered, as far as it can by the deadline.
void sample_recorder_settle(struct sample_recorder *recorder, double deadline_s);

// The recorder must have settled.
void sample_recorder_destroy(struct sample_recorder *recorder);
