// The header of a Midas BLUE file of complex samples in time.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

// Fills in a blank description.
bool blue_describe(struct source *source, struct description *description, struct error *error);
