// A trial demodulation of some of an antenna's samples. A constant envelope may also be a jammer's,
// and only lock shows that it is the waveform's.
#pragma once

#include "dsp/cpm/waveform.h"
#include "dsp/diversity/delay_line.h"

struct trial;

// The setup's detector must be on the host. Its sink is not used.
struct trial *trial_create(const struct waveform *waveform, struct demodulator_setup setup,
                           struct error *error);
void trial_destroy(struct trial *trial);

bool trial_has_lock(struct trial *trial, const struct delay_line *line, int64_t first,
                    int64_t samples);
