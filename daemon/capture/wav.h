// The header of a WAV, RF64 or BW64 file or stream, whose channels are I and Q.
#pragma once

#include "daemon/capture/description.h"
#include "daemon/capture/source.h"

// Fills in a blank description. A stream is read up to its first sample.
bool wav_describe(struct source *source, struct description *description, struct error *error);
