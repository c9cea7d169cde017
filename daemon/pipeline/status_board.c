#include "daemon/pipeline/status_board.h"

void status_board_init(struct status_board *board, const struct pipeline_set *set)
{
    *board = (struct status_board){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t index = 0; index < set->count; index++) {
        board->status.channel_count += set->pipelines[index]->channel_count;
        status_board_post(board, set->pipelines[index]);
    }
}

void status_board_post(struct status_board *board, const struct pipeline *pipeline)
{
    pthread_mutex_lock(&board->lock);
    pipeline_read_status(pipeline, METER_RECENT, &board->status);
    pthread_mutex_unlock(&board->lock);
}

struct status status_board_read(struct status_board *board)
{
    pthread_mutex_lock(&board->lock);
    const struct status status = board->status;
    pthread_mutex_unlock(&board->lock);
    return status;
}
