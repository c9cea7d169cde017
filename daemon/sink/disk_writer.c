// A recording's thread, with its handling of a disk that fails or stalls.
#include "daemon/sink/disk_writer.h"

#include <errno.h>

#include "daemon/base/thread.h"

// Chosen by judgement: little is lost once the disk has room again, and a full one is not hammered.
static const double RETRY_PERIOD_S = 1;

static void probe_path(struct disk_writer *writer)
{
    const int failure = recording_probe(writer->recording);
    if (failure)
        delivery_count_fault(writer->delivery, failure);
    else
        delivery_count(writer->delivery, 0); // which ends any earlier fault
}

static void *run_writer(void *context)
{
    struct disk_writer *writer = context;
    pthread_setname_np(pthread_self(), writer->ops->thread_name);
    for (bool has_more = true; has_more;) {
        if (!writer->has_had_data)
            probe_path(writer);
        has_more = writer->ops->write_queued(writer->recorder);
        delivery_count_fault(writer->delivery, recording_sync_if_due(writer->recording));
    }
    disk_writer_end_file(writer);
    disk_writer_release(writer);
    return NULL;
}

bool disk_writer_start(struct disk_writer *writer, struct error *error)
{
    writer->is_shared = true;
    if (thread_start(&writer->thread, run_writer, writer, error))
        return true;
    writer->is_shared = false;
    return false;
}

bool disk_writer_join(struct disk_writer *writer, double deadline_s)
{
    if (thread_join_within(writer->thread, deadline_s - clock_now_s()))
        return true;
    pthread_detach(writer->thread);
    return false;
}

void disk_writer_release(struct disk_writer *writer)
{
    if (!atomic_exchange(&writer->is_shared, false))
        writer->ops->destroy(writer->recorder);
}

bool disk_writer_may_open(const struct disk_writer *writer)
{
    return clock_now_s() >= writer->retry_at_s;
}

void disk_writer_check(struct disk_writer *writer, int failure)
{
    if (!failure)
        return;
    writer->ops->close_file(writer->recorder);
    writer->failure = failure;
    writer->retry_at_s = clock_now_s() + RETRY_PERIOD_S;
}

void disk_writer_end_file(struct disk_writer *writer)
{
    // A network's file system may report a full disk only on closing.
    delivery_count_fault(writer->delivery, writer->ops->close_file(writer->recorder));
}

void disk_writer_end_if_deleted(struct disk_writer *writer)
{
    if (!writer->recording->is_open || !recording_was_deleted(writer->recording))
        return;
    delivery_count_fault(writer->delivery, ENOENT);
    disk_writer_end_file(writer);
}

bool disk_writer_write(struct disk_writer *writer, const void *bytes, size_t count)
{
    struct recording *recording = writer->recording;
    writer->has_had_data = true;
    if (recording->is_open)
        disk_writer_check(writer, recording_write(recording, bytes, count));
    if (recording->is_open)
        delivery_count(writer->delivery, count);
    else
        delivery_count_lost(writer->delivery, count, writer->failure);
    return recording->is_open;
}
