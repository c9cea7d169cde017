#include "daemon/pcmfmd/workers.h"

#include "daemon/base/clock.h"

_Static_assert((int)MAX_CHANNELS <= (int)RING_MAX_READERS, "each channel may need a reader");
static const double LAST_WORDS_S = 1; // a thread that has failed has only its status left to post

static bool start_processor(struct workers *workers, size_t index, struct error *error)
{
    return processor_start(&workers->processors[index], &workers->workplace,
                           workers->set->pipelines[index], index, error);
}

// Starts the pipeline whose reader is at rest, and at the same place all that have no reader yet.
static bool start_processors(struct workers *workers, size_t resting, struct error *error)
{
    while (workers->count < workers->set->count) {
        const size_t index = ring_fork_reader(workers->workplace.ring, resting);
        workers->count = index + 1;
        if (!start_processor(workers, index, error))
            return false;
    }
    return start_processor(workers, resting, error);
}

bool workers_start(struct workers *workers, struct pipeline_set *set, struct ring *ring,
                   double sample_rate_hz, struct error *error)
{
    *workers = (struct workers){set, {ring, sample_rate_hz, .deadline_s = HUGE_VAL}, .count = 1};
    status_board_init(&workers->workplace.board, set);
    return start_processors(workers, 0, error);
}

bool workers_mend(struct workers *workers, struct error *error)
{
    for (size_t index = 0; index < workers->count; index++) {
        struct processor *processor = &workers->processors[index];
        if (processor->has_failed && processor_join(processor, LAST_WORDS_S) &&
            !(pipeline_set_fall_back(workers->set, index, processor->next_sample, &processor->error,
                                     error) &&
              start_processors(workers, index, error)))
            return false;
    }
    return true;
}

bool workers_join(struct workers *workers, double timeout_s)
{
    const double deadline_s = clock_now_s() + timeout_s;
    for (size_t index = 0; index < workers->count; index++)
        if (!processor_join(&workers->processors[index], deadline_s - clock_now_s()))
            return false;
    return true;
}

bool workers_have_failed(const struct workers *workers, struct error *error)
{
    for (size_t index = 0; index < workers->count; index++)
        if (workers->processors[index].has_failed)
            return !error_set(error, "%s", workers->processors[index].error.text);
    return false;
}

double workers_all_turned_s(const struct workers *workers)
{
    double earliest_s = clock_now_s();
    for (size_t index = 0; index < workers->count; index++)
        earliest_s = fmin(earliest_s, workers->processors[index].last_turn_s);
    return earliest_s;
}
