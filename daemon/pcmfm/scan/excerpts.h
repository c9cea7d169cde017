// Cuts a bounded number of excerpts from a capture of any length, or from a socket.
#pragma once

#include "daemon/pcmfm/scan/tap.h"

enum {
    EXCERPT_SAMPLES = 1 << 24, // four frames of the longest kind, at 250 samples a bit
    MOST_EXCERPTS = 4,
};

struct excerpts {
    struct capture *capture; // one of these two is NULL
    struct tap *tap;
    size_t sample_bytes;
    size_t taken;
    bool is_live; // a stream that was too slow to fill the latest excerpt
    bool has_ended;
    uint64_t total_samples;

    uint8_t *samples; // the latest
    size_t count;
};

// Starts the capture, if it is given one. Close them even if this fails.
bool excerpts_open(struct excerpts *excerpts, struct capture *capture, struct tap *tap,
                   enum iq_format format, struct error *error);
void excerpts_close(struct excerpts *excerpts);

// Those of a file are spread evenly over it, and those of a stream are its next samples. The count
// is 0 when there are no more, and after a signal to stop.
bool excerpts_next(struct excerpts *excerpts, struct error *error);
