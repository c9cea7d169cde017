#include "daemon/pcmfmd/ingest.h"

#include "daemon/base/thread.h"

enum {
    // For a source with a buffer of its own: the longest message that `pcmfm replay` sends unasked.
    BLOCK_SAMPLES = 1 << 14
};

void ingest_init(struct ingest *ingest, struct timeline *timeline)
{
    *ingest = (struct ingest){.input.clock.timeline = timeline, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void post_report(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    ingest->report = ingest->connected.source->report;
    pthread_mutex_unlock(&ingest->lock);
}

struct stream_report ingest_read_report(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    const struct stream_report report = ingest->report;
    pthread_mutex_unlock(&ingest->lock);
    return report;
}

static void take_samples(void *context, const struct sample_block *block)
{
    const struct ingest_connections *connected = context;
    hint_tracker_offer(connected->hint_tracker, block->run);
    if (connected->recorder)
        sample_recorder_put(connected->recorder, block->first_sample, block->run,
                            block->center_frequency_hz);
}

static void withhold_recording(void *context, bool withholds)
{
    const struct ingest_connections *connected = context;
    if (connected->recorder)
        sample_recorder_withhold(connected->recorder, withholds);
}

static void *run_ingest(void *context)
{
    struct ingest *ingest = context;
    pthread_setname_np(pthread_self(), "ingest");
    while (!ingest->must_stop && !ingest->has_failed) {
        ingest->last_turn_s = clock_now_s();
        ingest->has_failed = input_step(&ingest->input, &ingest->error) == SOURCE_FAILED;
        post_report(ingest);
    }
    ingest->last_turn_s = HUGE_VAL;
    return NULL;
}

bool ingest_start(struct ingest *ingest, struct ingest_connections connected, struct error *error)
{
    ingest->connected = connected;
    ingest->must_stop = false;
    if (!connected.source->kind->start(connected.source, connected.settings, BLOCK_SAMPLES, error))
        return false;
    const struct input_observer observer = {take_samples, withhold_recording, &ingest->connected};
    input_connect(&ingest->input, (struct input_connections){connected.settings, connected.source,
                                                             connected.ring, observer});
    post_report(ingest);
    return ingest->is_running = thread_start(&ingest->thread, run_ingest, ingest, error);
}

bool ingest_stop(struct ingest *ingest, const struct ingest_connections *next, struct error *error)
{
    if (!ingest->is_running)
        return true;
    ingest->must_stop = true;
    pthread_join(ingest->thread, NULL);
    ingest->is_running = false;
    input_hand_over(&ingest->input, next ? next->source : NULL, next ? next->settings : NULL);
    post_report(ingest);
    return !ingest->has_failed || error_set(error, "%s", ingest->error.text);
}
