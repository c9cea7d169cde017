#include "daemon/service/ingest.h"

#include "daemon/common/thread.h"
#include "dsp/scan/sample_check.h"

static const double ROOM_WAIT_S = 0.05; // between looks at whether to stop
// Their shares of the two seconds that stopping may take.
static const double LAST_MESSAGES_S = 0.1, LAST_ROOM_S = 0.3;
// A smaller lead of the host's clock may be no more than a message's delay.
static const int64_t HOST_LEAD_NS = NS_PER_S / 20;

void ingest_init(struct ingest *ingest, struct timeline *timeline)
{
    *ingest = (struct ingest){timeline, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static void post_report(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    ingest->shown = ingest->report;
    pthread_mutex_unlock(&ingest->lock);
}

struct stream_report ingest_read_report(struct ingest *ingest)
{
    pthread_mutex_lock(&ingest->lock);
    const struct stream_report report = ingest->shown;
    pthread_mutex_unlock(&ingest->lock);
    return report;
}

static void post_time(struct ingest *ingest)
{
    const struct anchor anchor = ingest->start_time.is_set ? ingest->configured : ingest->dating;
    if (anchor.source != TIME_NONE)
        timeline_add(ingest->timeline, anchor_moved(anchor, ingest->next_sample));
}

// After a restart, the host's clock makes up for the time that the sender was away. It never sets
// its own time back, which a sender that is faster than real time would ask for.
static void date(struct ingest *ingest, const struct stream_piece *piece)
{
    const struct anchor offered = {ingest->next_sample, piece->utc_ns,
                                   ingest->plan.input->sample_rate_hz, piece->time_source};
    const struct anchor *dating = &ingest->dating;
    if (offered.source == TIME_HOST && dating->source == TIME_HOST &&
        offered.sample_rate_hz == dating->sample_rate_hz &&
        offered.utc_ns < anchor_moved(*dating, offered.sample).utc_ns + HOST_LEAD_NS)
        return;
    ingest->dating = offered;
    post_time(ingest);
}

static void take_piece(struct ingest *ingest, const struct stream_piece *piece)
{
    const struct excerpt samples = {piece->run.samples, piece->run.count,
                                    .format = ingest->plan.input->format};
    ingest->report.counts.non_finite_samples += count_non_finite(samples);
    ring_lose(ingest->plan.ring, piece->lost_samples);
    ingest->next_sample += piece->lost_samples;
    if (piece->time_source != TIME_NONE)
        date(ingest, piece);
    advisor_offer(ingest->plan.advisor, piece->run);
    ingest->unstored = piece->run;
}

// Stores all that is in hand; or, if it may wait, as much as there is room for soon.
static void store(struct ingest *ingest, bool may_wait)
{
    const struct ingest_plan *plan = &ingest->plan;
    struct sample_run stored = ingest->unstored, rest = {0};
    if (may_wait && plan->input->socket == INPUT_PULL)
        rest = ring_put_or_wait(plan->ring, stored, ROOM_WAIT_S);
    else
        ring_put_or_drop(plan->ring, stored);
    stored.count -= rest.count;
    if (plan->recorder)
        sample_recorder_put(plan->recorder, ingest->next_sample, stored);
    ingest->next_sample += stored.count;
    ingest->unstored = rest;
}

static enum inlet_result fetch(struct ingest *ingest, bool may_wait)
{
    struct stream_piece piece;
    const enum inlet_result result =
        inlet_next(ingest->plan.inlet, may_wait, &piece, &ingest->error);
    if (result == INLET_PIECE)
        take_piece(ingest, &piece);
    post_report(ingest);
    return result;
}

static void *run_ingest(void *context)
{
    struct ingest *ingest = context;
    pthread_setname_np(pthread_self(), "ingest");
    while (!ingest->must_stop && !ingest->has_failed) {
        ingest->last_turn_s = clock_now_s();
        if (ingest->unstored.count > 0)
            store(ingest, true);
        else
            ingest->has_failed = fetch(ingest, true) == INLET_FAILED;
    }
    ingest->last_turn_s = HUGE_VAL;
    return NULL;
}

// A new rate counts from here on, but a new start time from the first sample of all.
static void follow_start_time(struct ingest *ingest, const struct input_config *input)
{
    if (!ingest->start_time.is_set || ingest->start_time.utc_ns != input->start_time.utc_ns)
        ingest->configured =
            (struct anchor){0, input->start_time.utc_ns, input->sample_rate_hz, TIME_CONFIGURED};
    if (ingest->configured.sample_rate_hz != input->sample_rate_hz)
        ingest->configured = anchor_moved(ingest->configured, ingest->next_sample);
    ingest->configured.sample_rate_hz = input->sample_rate_hz;
    ingest->start_time = input->start_time;
    post_time(ingest);
}

bool ingest_start(struct ingest *ingest, struct ingest_plan plan, struct error *error)
{
    ingest->plan = plan;
    ingest->must_stop = false;
    follow_start_time(ingest, plan.input);
    return ingest->is_running = thread_start(&ingest->thread, run_ingest, ingest, error);
}

static void take_last_messages(struct ingest *ingest)
{
    const double began_s = clock_now_s();
    for (bool has_more = true; has_more;) {
        const double spent_s = clock_now_s() - began_s;
        if (ingest->unstored.count > 0)
            store(ingest, spent_s < LAST_ROOM_S);
        else
            has_more =
                spent_s < LAST_ROOM_S + LAST_MESSAGES_S && fetch(ingest, false) == INLET_PIECE;
    }
    ingest->report.clues = (struct stream_clues){0};
}

bool ingest_stop(struct ingest *ingest, bool keeps_inlet, struct error *error)
{
    if (!ingest->is_running)
        return true;
    ingest->must_stop = true;
    pthread_join(ingest->thread, NULL);
    ingest->is_running = false;
    if (!keeps_inlet)
        take_last_messages(ingest);
    return !ingest->has_failed || error_set(error, "%s", ingest->error.text);
}
