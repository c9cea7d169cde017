// The files that `pcmfm demod` writes: for each channel, that of --output and those that --set
// names; and the report.
#pragma once

#include "daemon/pipeline/sink_set.h"
#include "daemon/sink/output_file.h"

enum {
    MAX_DESTINATIONS = MAX_SINKS + 1
};

// The lists are in the order of the sinks, with the report last. The caller checks, opens and
// closes the files, as output_file.h says.
struct destinations {
    struct sink_set sinks;
    int64_t start_utc_ns;
    size_t count;
    struct phrase flags[MAX_DESTINATIONS]; // that named the files
    char paths[MAX_DESTINATIONS][PATH_MAX];
    struct output_file files[MAX_DESTINATIONS];
};

// Opens no file yet. It takes from each channel of the validated settings the outputs that only the
// daemon serves, and logs them. `report` may be NULL. All arguments must outlive the destinations.
struct destinations *destinations_create(const char *output, const char *report,
                                         struct settings *settings, int64_t start_utc_ns,
                                         struct error *error);
void destinations_destroy(struct destinations *destinations);

// Whether frames were asked for, and none has been written.
bool destinations_lack_frames(const struct destinations *destinations);
