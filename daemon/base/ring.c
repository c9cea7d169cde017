#include "daemon/base/ring.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/base/clock.h"
#include "dsp/base/numbers.h"

// A place in the stream where samples are missing, or the radio was retuned, or both.
struct gap {
    uint64_t position; // of the sample that follows it
    uint64_t lost_samples;
    bool breaks_stream; // false for a mere retuning
    struct optional_number center_frequency_hz;
};

struct reader {
    uint64_t released;
    uint64_t gaps_seen, lost_samples; // in those
    struct optional_number center_frequency_hz;
};

struct ring {
    uint8_t *memory;
    size_t capacity;
    size_t sample_bytes;

    pthread_mutex_t lock;
    pthread_cond_t has_samples, has_room;
    // Positions in the stream of the samples that were kept.
    uint64_t written;
    uint64_t withheld; // the first that readers may not see, or UINT64_MAX
    uint64_t released; // by every reader
    uint64_t wake_at;  // the earliest that a reader waits for
    uint64_t dropped, lost;
    struct ring_counts before; // of the ring that this one succeeds
    double last_arrival_s;
    struct optional_number center_frequency_hz;
    bool is_dropping;
    bool has_open_gap; // the newest may still grow
    bool is_closed;
    uint64_t gap_count, gaps_released;
    struct gap gaps[RING_MAX_GAPS]; // the newest, each at its number modulo RING_MAX_GAPS
    size_t reader_count;
    struct reader readers[RING_MAX_READERS];
};

struct ring *ring_create(size_t capacity_samples, size_t sample_bytes, size_t reader_count,
                         struct error *error)
{
    // The pages are faulted in now, so that the first lap is as fast as any other.
    const size_t bytes = capacity_samples * sample_bytes;
    struct ring *ring = malloc(sizeof *ring);
    void *memory = ring ? mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
                        : MAP_FAILED;
    if (memory == MAP_FAILED) {
        error_set(error, "cannot have a buffer of %.1f MB for samples: %s; lower input.buffer_ms",
                  (double)bytes / 1e6, strerror(errno));
        free(ring);
        return NULL;
    }
    *ring = (struct ring){
        .memory = memory,
        .capacity = capacity_samples,
        .sample_bytes = sample_bytes,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_samples = PTHREAD_COND_INITIALIZER,
        .has_room = PTHREAD_COND_INITIALIZER,
        .withheld = UINT64_MAX,
        .wake_at = UINT64_MAX,
        .reader_count = reader_count,
    };
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (!ring)
        return;
    munmap(ring->memory, ring->capacity * ring->sample_bytes);
    free(ring);
}

void *ring_memory(const struct ring *ring)
{
    return ring->memory;
}

size_t ring_capacity(const struct ring *ring)
{
    return ring->capacity;
}

static uint8_t *address_of(const struct ring *ring, uint64_t position)
{
    return ring->memory + position % ring->capacity * ring->sample_bytes;
}

static size_t samples_until_wrap(const struct ring *ring, uint64_t position)
{
    return ring->capacity - position % ring->capacity;
}

// These need the lock.

static size_t waiting(const struct ring *ring)
{
    return (size_t)(ring->written - ring->released);
}

static uint64_t readable_end(const struct ring *ring)
{
    return fewer(ring->written, ring->withheld);
}

static size_t waiting_gaps(const struct ring *ring)
{
    return (size_t)(ring->gap_count - ring->gaps_released);
}

// The ring is full when its list of gaps is. The newest gap then stays open, so a further loss can
// always be added to it.
static size_t room(const struct ring *ring)
{
    return waiting_gaps(ring) < RING_MAX_GAPS ? ring->capacity - waiting(ring) : 0;
}

static struct ring_counts counts(const struct ring *ring)
{
    return (struct ring_counts){
        .arrived_samples = ring->before.arrived_samples + ring->written + ring->dropped,
        .dropped_samples = ring->before.dropped_samples + ring->dropped,
        .next_sample = ring->before.next_sample + ring->written + ring->dropped + ring->lost,
        .waiting_samples = waiting(ring),
        .is_half_full = waiting(ring) > ring->capacity / 2,
        .is_full = room(ring) == 0,
        .last_arrival_s = ring->last_arrival_s,
    };
}

