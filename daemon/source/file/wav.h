// The header of a WAV, RF64 or BW64 file or stream, whose channels are I and Q.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

// Fills in a blank description. A stream is read up to its first sample.
bool wav_describe(struct source *source, struct description *description, struct error *error);
