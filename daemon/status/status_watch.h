// The screen of `pcmfm status --watch`: the web page's figures, with a line for each channel.
#pragma once

#include <jansson.h>

#include "daemon/config/settings.h"

enum {
    WATCH_KEPT_LOOKS = 120
};

// Starts zeroed.
struct watch {
    size_t looks;
    struct watch_track {
        char name[MAX_NAME_LETTERS + 1];
        const char *marks[WATCH_KEPT_LOOKS]; // a ring; NULL where nothing is known
    } tracks[MAX_CHANNELS];
};

// On a terminal, each of these takes the place of the last.
void watch_show(struct watch *watch, const json_t *status);
void watch_show_silence(struct watch *watch, const struct error *error);
