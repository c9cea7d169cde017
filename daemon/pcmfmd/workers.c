// The loop of a receiver thread, and starting, replacing and joining those threads.
#include "daemon/pcmfmd/workers.h"

#include "daemon/base/thread.h"

_Static_assert((int)MAX_CHANNELS <= (int)RING_MAX_READERS, "each channel may need a reader");

// These times are chosen by judgement, for the reasons given.

// Samples are taken as soon as they come, but turns begin at least this far apart unless this much
// input waits. More turns would spend more on switching threads than they gain in latency.
static const double BATCH_S = 0.2e-3;
// A turn on a GPU costs about this much for every eight channels, however few its samples. Turns
// that followed each other at once would therefore always fill the time. So while the thread is not
// behind, it rests after each for twice as long as that took beyond this.
static const double GPU_TURN_S = 0.3e-3, GPU_REST_PER_WORK = 2;
// The rest is at most this, and at most this share of any channel's bound on its look-ahead.
static const double LONGEST_GPU_REST_S = 20e-3, REST_SHARE_OF_LOOK_AHEAD = 0.05;
// A shorter rest is left out, since Linux's timer slack would add half as much again.
static const double SHORTEST_REST_S = 0.1e-3;
// A GPU's block holds what arrives in such a rest and the turn after it, and more if the rate is
// low.
static const double GPU_BLOCK_S = 40e-3, LEAST_GPU_BLOCK_SAMPLES = 1 << 20;
// Without input, the loop still turns this often, for the watchdog and to notice a pause.
static const double IDLE_WAIT_S = 0.05;
// After a pause this long, the bits that the receiver holds are flushed. It is longer than a
// sender's jitter, and short enough that a burst's last bits are not late. The manual states it.
static const double PAUSE_S = 0.25;
// A thread that has failed has only its status left to post, so this is ample.
static const double FAILED_JOIN_S = 1;

// A turn takes one slice of the waiting samples.
enum {
    MAX_SLICE_SAMPLES = 1 << 16, // some milliseconds of work at worst, between looks at the clock
    MIN_SLICES_IN_RING = 4,      // so that room comes free while a full ring is worked off
};

size_t workers_gpu_block_samples(double sample_rate_hz)
{
    return (size_t)fmax(GPU_BLOCK_S * sample_rate_hz, LEAST_GPU_BLOCK_SAMPLES);
}

static bool is_on_gpu(const struct pipeline *pipeline)
{
    return pipeline->backend.placement == PLACEMENT_WHOLE_GPU;
}

static struct sample_block wait_for_input(struct worker *worker)
{
    const struct fed_input *input = worker->feeder.inputs;
    const struct sample_block first =
        ring_peek(input->ring, input->reader, 1, clock_now_s() + IDLE_WAIT_S);
    if (first.has_gap || first.run.count == 0)
        return first;
    return ring_peek(input->ring, input->reader, worker->batch_samples, worker->next_turn_s);
}

static double time_of_next_turn(const struct worker *worker)
{
    const struct pipeline *pipeline = worker->pipeline;
    if (!is_on_gpu(pipeline))
        return worker->last_turn_s + BATCH_S;
    const double turn_s = worker->last_input_s - worker->last_turn_s;
    double rest_s = fmin(GPU_REST_PER_WORK * (turn_s - GPU_TURN_S), LONGEST_GPU_REST_S);
    for (size_t index = 0; index < pipeline->channel_count; index++) {
        const double bound_s = pipeline->channels[index]->config->signal.look_ahead_s;
        rest_s = bound_s > 0 ? fmin(rest_s, REST_SHARE_OF_LOOK_AHEAD * bound_s) : rest_s;
    }
    return worker->last_input_s + (rest_s < SHORTEST_REST_S ? 0 : rest_s);
}

static void end_turn(struct worker *worker)
{
    worker->last_input_s = clock_now_s();
    worker->holds_bits = true;
    worker->next_turn_s = time_of_next_turn(worker);
}

static bool take_input(struct worker *worker, struct sample_block view, struct error *error)
{
    struct pipeline *pipeline = worker->pipeline;
    if (view.run.count > worker->slice_samples)
        view.run.count = worker->slice_samples;
    if (!pipeline_take(pipeline, &view, error))
        return false;

    const struct ring_counts counts =
        ring_release(worker->feeder.inputs->ring, worker->feeder.inputs->reader, view.run.count);
    worker->next_sample += view.run.count;
    // With no more input to work on, results are fetched now instead of with the next block.
    if (counts.waiting_samples < worker->batch_samples && !pipeline_drain(pipeline, error))
        return false;
    for (size_t index = 0; index < pipeline->channel_count; index++)
        channel_measure_latency(pipeline->channels[index], counts.next_sample);
    end_turn(worker);
    return true;
}

static bool flush_if_paused(struct worker *worker, struct error *error)
{
    if (!worker->holds_bits || clock_now_s() - worker->last_input_s < PAUSE_S)
        return true;
    worker->holds_bits = false;
    worker->feeder.is_paused = true;
    return pipeline_flush(worker->pipeline, error);
}

static bool process(struct worker *worker, struct error *error)
{
    for (;;) {
        const struct sample_block view = wait_for_input(worker);
        worker->last_turn_s = clock_now_s();
        worker->next_sample = view.first_sample;
        const bool has_input = view.has_gap || view.run.count > 0;
        if (view.is_closed && (!has_input || clock_now_s() >= *worker->all->deadline_s))
            return pipeline_finish_ending(worker->pipeline, error);
        if (!(has_input ? take_input(worker, view, error) : flush_if_paused(worker, error)))
            return false;
        shared_status_update(&worker->all->shared_status, worker->pipeline);
    }
}

