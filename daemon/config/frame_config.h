#include "daemon/config/settings.h"
