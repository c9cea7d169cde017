#include "daemon/base/thread_pool.h"

#include "daemon/base/thread.h"
#include "dsp/base/memory.h"

struct helper {
    struct thread_pool *pool;
    pthread_t thread;
};

struct thread_pool {
    pthread_mutex_t lock; // of all that follows; it is not held during work
    pthread_cond_t has_items, is_done;
    void (*work)(void *context, size_t item, size_t thread);
    void *context;
    size_t item_count, taken, done;
    bool is_ending;
    size_t helper_count;
    struct helper helpers[];
};

// Each thread wakes two more, so that the owner does not pay for waking them all. A single
// further item is not worth a waking.
static void take_items(struct thread_pool *pool, size_t thread)
{
    for (bool is_first = true; pool->taken < pool->item_count; is_first = false) {
        const size_t item = pool->taken++;
        const bool wakes_another = is_first && pool->taken + 1 < pool->item_count;
        pthread_mutex_unlock(&pool->lock);
        if (wakes_another) {
            pthread_cond_signal(&pool->has_items);
            pthread_cond_signal(&pool->has_items);
        }
        pool->work(pool->context, item, thread);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->item_count)
            pthread_cond_signal(&pool->is_done);
    }
}

static void *help(void *context)
{
    const struct helper *helper = context;
    struct thread_pool *pool = helper->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_ending) {
        if (pool->taken < pool->item_count)
            take_items(pool, (size_t)(helper - pool->helpers) + 1);
        else
            pthread_cond_wait(&pool->has_items, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

void thread_pool_run(struct thread_pool *pool, size_t item_count,
                     void (*work)(void *context, size_t item, size_t thread), void *context)
{
    pthread_mutex_lock(&pool->lock);
    pool->work = work;
    pool->context = context;
    pool->item_count = item_count;
    pool->taken = pool->done = 0;
    take_items(pool, 0);
    while (pool->done < item_count)
        pthread_cond_wait(&pool->is_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

struct thread_pool *thread_pool_create(size_t threads, const char *name, struct error *error)
{
    struct thread_pool *pool =
        allocate_aligned(sizeof *pool + (threads - 1) * sizeof *pool->helpers, error);
    if (!pool)
        return NULL;
    *pool = (struct thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_items = PTHREAD_COND_INITIALIZER,
                                 .is_done = PTHREAD_COND_INITIALIZER};
    for (; pool->helper_count + 1 < threads; pool->helper_count++) {
        struct helper *helper = &pool->helpers[pool->helper_count];
        helper->pool = pool;
        if (!thread_start(&helper->thread, help, helper, error)) {
            thread_pool_destroy(pool);
            return NULL;
        }
        pthread_setname_np(helper->thread, name);
    }
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    pthread_cond_broadcast(&pool->has_items);
    pthread_mutex_unlock(&pool->lock);
    for (size_t index = 0; index < pool->helper_count; index++)
        pthread_join(pool->helpers[index].thread, NULL);
    free(pool);
}
