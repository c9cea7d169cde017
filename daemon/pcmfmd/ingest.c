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
    ingest->report = ingest->plan.source->report;
    pthread_mutex_unlock(&ingest->lock);
}

struct stream_report ingest_read_report(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    const struct stream_report report = ingest->report;
    pthread_mutex_unlock(&ingest->lock);
    return report;
}

static void take_samples(void *context, const struct ring_view *block)
{
    const struct ingest_plan *plan = context;
    advisor_offer(plan->advisor, block->run);
    if (plan->recorder)
        sample_recorder_put(plan->recorder, block->first_sample, block->run,
                            block->center_frequency_hz);
}

static void withhold_recording(void *context, bool withholds)
{
    const struct ingest_plan *plan = context;
    if (plan->recorder)
        sample_recorder_withhold(plan->recorder, withholds);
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

bool ingest_start(struct ingest *ingest, struct ingest_plan plan, struct error *error)
{
    ingest->plan = plan;
    ingest->must_stop = false;
    if (!plan.source->kind->start(plan.source, plan.settings, BLOCK_SAMPLES, error))
        return false;
    const struct input_observer observer = {take_samples, withhold_recording, &ingest->plan};
    input_connect(&ingest->input,
                  (struct input_connections){plan.settings, plan.source, plan.ring, observer});
    post_report(ingest);
    return ingest->is_running = thread_start(&ingest->thread, run_ingest, ingest, error);
}

bool ingest_stop(struct ingest *ingest, const struct ingest_plan *next, struct error *error)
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
