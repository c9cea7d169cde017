// The header of SDRangel's .sdriq.
#pragma once

#include "daemon/source/file/byte_reader.h"
#include "daemon/source/file/description.h"
#include "daemon/source/pmt.h"

// It has no signature, but ends with its own CRC.
bool sdriq_has_header(struct bytes head);

// Fills in a blank description.
bool sdriq_describe(struct source *source, struct description *description, struct error *error);
