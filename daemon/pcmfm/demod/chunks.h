// Takes one channel of a long file through many receivers at once. The file is cut into chunks at
// fixed places, and a helper runs a cold receiver over each, onto a tape. One receiver leads: its
// decisions are the channel's. It runs on into the next chunk until the seam with that chunk's tape
// is safe, and then hands over. No choice depends on timing, so the threads never change a bit.
#pragma once

#include "daemon/pcmfm/demod/lane.h"

// Whether the lane is on the host, and its file has more than one chunk, no lost samples, and no
// retuning that the lane follows.
bool relay_suits(const struct lane *lane);

// It uses the pipeline's channel and its kind of back end, but receivers of its own.
bool relay_run(struct lane *lane, struct error *error);
