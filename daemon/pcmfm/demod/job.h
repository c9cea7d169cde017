// What `pcmfm demod` and `pcmfm decode` share: the daemon's pipelines are run on files, and their
// outputs are written to files. The two differ only in how they open their inputs.
#pragma once

#include "daemon/config/describe.h"
#include "daemon/sink/output_file.h"

struct job_options {
    struct text_list paths;
    const char *output, *report, *config, *bit_rate;
    bool is_forced;
    int64_t threads; // 0 if not given
    struct input_flags input;
};

// clang-format off
#define JOB_AT(member) offsetof(struct job_options, member)
#define JOB_OUTPUT_FIELDS                                                                          \
    {"output", JOB_AT(output), FIELD_TEXT, .required = true, .letter = 'o', .placeholder = "OUT",  \
     .help = "where the bits or frames go; may hold " CHANNEL_MARK " and " UTC_MARK},              \
    FORCE_FLAG_FIELD(struct job_options, is_forced)
#define JOB_SETTINGS_FIELDS                                                                        \
    {"config", JOB_AT(config), FIELD_TEXT, .letter = 'c', .placeholder = "FILE",                   \
     .help = "take settings from here; its sockets are not opened"},                               \
    SET_FLAG_FIELD(struct job_options),                                                            \
    {"report", JOB_AT(report), FIELD_TEXT, .placeholder = "FILE",                                  \
     .help = "write the whole capture's status there, as JSON"}
// clang-format on

struct job_inputs {
    const struct job_options *options;
    struct stop_signal stop;
    struct settings settings; // at first, those of the configuration file and of --bit-rate
    struct source *sources[MAX_INPUTS];
};

// `open_inputs` opens a source for each input, and completes the settings but for their validation.
// It may leave them incomplete after the signal to stop.
enum outcome job_main(const struct command *command, int argc, char **argv,
                      enum outcome (*open_inputs)(struct job_inputs *inputs, struct error *error));

// Gives the settings so many inputs: those that the configuration lists, or else a, b and so on. It
// then applies --set, which may name them.
bool job_list_inputs(struct job_inputs *inputs, size_t count, struct error *error);
