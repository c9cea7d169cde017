// Turns snapshots of the status into a line for each change of state. A state that keeps changing
// is held to a few lines a minute; each says how many changes it skips, and the last is never lost.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/pipeline/status.h"
#include "daemon/status/hints.h"

// A topic is one thing whose changes are logged. Each has a rate limit of its own.
enum input_topic {
    TOPIC_INPUT,
    TOPIC_UNREACHABLE,
    TOPIC_RETUNING,
    TOPIC_OVERLOAD,
    TOPIC_DISCONNECT,
    TOPIC_TRANSIT_LOSS,
    TOPIC_RADIO_LOSS,
    TOPIC_RESTART,
    TOPIC_RECORDING,
    TOPIC_FIRST_HINT,
    INPUT_TOPIC_COUNT = TOPIC_FIRST_HINT + HINT_CAUSE_COUNT,
};

struct topic_history {
    uint64_t changes, logged_changes;
    double busy_until_s; // when the bucket will be empty; each line adds a period to it
};

enum channel_topic {
    TOPIC_FALLBACK,
    TOPIC_LOCK,
    TOPIC_SIGNAL_HINT,
    TOPIC_TOO_SLOW, // on the liquid resampler, where there is a faster one to suggest
    TOPIC_NOTCH,
    TOPIC_EQUALIZER,
    TOPIC_FRAMES,
    TOPIC_BERT,
    TOPIC_FIRST_BRANCH, // whether each of its inputs is used
    TOPIC_FIRST_OUTPUT = TOPIC_FIRST_BRANCH + MAX_INPUTS,
    CHANNEL_TOPIC_COUNT = TOPIC_FIRST_OUTPUT + MAX_OUTPUTS,
};

struct channel_history {
    struct topic_history topics[CHANNEL_TOPIC_COUNT];
    double last_low_load_s; // when its load was last below the limit
    bool is_too_slow;
    enum input_role roles[MAX_INPUTS];
};

struct input_history {
    struct topic_history topics[INPUT_TOPIC_COUNT];
    struct input_status seen; // only its counts and its state are read later
    double drops_end_s;       // when the overload is over, unless more is dropped
    bool is_dropping;
};

// Starts zeroed.
struct state_log {
    struct status seen;
    bool has_new_outputs; // since a reload; their past faults are not logged
    bool is_ending;       // the inputs are being closed, so one that ends first is not away
    struct input_history inputs[MAX_INPUTS];
    struct channel_history channels[MAX_CHANNELS];
};

// Takes the next snapshot, which must have hints for each input. Its uptime is the log's clock.
void state_log_observe(struct state_log *log, const struct status *status);

// For a reload: a channel or an input that runs on keeps its history, even at another position.
void state_log_rearrange(struct state_log *log, const struct settings *earlier,
                         const struct settings *settings);

// False once no line is due. When stopping, the rate limit does not apply.
bool state_log_next_line(struct state_log *log, bool is_stopping, struct phrase *line);
