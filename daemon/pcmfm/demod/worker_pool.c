// Starts the workers, shows their progress, and gathers their counts.
//
// The workers read a file themselves, each at its own pace. A stream can be read only once, so the
// calling thread puts it into a ring, through the same input as the daemon's.
#include "daemon/base/thread.h"
#include "daemon/pcmfm/demod/chunks.h"
#include "dsp/base/numbers.h"

enum {
    STREAM_RING_SAMPLES = 1 << 20, // some milliseconds of work, all of it done after a signal
    // Pipelines differ in cost, so each may use this many times its even share of the threads.
    SHARES_PER_WORKER = 2,
};
static const double PROGRESS_PERIOD_S = 0.2;
static const char ERASE_TO_LINE_END[] = "\033[K";

static bool has_one_capture(const struct worker_pool *pool)
{
    return pool->pipelines->settings->input_count == 1 &&
           !format_is_of_bits(pool->settings->format);
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "receiver");
    if (!has_one_capture(worker->pool))
        worker->has_failed = !worker_run_several(worker, &worker->error);
    else if (worker->pool->ring)
        worker->has_failed = !worker_run_stream(worker, &worker->error);
    else if (chunks_can_be_used(worker))
        worker->has_failed = !chunks_run(worker, &worker->error);
    else
        worker->has_failed = !worker_run_file(worker, &worker->error);
    worker->has_ended = true;
    if (worker->has_failed) {
        worker->pool->has_failed = true;
        stop_signal_raise();
    }
    return NULL;
}

// Its count of samples is that of the slowest worker.
static struct status read_status(struct worker_pool *pool)
{
    struct status status = shared_status_read(&pool->shared_status);
    status.input.samples = UINT64_MAX;
    for (size_t index = 0; index < pool->worker_count; index++)
        status.input.samples = fewer(status.input.samples, pool->workers[index].samples);
    return status;
}

static void show_progress_if_due(struct worker_pool *pool)
{
    if (!pool->shows_progress || clock_now_s() - pool->shown_s < PROGRESS_PERIOD_S)
        return;
    const struct status status = read_status(pool);
    const double samples = (double)status.input.samples;
    const uint64_t length_samples = pool->source->length_samples;
    size_t locked = 0;
    for (size_t index = 0; index < status.channel_count; index++)
        locked += status.channels[index].locked;

    struct phrase line = {""};
    if (length_samples > 0)
        phrase_append(&line, "%3.0f %%, ", 100 * samples / (double)length_samples);
    phrase_append(&line, "%.1f s, ", samples / pool->settings->sample_rate_hz);
    if (status.channel_count > 1)
        phrase_append(&line, "%zu of %zu channels locked", locked, status.channel_count);
    else
        phrase_append(&line, "%s", locked ? status_describe_link(status.channels).text : "no lock");
    fprintf(stderr, "%s%s\r", line.text, ERASE_TO_LINE_END); // the next line overwrites it
    pool->shown_s = clock_now_s();
}

static bool read_stream(struct worker_pool *pool, struct error *error)
{
    struct input input = {0};
    input_connect(&input, (struct input_connections){pool->settings, pool->source, pool->ring,
                                                     pool->observers[0]});
    enum source_result result = SOURCE_BLOCK;
    while (result == SOURCE_BLOCK && !pool->has_failed) { // a failed worker makes no more room
        result = input_step(&input, error);
        show_progress_if_due(pool);
    }
    return result != SOURCE_FAILED;
}

static bool run_workers(struct worker_pool *pool, struct error *error)
{
    struct worker *end = pool->workers; // of those that have been started
    while (end < pool->workers + pool->worker_count &&
           thread_start(&end->thread, run_worker, end, error))
        end++;
    bool worked =
        end == pool->workers + pool->worker_count && (!pool->ring || read_stream(pool, error));
    if (!worked)
        stop_signal_raise();
    if (pool->ring)
        ring_close(pool->ring);

    for (const struct worker *worker = pool->workers; worker < end; worker++) {
        while (!thread_join_within(worker->thread, PROGRESS_PERIOD_S))
            show_progress_if_due(pool);
        if (worked && worker->has_failed)
            worked = error_set(error, "%s", worker->error.text);
    }
    return worked;
}

bool worker_pool_run(struct worker_pool *pool, struct status *status, struct error *error)
{
    const struct pipeline_set *set = pool->pipelines;
    const struct source *source = pool->source = pool->sources[0];
    const size_t threads = pool->threads;
    pool->settings = &set->settings->input;
    pool->shown_s = clock_now_s();
    pool->helpers_per_worker = fewer(threads, 1 + (SHARES_PER_WORKER * threads - 1) / set->count);
    pool->worker_count = set->count;
    for (size_t index = 0; index < set->count; index++)
        pool->workers[index] = (struct worker){.pool = pool, .pipeline = set->pipelines[index]};
    shared_status_init(&pool->shared_status, set);
    if (source->length_samples == 0 && has_one_capture(pool)) {
        pool->ring = ring_create(STREAM_RING_SAMPLES, iq_sample_bytes(pool->settings->format),
                                 set->count, error);
        if (!pool->ring)
            return false;
    }
    // A worker keeps its core while a reader holds up its output, and must not starve the others.
    sem_init(&pool->idle_cores, false, (unsigned)(threads > set->count ? threads : set->count));
    const bool worked = run_workers(pool, error);
    sem_destroy(&pool->idle_cores);
    ring_destroy(pool->ring);
    if (pool->shows_progress)
        fputs(ERASE_TO_LINE_END, stderr);

    *status = read_status(pool);
    if (has_one_capture(pool))
        pool->counts[0] = (struct input_counts){
            status->input.samples,
            source->kind->span_at(source, status->input.samples).lost_samples,
            source->report.counts.non_finite_samples + pool->workers->non_finite_samples};
    for (size_t position = 0; position < status->input_count; position++) {
        struct input_status *input = &status->inputs[position];
        input->state = INPUT_STREAMING;
        input->samples = pool->counts[position].samples;
        input->stream.counts = (struct stream_counts){
            .lost_in_transit_samples = pool->counts[position].lost_samples,
            .non_finite_samples = pool->counts[position].non_finite_samples,
            .rejected_messages = pool->sources[position]->report.counts.rejected_messages};
    }
    for (size_t index = 0; index < set->count; index++)
        pipeline_read_status(set->pipelines[index], METER_WHOLE_RUN, status);
    return worked;
}
