#include "daemon/pcmfm/demod/worker_pool.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/thread.h"
#include "daemon/pcmfm/demod/chunks.h"
#include "daemon/pcmfm/demod/serial.h"
#include "dsp/base/numbers.h"

enum {
    STREAM_BLOCK_SAMPLES = 1 << 15, // as much as a pipe holds
    STREAM_RING_SAMPLES = 1 << 20,  // some milliseconds of work, all of it done after a signal
    // Lanes differ in cost, so each may use this many times its even share of the threads.
    SHARES_PER_LANE = 2,
};
static const double PROGRESS_PERIOD_S = 0.2;

struct foreman {
    struct crew crew;
    struct diagnosis *diagnosis;
    struct progress_sink progress;
    double shown_s;
};

size_t crew_count_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) // there are more than a set can hold
        return CPU_SETSIZE;
    return (size_t)CPU_COUNT(&allowed);
}

static void *run_lane(void *context)
{
    struct lane *lane = context;
    pthread_setname_np(pthread_self(), "receiver");
    if (lane->crew->ring)
        lane->has_failed = !serial_run_stream(lane, &lane->error);
    else
        lane->has_failed = !(relay_suits(lane) ? relay_run : serial_run_file)(lane, &lane->error);
    lane->has_ended = true;
    if (lane->has_failed)
        stop_signal_raise();
    return NULL;
}

static void show_progress_if_due(struct foreman *foreman)
{
    if (clock_now_s() - foreman->shown_s < PROGRESS_PERIOD_S)
        return;
    struct status status = status_board_read(&foreman->crew.board);
    status.input.samples = crew_samples_done(&foreman->crew);
    foreman->progress.show(foreman->progress.context, &status);
    foreman->shown_s = clock_now_s();
}

static bool has_failed(const struct crew *crew)
{
    bool failed = false;
    for (size_t index = 0; index < crew->lane_count; index++)
        failed |= crew->lanes[index].has_failed;
    return failed;
}

static bool read_stream(struct foreman *foreman, struct error *error)
{
    struct crew *crew = &foreman->crew;
    for (struct sample_run run; capture_read(crew->capture, &run, error);) {
        if (run.count == 0)
            return true;
        diagnosis_offer(foreman->diagnosis, run);
        crew->lanes->non_finite_samples += lane_count_non_finite(crew->lanes, run);
        while (run.count > 0 && !has_failed(crew)) { // a lane that has failed makes no more room
            run = ring_put_or_wait(crew->ring, run, PROGRESS_PERIOD_S);
            show_progress_if_due(foreman);
        }
    }
    return false;
}

static void wait_for_lane(struct foreman *foreman, const struct lane *lane)
{
    while (!thread_join_within(lane->thread, PROGRESS_PERIOD_S))
        show_progress_if_due(foreman);
}

static bool run_lanes(struct foreman *foreman, struct error *error)
{
    struct crew *crew = &foreman->crew;
    size_t started = 0;
    int failure = 0;
    while (started < crew->lane_count && !failure) {
        struct lane *lane = &crew->lanes[started];
        failure = pthread_create(&lane->thread, NULL, run_lane, lane);
        started += !failure;
    }
    bool worked = !failure || error_set(error, "cannot start a thread: %s", strerror(failure));
    worked = worked && (!crew->ring || read_stream(foreman, error));
    if (!worked)
        stop_signal_raise();
    if (crew->ring)
        ring_close(crew->ring);

    for (const struct lane *lane = crew->lanes; lane < crew->lanes + started; lane++) {
        wait_for_lane(foreman, lane);
        if (worked && lane->has_failed)
            worked = error_set(error, "%s", lane->error.text);
    }
    return worked;
}

bool crew_run(const struct pipeline_set *set, struct capture *capture, struct diagnosis *diagnosis,
              size_t threads, struct progress_sink progress, struct status *status,
              struct error *error)
{
    const struct input_config *input = &set->settings->input;
    struct foreman foreman = {
        .diagnosis = diagnosis, .progress = progress, .shown_s = clock_now_s()};
    struct crew *crew = &foreman.crew;
    crew->input = input;
    crew->capture = capture;
    crew->helpers_per_lane = fewer(threads, 1 + (SHARES_PER_LANE * threads - 1) / set->count);
    crew->lane_count = set->count;
    for (size_t index = 0; index < set->count; index++)
        crew->lanes[index] = (struct lane){.crew = crew, .pipeline = set->pipelines[index]};
    status_board_init(&crew->board, set);
    if (!capture_start(capture, input->format, STREAM_BLOCK_SAMPLES, error))
        return false;
    if (capture->file_bytes == 0) {
        crew->ring =
            ring_create(STREAM_RING_SAMPLES, iq_sample_bytes(input->format), set->count, error);
        if (!crew->ring)
            return false;
    }
    // A lane keeps its core while a reader holds up its output, and must not starve the others.
    sem_init(&crew->idle_cores, false, (unsigned)(threads > set->count ? threads : set->count));
    const bool worked = run_lanes(&foreman, error);
    sem_destroy(&crew->idle_cores);
    ring_destroy(crew->ring);

    *status = status_board_read(&crew->board);
    status->input.state = INPUT_STREAMING;
    status->input.samples = crew_samples_done(crew);
    status->input.stream.counts.lost_in_transit_samples =
        capture_lost_before(capture, status->input.samples);
    status->input.stream.counts.non_finite_samples = crew->lanes->non_finite_samples;
    for (size_t index = 0; index < set->count; index++)
        pipeline_read_status(set->pipelines[index], METER_WHOLE_RUN, status);
    return worked;
}
