// The hints in a status object, and the faults that have no figure of their own.
#pragma once

#include <jansson.h>

enum {
    KEPT_TROUBLES = 3 // more would push the channels off a screen
};

// It borrows from the status.
struct troubles {
    size_t count;
    struct trouble {
        const json_t *channel; // its name; or no text, for the daemon as a whole
        const char *kind;
        const json_t *text;
    } first[KEPT_TROUBLES];
};

struct troubles troubles_in(const json_t *status);
