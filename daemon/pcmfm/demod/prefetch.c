#include "daemon/pcmfm/demod/prefetch.h"

#include "daemon/base/thread.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

struct slot {
    bool is_ready;
    bool has_failed;
    struct error error;
    pthread_t thread; // is only kept here; any thread serves any slot
};

struct prefetcher {
    const struct prefetch_job *job;
    pthread_mutex_t lock;
    pthread_cond_t has_room, has_item;
    uint64_t begun, taken, released; // items
    bool must_stop;
    struct slot *slots;
};

size_t prefetch_slot_count(size_t thread_count, uint64_t item_count)
{
    return fewer(item_count, thread_count + (thread_count + 2) / 4);
}

static void *run_helper(void *context)
{
    struct prefetcher *prefetcher = context;
    const struct prefetch_job *job = prefetcher->job;
    pthread_setname_np(pthread_self(), "prefetch");
    pthread_mutex_lock(&prefetcher->lock);
    while (!prefetcher->must_stop && prefetcher->begun < job->item_count) {
        if (prefetcher->begun - prefetcher->released == job->slot_count) {
            pthread_cond_wait(&prefetcher->has_room, &prefetcher->lock);
            continue;
        }
        const uint64_t item = prefetcher->begun++;
        const size_t index = item % job->slot_count;
        struct slot *slot = &prefetcher->slots[index];
        pthread_mutex_unlock(&prefetcher->lock);
        slot->has_failed = !job->prepare(job->context, index, item, &slot->error);
        pthread_mutex_lock(&prefetcher->lock);
        slot->is_ready = true;
        pthread_cond_signal(&prefetcher->has_item);
    }
    pthread_mutex_unlock(&prefetcher->lock);
    return NULL;
}

void prefetch_release(struct prefetcher *prefetcher)
{
    pthread_mutex_lock(&prefetcher->lock);
    prefetcher->released = prefetcher->taken;
    pthread_mutex_unlock(&prefetcher->lock);
    pthread_cond_signal(&prefetcher->has_room);
}

bool prefetch_next(struct prefetcher *prefetcher, size_t *slot, struct error *error)
{
    pthread_mutex_lock(&prefetcher->lock);
    *slot = prefetcher->taken++ % prefetcher->job->slot_count;
    struct slot *next = &prefetcher->slots[*slot];
    while (!next->is_ready)
        pthread_cond_wait(&prefetcher->has_item, &prefetcher->lock);
    next->is_ready = false;
    pthread_mutex_unlock(&prefetcher->lock);
    return !next->has_failed || error_set(error, "%s", next->error.text);
}

bool prefetch_run(const struct prefetch_job *job, struct error *error)
{
    struct prefetcher prefetcher = {
        .job = job,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .has_item = PTHREAD_COND_INITIALIZER,
        .slots = allocate_aligned(job->slot_count * sizeof(struct slot), error),
    };
    if (!prefetcher.slots)
        return false;
    const size_t wanted = fewer(job->thread_count, job->slot_count);
    size_t started = 0;
    struct error cause;
    while (started < wanted &&
           thread_start(&prefetcher.slots[started].thread, run_helper, &prefetcher, &cause))
        started++;
    const bool worked = started == wanted ? job->consume(job->context, &prefetcher, error)
                                          : error_set(error, "%s; lower --threads", cause.text);

    pthread_mutex_lock(&prefetcher.lock);
    prefetcher.must_stop = true;
    pthread_mutex_unlock(&prefetcher.lock);
    pthread_cond_broadcast(&prefetcher.has_room);
    for (size_t index = 0; index < started; index++)
        pthread_join(prefetcher.slots[index].thread, NULL);
    free(prefetcher.slots);
    return worked;
}
