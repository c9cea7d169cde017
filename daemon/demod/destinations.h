// The files that `pcmfm demod` writes: one for each channel, and the report.
#pragma once

#include <limits.h>

#include "daemon/output/message.h"
#include "daemon/pipeline/status.h"
#include "daemon/tool/output_file.h"

// Starts zeroed. In each list, the report follows the channels.
struct destinations {
    size_t channel_count;
    char expanded[MAX_CHANNELS][PATH_MAX];
    const char *paths[MAX_CHANNELS + 1];
    struct output_file files[MAX_CHANNELS + 1];
    struct output_status statuses[MAX_CHANNELS];
};

// Puts each channel's name for the marks in `pattern`. `report` may be NULL.
bool destinations_name(struct destinations *destinations, const struct settings *settings,
                       const char *pattern, const char *report, struct error *error);

// Fails if one of them would overwrite that input, which may be NULL.
bool destinations_spare(const struct destinations *destinations, const char *input_path,
                        struct error *error);

// Close them even if this fails.
bool destinations_open(struct destinations *destinations, struct stop_signal stop,
                       struct error *error);

// For an output_plan whose context is the destinations. A write that fails raises the signal to
// stop, and closing then tells the cause.
struct message_sink destinations_sink(void *context, size_t channel, size_t output);

// Gives each channel the status of its file.
void destinations_read_status(struct destinations *destinations, const struct settings *settings,
                              struct status *status);

struct output_file *destinations_report(struct destinations *destinations);
bool destinations_close(struct destinations *destinations, struct error *error);