static struct gap *open_gap(struct ring *ring)
{
    if (!ring->has_open_gap)
        ring->gaps[ring->gap_count++ % RING_MAX_GAPS] = (struct gap){
            .position = ring->written, .center_frequency_hz = ring->center_frequency_hz};
    ring->has_open_gap = true;
    return &ring->gaps[(ring->gap_count - 1) % RING_MAX_GAPS];
}

static void widen_gap(struct ring *ring, uint64_t samples)
{
    struct gap *gap = open_gap(ring);
    gap->lost_samples += samples;
    gap->breaks_stream = true;
}

static void drop(struct ring *ring, size_t count)
{
    widen_gap(ring, count);
    ring->dropped += count;
    ring->is_dropping = true;
    ring->last_arrival_s = clock_now_s();
}

struct ring_counts ring_read_counts(struct ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    const struct ring_counts now = counts(ring);
    pthread_mutex_unlock(&ring->lock);
    return now;
}

// Copies in as much of the run as there is room for in one piece, and returns the rest.
static struct sample_run append(struct ring *ring, struct sample_run run, size_t most)
{
    const size_t count = fewer(fewer(run.count, most), samples_until_wrap(ring, ring->written));
    const size_t bytes = count * ring->sample_bytes;
    memcpy(address_of(ring, ring->written), run.samples, bytes);

    pthread_mutex_lock(&ring->lock);
    ring->written += count;
    ring->has_open_gap = false;
    ring->last_arrival_s = clock_now_s();
    const bool is_enough = readable_end(ring) >= ring->wake_at;
    if (is_enough)
        ring->wake_at = UINT64_MAX; // a reader that wants more says so again
    pthread_mutex_unlock(&ring->lock);
    if (is_enough)
        pthread_cond_broadcast(&ring->has_samples);
    return (struct sample_run){(const uint8_t *)run.samples + bytes, run.count - count};
}

size_t ring_put_or_drop(struct ring *ring, struct sample_run run)
{
    while (run.count > 0) {
        pthread_mutex_lock(&ring->lock);
        const size_t most = ring->is_dropping ? 0 : room(ring);
        if (most == 0)
            drop(ring, run.count);
        pthread_mutex_unlock(&ring->lock);
        if (most == 0)
            break;
        run = append(ring, run, most);
    }
    return run.count;
}

