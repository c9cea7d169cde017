// Turns what a scan has found into the settings that would receive it. Measured values are rounded
// to as few digits as the receiver's tolerances allow, since a nominal value is usually a round
// one.
#pragma once

#include "daemon/config/settings.h"
#include "dsp/scan/findings.h"

// Adds them to settings that have the input's format and rate, and leaves those unfinished. One
// signal is the channel "main", and several are "a", "b" and so on, in the order of the findings.
bool proposal_make(struct settings *settings, const struct findings *findings, struct error *error);

// With the digits that its length takes.
struct phrase proposal_sync_pattern(struct frame_format format);
