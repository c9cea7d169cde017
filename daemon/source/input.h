// An input moves the samples of one source into one ring, marks its gaps and retunings there, and
// keeps the time of a live source on its timeline. The daemon and `pcmfm demod` both use it.
//
// It has no thread of its own. Between any two steps it can be given another source or ring, and
// the numbers of its samples and their times run on.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/source/sample_clock.h"

// Whatever else takes the input's samples. It is called on the thread that steps the input.
struct input_observer {
    // Gets every sample once, even those that the ring had to drop. Only `first_sample`,
    // `center_frequency_hz` and `run` are set.
    void (*take)(void *context, const struct sample_block *block);
    // While this is on, the samples' time is not yet known. Only a live source calls it.
    void (*withhold)(void *context, bool withholds);
    void *context;
};

// All of these must last until the input is connected to others.
struct input_connections {
    const struct input_config *settings;
    struct source *source;
    struct ring *ring;
    struct input_observer observer;
};

// Starts zeroed, but for `clock.timeline` if its sources are live.
struct input {
    struct input_connections connected;
    struct sample_clock clock;
    uint64_t next_sample;        // the first that is not yet stored; lost ones have numbers too
    struct source_block in_hand; // whose run is the part that is not yet stored
};

// The source must have been started with the same settings.
void input_connect(struct input *input, struct input_connections connections);

// Reads a block, or stores as much of one as there is room for. It waits no longer than the
// source's read does. It returns SOURCE_BLOCK for any step that did not read.
enum source_result input_step(struct input *input, struct error *error);

// Before a live input is connected anew, this stores what it could not go on with: the message in
// hand if the format changes, and all that has arrived if the source does. Both arguments are NULL
// at the end. Samples are dropped if there is no room for them within some tenths of a second.
void input_hand_over(struct input *input, struct source *next,
                     const struct input_config *next_settings);
