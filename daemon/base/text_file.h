#include "daemon/base/text.h"
