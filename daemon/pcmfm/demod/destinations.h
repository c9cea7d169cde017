// The files that `pcmfm demod` writes: for each channel, that of --output and those that --set
// names; and the report.
#pragma once

#include "daemon/pipeline/sink_set.h"
#include "daemon/sink/output_file.h"

enum {
    MAX_DESTINATIONS = MAX_SINKS + 1
};

// The lists are in the order of the sinks, with the report last.
struct destinations {
    struct sink_set sinks;
    int64_t start_utc_ns;
    size_t count;
    struct phrase flags[MAX_DESTINATIONS]; // that named the files
    const char *paths[MAX_DESTINATIONS];
    struct output_file files[MAX_DESTINATIONS];
    struct tool_file names[MAX_DESTINATIONS];
};

// Opens no file yet. It takes from each channel of the validated settings the outputs that only the
// daemon serves, and logs them. `report` may be NULL. All arguments must outlive the destinations.
struct destinations *destinations_create(const char *output, const char *report,
                                         struct settings *settings, struct timeline *timeline,
                                         struct error *error);
void destinations_destroy(struct destinations *destinations);

// These are the functions of output_file.h, for all the files. Close them even if opening fails.
bool destinations_check(const struct destinations *destinations, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error);
bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error);
bool destinations_begin(struct destinations *destinations, struct error *error);
bool destinations_close(struct destinations *destinations, struct error *error);

struct output_file *destinations_report(struct destinations *destinations);

// Whether frames were asked for, and none has been written.
bool destinations_lack_frames(const struct destinations *destinations);
