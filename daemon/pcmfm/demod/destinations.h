// The files that `pcmfm demod` writes: for each channel OUT and those that --set names, and the
// report.
#pragma once

#include "daemon/base/timeline.h"
#include "daemon/format/message.h"
#include "daemon/pipeline/status.h"
#include "daemon/sink/output_file.h"

struct destination_flags {
    const char *output;
    const char *report; // or NULL
};

// Starts zeroed. In each list, the channels' outputs follow each other, and the report is last.
struct destinations {
    size_t output_count;
    size_t first_of_channel[MAX_CHANNELS];
    struct destination *each;
    const char **paths;
    struct output_file *files;
    struct output_status *statuses;
};

// Leaves each channel of finished settings only the outputs that go to these files, and logs those
// that it takes away. The settings and the timeline must outlive the destinations, which are to be
// freed even if this fails.
bool destinations_plan(struct destinations *destinations, struct destination_flags flags,
                       struct settings *settings, struct timeline *timeline, struct error *error);
void destinations_free(struct destinations *destinations);

// Fails if one of them would overwrite one of the inputs, any of which may be NULL; or, unless it
// is forced to, a recording.
bool destinations_check(const struct destinations *destinations, const char *const *input_paths,
                        size_t input_count, bool is_forced, struct error *error);

// The functions of output_file.h, for them all. Close them even if opening fails.
bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error);
bool destinations_begin(struct destinations *destinations, struct error *error);
bool destinations_close(struct destinations *destinations, struct error *error);

// For an output_plan whose context is the destinations. A write that fails raises the signal to
// stop, and closing then tells the cause.
struct message_sink destinations_sink(void *context, size_t channel, size_t output);

// Gives each channel the status of its files.
void destinations_read_status(struct destinations *destinations, const struct settings *settings,
                              struct status *status);

struct output_file *destinations_report(struct destinations *destinations);

// Whether any is for frames, and none of those has had one.
bool destinations_lack_frames(const struct destinations *destinations);
