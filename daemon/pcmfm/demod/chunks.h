// Demodulates one channel of a long file with many receivers at once.
//
// The file is cut into chunks at fixed places. Helper threads run a receiver over each chunk from a
// cold start, and keep its output. One receiver is the leader, whose bits go to the channel. It
// runs on into the next chunk until the two outputs can be spliced (splice.h), and that chunk's
// receiver then becomes the leader. With no core to spare, the new receiver is run only as far as
// the splice needs. No choice depends on timing or on that, so the number of threads never changes
// a bit.
#pragma once

#include "daemon/pcmfm/demod/worker.h"

// Whether the worker's receiver is on the host, and its file has more than one chunk, no lost
// samples, and no retuning that the channel follows.
bool chunks_can_be_used(const struct worker *worker);

// It uses the pipeline's channel and its kind of back end, but receivers of its own.
bool chunks_run(struct worker *worker, struct error *error);
