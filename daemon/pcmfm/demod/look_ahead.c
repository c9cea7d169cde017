#include "daemon/pcmfm/demod/look_ahead.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/base/numbers.h"

struct slot {
    bool is_ready;
    bool has_failed;
    struct error error;
    pthread_t thread; // any thread serves any slot; they are only kept here
};

struct look_ahead {
    struct look_ahead_job job;
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t has_room, has_item;
    uint64_t begun, taken, released; // items
    bool must_stop;
    struct slot slots[];
};

size_t look_ahead_slots(size_t thread_count, uint64_t item_count)
{
    const size_t enough = thread_count + (thread_count + 2) / 4;
    return item_count < enough ? (size_t)item_count : enough;
}

static void *run_helper(void *context)
{
    struct look_ahead *ahead = context;
    const struct look_ahead_job *job = &ahead->job;
    pthread_setname_np(pthread_self(), "look-ahead");
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->must_stop && ahead->begun < job->item_count) {
        if (ahead->begun - ahead->released == job->slot_count) {
            pthread_cond_wait(&ahead->has_room, &ahead->lock);
            continue;
        }
        const uint64_t item = ahead->begun++;
        const size_t index = item % job->slot_count;
        struct slot *slot = &ahead->slots[index];
        pthread_mutex_unlock(&ahead->lock);
        slot->has_failed = !job->prepare(job->context, index, item, &slot->error);
        pthread_mutex_lock(&ahead->lock);
        slot->is_ready = true;
        pthread_cond_signal(&ahead->has_item);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

struct look_ahead *look_ahead_start(const struct look_ahead_job *job, struct error *error)
{
    struct look_ahead *ahead = calloc(1, sizeof *ahead + job->slot_count * sizeof *ahead->slots);
    if (!ahead) {
        error_set(error, "out of memory for reading ahead");
        return NULL;
    }
    *ahead = (struct look_ahead){
        .job = *job,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .has_item = PTHREAD_COND_INITIALIZER,
    };
    for (; ahead->thread_count < fewer(job->thread_count, job->slot_count); ahead->thread_count++) {
        const int failure =
            pthread_create(&ahead->slots[ahead->thread_count].thread, NULL, run_helper, ahead);
        if (failure) {
            error_set(error, "cannot start a thread: %s; lower --threads", strerror(failure));
            look_ahead_stop(ahead);
            return NULL;
        }
    }
    return ahead;
}

void look_ahead_release(struct look_ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->released = ahead->taken;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->has_room);
}

bool look_ahead_next(struct look_ahead *ahead, size_t *slot, struct error *error)
{
    pthread_mutex_lock(&ahead->lock);
    *slot = ahead->taken++ % ahead->job.slot_count;
    struct slot *next = &ahead->slots[*slot];
    while (!next->is_ready)
        pthread_cond_wait(&ahead->has_item, &ahead->lock);
    next->is_ready = false;
    pthread_mutex_unlock(&ahead->lock);
    return !next->has_failed || error_set(error, "%s", next->error.text);
}

void look_ahead_stop(struct look_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->must_stop = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_broadcast(&ahead->has_room);
    for (size_t index = 0; index < ahead->thread_count; index++)
        pthread_join(ahead->slots[index].thread, NULL);
    free(ahead);
}
