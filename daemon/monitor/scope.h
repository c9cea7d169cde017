// What the page draws of the signal itself. Figures are whole numbers, which are far quicker to
// write than reals.
#pragma once

#include <jansson.h>

#include "daemon/config/settings.h"
#include "dsp/pcmfm/eye.h"
#include "dsp/scan/periodogram.h"

enum {
    SCOPE_BINS = 1024 // about a screen's width
};

// The band, the channels' places in it, and its levels from the lowest frequency up. There are no
// levels if the excerpt is empty.
json_t *scope_spectrum(struct periodogram *spectrum, struct excerpt excerpt,
                       const struct settings *settings, struct optional_number center_hz);

// There are no runs if the eye is NULL, or has no news.
json_t *scope_eye(struct eye *eye);
