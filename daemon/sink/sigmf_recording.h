// A recording in the Signal Metadata Format (SigMF): a file of samples and a file of metadata. The
// metadata is replaced by renaming a complete new file, so it is valid whenever the program ends.
#pragma once

#include <jansson.h>

#include "daemon/base/timeline.h"
#include "daemon/sink/recording.h"
#include "daemon/source/settings.h"

enum {
    // Capture segments in one pair of files. This many keep its metadata under 2 MB.
    MAX_RECORDED_CAPTURES = 10000
};

struct sigmf_recording {
    char pattern[sizeof(struct path) + sizeof ".sigmf-data"];
    enum iq_format format;
    double sample_rate_hz;
    struct optional_number center_frequency_hz; // of the samples that come next
    struct recording data;
    char meta_path[PATH_MAX];
    json_t *captures;
    bool has_unsaved_captures;
};

// The struct must not move after this.
void sigmf_recording_init(struct sigmf_recording *recording, const struct input_config *input);

// These return 0, or an errno.

// Makes a pair whose names are both free, for samples from `first` on.
int sigmf_recording_open(struct sigmf_recording *recording, struct anchor first);

// Begins a capture segment at the next sample written: after a gap, a retuning or a step in time.
int sigmf_recording_mark(struct sigmf_recording *recording, struct anchor next);

// Writes the metadata, if it has changed.
int sigmf_recording_save(struct sigmf_recording *recording);

// A pair that has stayed empty is removed.
int sigmf_recording_close(struct sigmf_recording *recording);
