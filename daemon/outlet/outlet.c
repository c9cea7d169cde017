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
    if (outlet)
        *outlet = (struct outlet){.settings = settings, .kind = kind};
    return outlet;
}

static bool is_failing(const struct outlet *outlet)
{
    return outlet->faults > 0 &&
           (!outlet->is_mended || clock_now_s() - outlet->lost_at_s < FAULT_OVER_S);
}

void outlet_count_delivered(struct outlet *outlet, size_t bytes)
{
    outlet->bytes += bytes;
    outlet->is_mended = true;
}

void outlet_count_lost(struct outlet *outlet, size_t bytes, int cause)
{
    const bool is_new = !is_failing(outlet);
    outlet->cause = cause;
    outlet->lost_at_s = clock_now_s();
    outlet->is_mended = false;
    outlet->dropped_bytes += bytes;
    outlet->faults += is_new;
}

void outlet_read_status(struct outlet *outlet, struct output_status *status)
{
    const struct output_config *output = outlet->settings.output;
    *status = (struct output_status){
        .destination = output_destination(output),
        .format = output->format,
        .faults = outlet->faults,
    };
    status->is_failing = status->faults > 0 && is_failing(outlet);
    status->bytes = outlet->bytes;
    status->dropped_bytes = outlet->dropped_bytes;
    const int cause = outlet->cause;
    if (status->faults > 0)
        status->last_error = cause == EAGAIN ? outlet->kind->when_behind : strerror(cause);
    if (outlet->kind->name_file)
        outlet->kind->name_file(outlet, status);
}
