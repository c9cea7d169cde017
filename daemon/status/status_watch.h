// The screen of `pcmfm status --watch`: the web page's figures, with a line for each channel.
#pragma once

#include <jansson.h>

#include "daemon/config/settings.h"

enum {
    WATCH_KEPT_SCREENS = 120 // two minutes, which is more than fits on most terminals
};

// Starts zeroed.
struct watch {
    size_t screens; // shown so far
    struct watch_track {
        char name[MAX_NAME_LETTERS + 1];
        const char *marks[WATCH_KEPT_SCREENS]; // a ring of Eb/N0 bars; NULL where nothing is known
    } tracks[MAX_CHANNELS];
};

// On a terminal, each screen replaces the last.
void watch_show(struct watch *watch, const json_t *status);
void watch_show_no_answer(struct watch *watch, const struct error *error);