static bool process_several(struct worker *worker, struct error *error)
{
    struct feeder *feeder = &worker->feeder;
    for (enum feed_result result = FEED_MORE;;) {
        if (result != FEED_MORE)
            feeder_wait(feeder, worker->pipeline, worker->next_turn_s);
        worker->last_turn_s = clock_now_s();
        result = feeder_feed(feeder, worker->pipeline, error);
        if (result == FEED_FAILED || (result == FEED_IDLE && !flush_if_paused(worker, error)))
            return false;
        if (result == FEED_ENDED ||
            (feeder_is_closed(feeder) && clock_now_s() >= *worker->all->deadline_s))
            return pipeline_finish_ending(worker->pipeline, error);
        if (result != FEED_IDLE)
            end_turn(worker);
        shared_status_update(&worker->all->shared_status, worker->pipeline);
    }
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "receiver");
    shared_status_update(&worker->all->shared_status, worker->pipeline);
    const bool worked = (worker->pipeline->channels[0]->diversity ? process_several : process)(
        worker, &worker->error);
    shared_status_update(&worker->all->shared_status, worker->pipeline);
    worker->last_turn_s = HUGE_VAL;
    worker->has_failed = !worked;
    return NULL;
}

// The worker must have its readers.
static bool start_worker(struct workers *workers, size_t index, struct error *error)
{
    struct worker *worker = &workers->each[index];
    // The pipeline may hold bits from an earlier thread.
    *worker = (struct worker){workers,       workers->set->pipelines[index],
                              index,         worker->feeder,
                              clock_now_s(), .holds_bits = true};
    const double rate_hz = worker->feeder.inputs->config->sample_rate_hz;
    const double ring_slice_samples =
        ceil((double)ring_capacity(worker->feeder.inputs->ring) / MIN_SLICES_IN_RING);
    const double block_samples = (double)workers_gpu_block_samples(rate_hz);
    const bool takes_blocks = is_on_gpu(worker->pipeline);
    worker->batch_samples =
        (size_t)fmin(takes_blocks ? block_samples : ceil(BATCH_S * rate_hz), ring_slice_samples);
    worker->slice_samples =
        (size_t)fmin(takes_blocks ? block_samples : MAX_SLICE_SAMPLES, ring_slice_samples);
    return worker->is_running = thread_start(&worker->thread, run_worker, worker, error);
}

static bool join_worker(struct worker *worker, double timeout_s)
{
    worker->is_running = worker->is_running && !thread_join_within(worker->thread, timeout_s);
    return !worker->is_running;
}

// The first pipeline of an input takes its ring's first reader.
static void give_readers(struct workers *workers, size_t index, bool is_taken[MAX_INPUTS])
{
    const struct channel *channel = workers->set->pipelines[index]->channels[0];
    struct feeder *feeder = &workers->each[index].feeder;
    feeder->count = channel->config->input_count;
    for (size_t slot = 0; slot < feeder->count; slot++) {
        const size_t input = channel->config->inputs[slot];
        struct ring *ring = workers->rings[input];
        feeder->inputs[slot] =
            (struct fed_input){ring, is_taken[input] ? ring_fork_reader(ring, 0) : 0,
                               .config = channel_input(channel->settings, channel->config, slot)};
        is_taken[input] = true;
    }
}

bool workers_start(struct workers *workers, struct pipeline_set *set, struct ring *const *rings,
                   const _Atomic double *deadline_s, struct error *error)
{
    *workers = (struct workers){.set = set, .deadline_s = deadline_s};
    memcpy(workers->rings, rings, sizeof workers->rings);
    shared_status_init(&workers->shared_status, set);
    bool is_taken[MAX_INPUTS] = {0};
    for (size_t index = 0; index < set->count; index++)
        give_readers(workers, index, is_taken);
    while (workers->count < set->count)
        if (!start_worker(workers, workers->count++, error))
            return false;
    return true;
}

// Starts the pipeline at the index `stopped` again. Those that have been added in its place have
// one input, and start at the same sample.
static bool start_from(struct workers *workers, size_t stopped, struct error *error)
{
    while (workers->count < workers->set->count) {
        struct feeder *feeder = &workers->each[workers->count].feeder;
        *feeder = workers->each[stopped].feeder;
        feeder->inputs->reader = ring_fork_reader(feeder->inputs->ring, feeder->inputs->reader);
        if (!start_worker(workers, workers->count++, error))
            return false;
    }
    return start_worker(workers, stopped, error);
}

bool workers_fall_back(struct workers *workers, struct error *error)
{
    for (size_t index = 0; index < workers->count; index++) {
        struct worker *worker = &workers->each[index];
        if (!worker->has_failed || !join_worker(worker, FAILED_JOIN_S))
            continue;
        if (!pipeline_set_fall_back(workers->set, index, worker->next_sample, &worker->error,
                                    error) ||
            !start_from(workers, index, error))
            return false;
    }
    return true;
}

bool workers_have_failed(const struct workers *workers)
{
    for (size_t index = 0; index < workers->count; index++)
        if (workers->each[index].has_failed)
            return true;
    return false;
}

bool workers_join(struct workers *workers, double timeout_s)
{
    const double deadline_s = clock_now_s() + timeout_s;
    for (size_t index = 0; index < workers->count; index++)
        if (!join_worker(&workers->each[index], deadline_s - clock_now_s()))
            return false;
    return true;
}

double workers_last_turn_s(const struct workers *workers)
{
    double earliest_s = clock_now_s();
    for (size_t index = 0; index < workers->count; index++)
        earliest_s = fmin(earliest_s, workers->each[index].last_turn_s);
    return earliest_s;
}
