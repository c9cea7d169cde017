#include "daemon/status/hints.h"
