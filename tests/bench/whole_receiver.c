#include "tests/bench/whole_receiver.h"

#include "tests/bench/bench.h"

struct trial {
    const struct test_signal *signal;
    struct receiver *receiver;
    struct error *error;
    bool ok;
};

static void receive(void *context)
{
    struct trial *trial = context;
    trial->ok = trial->ok &&
                trial->receiver->push(trial->receiver, trial->signal->samples,
                                      trial->signal->sample_count, trial->error) &&
                trial->receiver->lose(trial->receiver, 1, trial->error);
}

bool time_whole_receiver(struct receiver *receiver, const struct test_signal *signal,
                         double *seconds, struct error *error)
{
    if (!receiver)
        return false;
    struct trial trial = {signal, receiver, error, true};
    *seconds = median_seconds(receive, &trial);
    receiver_destroy(receiver);
    return trial.ok;
}
