#include "daemon/status/status_table.h"
