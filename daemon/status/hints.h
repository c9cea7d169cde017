// The likely causes of trouble, in words for the operator.
#pragma once

#include "daemon/config/settings.h"

struct status;

// Those about the input, the likeliest root of the others first.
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

#define SIGNAL_HINT_NAME "signal"
#define NOT_FINITE_HINT  "samples were NaN or infinite, and were taken for 0; check what made them"

// A text is empty while there is no such hint.
struct hints {
    struct phrase of_input[HINT_CAUSE_COUNT];
    struct phrase of_channel[MAX_CHANNELS]; // about where its signal is
};

static inline const char *hint_cause_name(enum hint_cause cause)
{
    static const char *const names[] = {
        [HINT_TOPIC] = "topic",           [HINT_FRAMING] = "framing",
        [HINT_FORMAT] = "format",         [HINT_SAMPLE_RATE] = "sample_rate",
        [HINT_NOT_FINITE] = "not_finite", [HINT_SILENCE] = "silence",
        [HINT_CLIPPING] = "clipping",     [HINT_CENTER_FREQUENCY] = "center_frequency",
    };
    return names[cause];
}

// A hint that holds now.
struct hint {
    const char *cause;
    const char *channel; // NULL if it is about the input
    const char *text;
};

struct hint_list {
    size_t count;
    struct hint hints[HINT_CAUSE_COUNT + MAX_CHANNELS];
};

// The hints of a status, the input's first. The list borrows their text.
struct hint_list hints_list(const struct status *status);
