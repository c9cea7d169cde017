#include "daemon/pipeline/pipeline_set.h"
