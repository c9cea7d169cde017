// The setup record (TMATS) of a channel's Chapter 10 recording.
#pragma once

#include "daemon/format/settings.h"

enum {
    MAX_TMATS_BYTES = 1024 // the longest is about 700
};

// Returns the text's length.
size_t tmats_write(char text[MAX_TMATS_BYTES], const struct encoder_settings *settings);