struct sample_run ring_put_or_wait(struct ring *ring, struct sample_run run, double timeout_s)
{
    const struct timespec deadline = clock_timespec(clock_now_s() + timeout_s);
    pthread_mutex_lock(&ring->lock);
    while (room(ring) == 0 &&
           pthread_cond_clockwait(&ring->has_room, &ring->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const size_t most = room(ring);
    pthread_mutex_unlock(&ring->lock);
    return most > 0 ? append(ring, run, most) : run;
}

void ring_lose(struct ring *ring, uint64_t samples)
{
    if (samples == 0)
        return;
    pthread_mutex_lock(&ring->lock);
    widen_gap(ring, samples);
    ring->lost += samples;
    pthread_mutex_unlock(&ring->lock);
}

void ring_break(struct ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    widen_gap(ring, 0);
    pthread_mutex_unlock(&ring->lock);
}

// Only the producer writes the fields that these two test first, so that test needs no lock.

void ring_tune(struct ring *ring, struct optional_number center_frequency_hz)
{
    if (optional_numbers_match(center_frequency_hz, ring->center_frequency_hz))
        return;
    pthread_mutex_lock(&ring->lock);
    open_gap(ring)->center_frequency_hz = ring->center_frequency_hz = center_frequency_hz;
    pthread_mutex_unlock(&ring->lock);
}

void ring_withhold(struct ring *ring, bool withholds)
{
    if (withholds == (ring->withheld != UINT64_MAX))
        return;
    pthread_mutex_lock(&ring->lock);
    ring->withheld = withholds ? ring->written : UINT64_MAX;
    pthread_mutex_unlock(&ring->lock);
    pthread_cond_broadcast(&ring->has_samples);
}

void ring_close(struct ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    ring->withheld = UINT64_MAX;
    ring->is_closed = true;
    ring->is_dropping = ring->has_open_gap = false;
    pthread_mutex_unlock(&ring->lock);
    pthread_cond_broadcast(&ring->has_samples);
}

void ring_succeed(struct ring *ring, struct ring *earlier)
{
    ring_close(earlier);
    ring->before = ring_read_counts(earlier);
    ring->last_arrival_s = ring->before.last_arrival_s;
}

// The next gap that the reader has yet to see, or NULL. It needs the lock.
static const struct gap *next_gap(const struct ring *ring, const struct reader *reader)
{
    const uint64_t whole_gaps = ring->gap_count - ring->has_open_gap;
    const struct gap *gap = &ring->gaps[reader->gaps_seen % RING_MAX_GAPS];
    return reader->gaps_seen < whole_gaps && gap->position < ring->withheld ? gap : NULL;
}

size_t ring_fork_reader(struct ring *ring, size_t reader)
{
    pthread_mutex_lock(&ring->lock);
    const size_t number = ring->reader_count++;
    ring->readers[number] = ring->readers[reader];
    pthread_mutex_unlock(&ring->lock);
    return number;
}

// It needs the lock.
static void wait_for_samples(struct ring *ring, const struct reader *own, size_t wanted_samples,
                             double deadline_s)
{
    const struct timespec deadline = clock_timespec(deadline_s);
    const uint64_t wanted_end = own->released + wanted_samples;
    while (readable_end(ring) < wanted_end && !ring->is_closed && !next_gap(ring, own) &&
           clock_now_s() < deadline_s) {
        ring->wake_at = fewer(wanted_end, ring->wake_at);
        pthread_cond_clockwait(&ring->has_samples, &ring->lock, CLOCK_MONOTONIC, &deadline);
    }
}

bool ring_wait(struct ring *ring, size_t reader, size_t wanted_samples, double deadline_s)
{
    pthread_mutex_lock(&ring->lock);
    wait_for_samples(ring, &ring->readers[reader], wanted_samples, deadline_s);
    const bool has_samples = readable_end(ring) > ring->readers[reader].released;
    pthread_mutex_unlock(&ring->lock);
    return has_samples;
}

struct sample_block ring_peek(struct ring *ring, size_t reader, size_t wanted_samples,
                              double deadline_s)
{
    struct reader *own = &ring->readers[reader];
    pthread_mutex_lock(&ring->lock);
    wait_for_samples(ring, own, wanted_samples, deadline_s);

    struct sample_block view = {.is_closed = ring->is_closed};
    const struct gap *gap = next_gap(ring, own);
    while (!view.has_gap && gap && gap->position == own->released) {
        view.has_gap = gap->breaks_stream;
        view.lost_samples = gap->lost_samples;
        own->center_frequency_hz = gap->center_frequency_hz;
        own->lost_samples += gap->lost_samples;
        own->gaps_seen++;
        gap = next_gap(ring, own);
    }
    const uint64_t end = gap ? gap->position : readable_end(ring);
    view.center_frequency_hz = own->center_frequency_hz;
    view.first_sample = ring->before.next_sample + own->released + own->lost_samples;
    view.run.samples = address_of(ring, own->released);
    view.run.count = fewer((size_t)(end - own->released), samples_until_wrap(ring, own->released));
    pthread_mutex_unlock(&ring->lock);
    return view;
}

struct ring_counts ring_release(struct ring *ring, size_t reader, size_t count)
{
    struct reader *own = &ring->readers[reader];
    pthread_mutex_lock(&ring->lock);
    ring->released = own->released += count;
    ring->gaps_released = own->gaps_seen;
    for (const struct reader *other = ring->readers; other < ring->readers + ring->reader_count;
         other++) {
        ring->released = fewer(ring->released, other->released);
        ring->gaps_released = fewer(ring->gaps_released, other->gaps_seen);
    }
    if (ring->is_dropping && waiting(ring) <= ring->capacity / 2 &&
        waiting_gaps(ring) <= RING_MAX_GAPS / 2)
        ring->is_dropping = ring->has_open_gap = false;
    struct ring_counts now = counts(ring);
    now.waiting_samples = (size_t)(ring->written - own->released);
    pthread_mutex_unlock(&ring->lock);
    pthread_cond_signal(&ring->has_room);
    return now;
}
