// A SigMF pair that is being written. Its metadata is replaced whole, so it is sound at all times.
#pragma once

#include <jansson.h>

#include "daemon/base/timeline.h"
#include "daemon/sink/recording.h"
#include "daemon/source/settings.h"

enum {
    MAX_RECORDED_CAPTURES = 10000 // in one pair, whose metadata is then under 2 MB
};

struct sigmf_recording {
    char pattern[sizeof(struct path) + sizeof ".sigmf-data"];
    enum iq_format format;
    double sample_rate_hz;
    struct optional_number center_frequency_hz; // of the samples that come next
    struct recording data;
    char meta_path[MAX_FILE_NAME_BYTES];
    json_t *captures;
    bool has_unsaved_captures;
};

// It must not move.
void sigmf_recording_init(struct sigmf_recording *recording, const struct input_config *input);

// Those that return an int give 0, or an errno.

// Makes a pair whose names are both free, for samples from `first` on.
int sigmf_recording_open(struct sigmf_recording *recording, struct anchor first);

// Says that the next sample written is this one, which does not follow from those before.
int sigmf_recording_mark(struct sigmf_recording *recording, struct anchor next);

// Writes the metadata, if it has changed.
int sigmf_recording_save(struct sigmf_recording *recording);

// A pair that has stayed empty is removed.
int sigmf_recording_close(struct sigmf_recording *recording);
