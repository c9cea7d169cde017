#include "daemon/outlet/outlet.h"

#include <errno.h>
#include <string.h>

#include "daemon/common/clock.h"
#include "dsp/memory.h"

// Losses closer together than this are one fault, so that a disk at its limit is told of once.
static const double FAULT_OVER_S = 5;

void *outlet_allocate(size_t bytes, const struct outlet_kind *kind, struct outlet_settings settings,
                      struct error *error)
{
    struct outlet *outlet = allocate_aligned(bytes, error);
    if (!outlet)
        return NULL;
    *outlet = (struct outlet){
        .settings = settings,
        .kind = kind,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .status = {output_destination(settings.output), .format = settings.output->format},
    };
    return outlet;
}

// It needs the lock.
static bool is_failing(const struct outlet *outlet)
{
    return outlet->status.faults > 0 &&
           (!outlet->is_mended || clock_now_s() - outlet->lost_at_s < FAULT_OVER_S);
}

void outlet_count_delivered(struct outlet *outlet, size_t bytes)
{
    pthread_mutex_lock(&outlet->lock);
    outlet->status.bytes += bytes;
    outlet->is_mended = true;
    pthread_mutex_unlock(&outlet->lock);
}

void outlet_count_lost(struct outlet *outlet, size_t bytes, int cause)
{
    pthread_mutex_lock(&outlet->lock);
    outlet->status.faults += !is_failing(outlet);
    outlet->status.dropped_bytes += bytes;
    outlet->cause = cause;
    outlet->is_mended = false;
    outlet->lost_at_s = clock_now_s();
    pthread_mutex_unlock(&outlet->lock);
}

void outlet_name_file(struct outlet *outlet, const char *path)
{
    pthread_mutex_lock(&outlet->lock);
    snprintf(outlet->status.file, sizeof outlet->status.file, "%s", path);
    pthread_mutex_unlock(&outlet->lock);
}

void outlet_read_status(struct outlet *outlet, struct output_status *status)
{
    pthread_mutex_lock(&outlet->lock);
    *status = outlet->status;
    status->is_failing = is_failing(outlet);
    const int cause = outlet->cause;
    pthread_mutex_unlock(&outlet->lock);
    if (status->faults > 0)
        status->last_error = cause == EAGAIN ? outlet->kind->when_behind : strerror(cause);
}
