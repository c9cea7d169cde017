// A destination's counts of bytes and faults.
#include "daemon/sink/delivery.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/clock.h"

// Losses closer together than this are one fault, so that a disk at its limit is reported once.
// Chosen by judgement: a longer time would keep `failing` set for longer after a recovery.
static const double FAULT_OVER_S = 5;

void delivery_init(struct delivery *delivery, const char *destination, const char *when_behind)
{
    *delivery = (struct delivery){when_behind, PTHREAD_MUTEX_INITIALIZER,
                                  .status.destination = destination};
}

// The caller holds the lock.
static bool is_failing(const struct delivery *delivery)
{
    return delivery->status.faults > 0 &&
           (!delivery->has_recovered || clock_now_s() - delivery->lost_at_s < FAULT_OVER_S);
}

void delivery_count(struct delivery *delivery, size_t bytes)
{
    pthread_mutex_lock(&delivery->lock);
    delivery->status.bytes += bytes;
    delivery->has_recovered = true;
    pthread_mutex_unlock(&delivery->lock);
}

void delivery_count_lost(struct delivery *delivery, size_t bytes, int cause)
{
    pthread_mutex_lock(&delivery->lock);
    delivery->status.faults += !is_failing(delivery);
    delivery->status.dropped_bytes += bytes;
    delivery->cause = cause;
    delivery->has_recovered = false;
    delivery->lost_at_s = clock_now_s();
    pthread_mutex_unlock(&delivery->lock);
}

void delivery_count_fault(struct delivery *delivery, int failure)
{
    if (failure)
        delivery_count_lost(delivery, 0, failure);
}

void delivery_name_file(struct delivery *delivery, const char *path)
{
    pthread_mutex_lock(&delivery->lock);
    snprintf(delivery->status.file, sizeof delivery->status.file, "%s", path);
    pthread_mutex_unlock(&delivery->lock);
}

struct output_status delivery_read(struct delivery *delivery)
{
    pthread_mutex_lock(&delivery->lock);
    struct output_status status = delivery->status;
    status.is_failing = is_failing(delivery);
    const int cause = delivery->cause;
    pthread_mutex_unlock(&delivery->lock);
    if (status.faults > 0)
        status.last_error = cause == EAGAIN ? delivery->when_behind : strerror(cause);
    return status;
}
