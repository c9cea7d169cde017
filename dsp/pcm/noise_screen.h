// Tells a frame of signal from one of noise by its own bits, for a synchroniser that has no further
// patterns to check it by.
//
// The receiver's lock will not do: it comes late for a short, weak packet, and outlasts a strong
// one. But a signal's soft bits are all of about one size, while those of noise scatter about zero.
// The share of their power that lies in the scatter of their sizes is 1 - 2 / pi for noise, at any
// level, and 0.17 for a signal at 4 dB.
#pragma once

#include "dsp/base/error.h"
#include "dsp/pcm/data_run.h"

struct screened_bit {
    float size;
    float doubt; // how much evidence the receiver's verdict there still calls for
};

struct noise_screen {
    struct screened_bit *bits; // a ring
    uint64_t bit_mask, end_bit;
};

// It keeps at least `bits`. Close it even if this fails. A zeroed one can be closed too.
bool noise_screen_open(struct noise_screen *screen, size_t bits, struct error *error);
void noise_screen_close(struct noise_screen *screen);

void noise_screen_append(struct noise_screen *screen, const struct data_run *run);

// Whether those bits begin with a signal. A packet may be shorter than its frame.
bool noise_screen_passes(const struct noise_screen *screen, uint64_t first_bit, size_t bits);
