// Prints what a scan has found: as comments for a reader, or as JSON for a script.
#pragma once

#include <stdio.h>

#include "daemon/config/settings.h"
#include "dsp/scan/findings.h"

struct listing {
    struct findings findings;
    const struct settings *settings; // with a channel for each signal
    double examined_s;
};

// Every line is a configuration's comment. None holds any text of the user's.
void listing_print_comments(const struct listing *listing, FILE *file);

bool listing_print_json(const struct listing *listing, FILE *file, struct error *error);

struct phrase listing_describe_other(const struct listing *listing, struct other_emission other);
