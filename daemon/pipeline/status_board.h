// Where the pipelines' threads leave their recent status, for any thread to read.
#pragma once

#include <pthread.h>

#include "daemon/pipeline/pipeline_set.h"

struct status_board {
    pthread_mutex_t lock; // held only to fill in or copy the status
    struct status status;
};

// Posts every pipeline, so call it before their threads start. It needs no closing.
void status_board_init(struct status_board *board, const struct pipeline_set *set);
void status_board_post(struct status_board *board, const struct pipeline *pipeline);
struct status status_board_read(struct status_board *board);
