// The header of SatDump's ZIQ, where its samples are not compressed.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"

// Fills in a blank description.
bool ziq_describe(struct source *source, struct description *description, struct error *error);
