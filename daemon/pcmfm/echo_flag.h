// Parses --echo of `pcmfm gen`, which adds a ray of multipath to the test signal.
#pragma once

#include "daemon/base/field.h"
#include "dsp/sim/generator.h"

#define ECHO_FORM "GAIN,BITS[,DEG[,HZ]]"

// Adds them to the signal, whose bits are the line's symbols.
bool echo_flags_parse(const struct text_list *texts, int symbols_per_bit,
                      struct generator_settings *signal, struct error *error);
