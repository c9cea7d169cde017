// Takes a few excerpts from a source of any length, for `pcmfm scan` to examine.
#pragma once

#include "daemon/source/source.h"

enum {
    EXCERPT_SAMPLES = 1 << 24, // four frames of the longest kind, at 250 samples a bit
    MOST_EXCERPTS = 4,         // which bounds the time that a scan takes
};

struct excerpts {
    struct source *source;
    struct stop_signal stop;
    size_t sample_bytes;
    uint64_t end_sample; // of a capture: its first retuning, since a scan knows only one centre
    size_t taken;
    bool is_slow; // a stream was too slow to fill the latest excerpt
    bool has_ended;
    uint64_t total_samples; // that have been examined

    // The latest excerpt.
    uint8_t *samples;
    size_t count;
};

// Starts the source. Close the excerpts even if this fails.
bool excerpts_open(struct excerpts *excerpts, struct source *source,
                   const struct input_config *settings, struct stop_signal stop,
                   struct error *error);
void excerpts_close(struct excerpts *excerpts);

// The excerpts of a file are spread evenly over it, and those of a stream are its next samples. The
// count is 0 when there are no more, and after a signal to stop.
bool excerpts_next(struct excerpts *excerpts, struct error *error);
