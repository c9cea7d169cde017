// The thread behind a recording, of bits or of samples, and what it does when the disk fails: it
// closes the file, counts all data as dropped, and tries a new file every second. Until the first
// data comes it checks the path, so that a wrong one shows before the flight.
//
// A write to a slow disk cannot be interrupted, so the thread may outlive its recorder's end.
// Whichever of the two ends last frees the recorder.
#pragma once

#include <stdatomic.h>

#include "daemon/sink/delivery.h"
#include "daemon/sink/recording.h"

// The longest that data waits for the thread, and so the most that a kill can cost. Chosen by
// judgement: a shorter time would mean more and smaller writes.
#define WRITE_PERIOD_S 0.05

// What differs between recorders. Each function is given the recorder.
struct disk_writer_ops {
    const char *thread_name;
    // Waits up to WRITE_PERIOD_S for data, and writes it. False once no more can come.
    bool (*write_queued)(void *recorder);
    int (*close_file)(void *recorder); // returns 0, or an errno
    void (*destroy)(void *recorder);
};

// Starts zeroed but for its first four members.
struct disk_writer {
    const struct disk_writer_ops *ops;
    void *recorder;
    struct recording *recording;
    struct delivery *delivery;

    pthread_t thread;
    atomic_bool is_shared; // both the thread and the owner still use the recorder

    // These belong to the thread.
    bool has_had_data;
    int failure; // why there is no file
    double retry_at_s;
};

bool disk_writer_start(struct disk_writer *writer, struct error *error);

// Waits for the thread to end. If it has not by the deadline, leaves it to run and returns false.
bool disk_writer_join(struct disk_writer *writer, double deadline_s);

// Ends the owner's use of the recorder, once it has joined the thread or failed to start it.
void disk_writer_release(struct disk_writer *writer);

// The rest are for the thread.

// False for a while after a failure.
bool disk_writer_may_open(const struct disk_writer *writer);

// If `failure` is not 0, closes the file and waits before the next.
void disk_writer_check(struct disk_writer *writer, int failure);

// Closes the file, so that the next data begins a new one.
void disk_writer_end_file(struct disk_writer *writer);

// If the open file has been deleted, counts a fault and closes it.
void disk_writer_end_if_deleted(struct disk_writer *writer);

// Writes the bytes whole, or counts them as dropped and returns false.
bool disk_writer_write(struct disk_writer *writer, const void *bytes, size_t count);
