// Hints: the likely causes of a problem, in words for the operator. A hint changes nothing by
// itself.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/pipeline/status.h"
#include "dsp/scan/excerpt.h"

// The hints about the input. An earlier one is more likely to be the cause of a later one.
enum hint_cause {
    HINT_TOPIC,
    HINT_FRAMING,
    HINT_FORMAT,
    HINT_SAMPLE_RATE,
    HINT_NOT_FINITE,
    HINT_SILENCE,
    HINT_CLIPPING,
    HINT_CENTER_FREQUENCY,
    HINT_CAUSE_COUNT,
};

#define SIGNAL_HINT_NAME         "signal" // the cause of a hint on why a channel has no lock
#define DIFFERENT_DATA_HINT_NAME "different_data"
#define NOT_FINITE_HINT          "samples were NaN or infinite, and were taken for 0; check what made them"

// What one input shows. A text is empty while there is no such hint.
struct hints {
    struct phrase of_input[HINT_CAUSE_COUNT];
    struct phrase of_channel[MAX_CHANNELS]; // why it has no lock
};

// As the status gives them.
extern const char *const HINT_CAUSE_NAMES[HINT_CAUSE_COUNT];

// A hint that holds now.
struct hint {
    const char *cause;
    const char *channel; // NULL if it is about an input alone
    const char *input;   // NULL or empty unless that is listed
    const char *text;
};

struct hint_list {
    size_t count;
    struct hint hints[MAX_INPUTS * (HINT_CAUSE_COUNT + MAX_CHANNELS) + MAX_CHANNELS];
};

// The hints of a status, the inputs' first. The list borrows their text.
struct hint_list hints_list(const struct status *status);

// Why the channel has no lock, by the first of its inputs that shows it. Empty if none does.
const char *hints_on_channel(const struct status *status, size_t position);

// Moves the channels' hints from their places in the view of that input to those in the status.
void hints_leave_view(struct hints *hints, const struct status *status, size_t input);

// The hint tracker keeps the hints on one input of a running daemon.
struct hint_tracker;
struct hint_tracker *hint_tracker_create(const struct settings *settings, size_t input,
                                         struct error *error);
void hint_tracker_destroy(struct hint_tracker *tracker);

// For the ingest thread. It copies the samples only while an excerpt is wanted.
void hint_tracker_offer(struct hint_tracker *tracker, struct sample_run run);

// The rest is for the main thread.

// After a reload, this carries over the hints about whatever has not changed.
void hint_tracker_take_over(struct hint_tracker *tracker, const struct hint_tracker *earlier);

// Call it several times a second. The hints that it returns are valid until the next call.
const struct hints *hint_tracker_update(struct hint_tracker *tracker, const struct status *whole,
                                        struct ring_counts counts);

// The latest excerpt, valid until that call too. It is empty while the next one is being copied.
struct excerpt hint_tracker_excerpt(const struct hint_tracker *tracker);

// The tracker's measure of how fast samples arrive, by the host's clock. It starts zeroed.
struct rate_meter {
    bool is_running;
    uint64_t first_sample; // of the interval that is being measured
    double first_s;
    struct optional_number latest_hz;
    struct optional_number steady_hz; // what the latest two intervals agree on
};

// The stream had reached `next_sample` at `arrival_s`. The sender is not free while it is stalled
// or held back by a full buffer, and then nothing is known of its rate.
void rate_meter_take(struct rate_meter *meter, uint64_t next_sample, double arrival_s,
                     bool is_sender_free);
