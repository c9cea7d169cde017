// Takes a whole capture through a lane's own receiver, while other threads read ahead.
#pragma once

#include "daemon/pcmfm/demod/lane.h"

// From the crew's ring, until that is closed and empty.
bool serial_run_stream(struct lane *lane, struct error *error);

bool serial_run_file(struct lane *lane, struct error *error);
