#include "daemon/pcmfmd/ingest.h"

#include "daemon/base/thread.h"
#include "dsp/scan/sample_check.h"

static const double ROOM_WAIT_S = 0.05; // between looks at whether to stop
// Their shares of the two seconds that stopping may take.
static const double LAST_MESSAGES_S = 0.1, LAST_ROOM_S = 0.3;
// Of samples whose time is in doubt. It leaves the recording of the input most of its buffer.
static const double LONGEST_HOLD_S = 0.25;

void ingest_init(struct ingest *ingest, struct timeline *timeline)
{
    *ingest = (struct ingest){.dating.timeline = timeline, .lock = PTHREAD_MUTEX_INITIALIZER};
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

static void take_piece(struct ingest *ingest, const struct stream_piece *piece)
{
    const struct excerpt samples = {piece->run.samples, piece->run.count,
                                    .format = ingest->plan.input->format};
    ingest->report.counts.non_finite_samples += count_non_finite(samples);
    if (piece->begins_anew && ingest->next_sample > 0)
        ring_break(ingest->plan.ring);
    ring_lose(ingest->plan.ring, piece->lost_samples);
    ingest->next_sample += piece->lost_samples;
    dating_take_piece(&ingest->dating, piece, ingest->next_sample);
    advisor_offer(ingest->plan.advisor, piece->run);
    ingest->unstored = piece->run;
}

static void withhold_undated(struct ingest *ingest)
{
    const bool withholds = ingest->dating.pause.holds_samples;
    ring_withhold(ingest->plan.ring, withholds);
    if (ingest->plan.recorder)
        sample_recorder_withhold(ingest->plan.recorder, withholds);
}

// Stores all that is in hand; or, if it may wait, as much as there is room for soon.
static void store(struct ingest *ingest, bool may_wait)
{
    const struct ingest_plan *plan = &ingest->plan;
    struct sample_run stored = ingest->unstored, rest = {0};
    bool holds_back = false;
    withhold_undated(ingest);
    ring_tune(plan->ring, ingest->report.center_frequency_hz);
    if (may_wait && plan->input->socket == INPUT_PULL) {
        holds_back = ring_read_counts(plan->ring).is_full;
        rest = ring_put_or_wait(plan->ring, stored, ROOM_WAIT_S);
    } else {
        ring_put_or_drop(plan->ring, stored);
    }
    stored.count -= rest.count;
    if (plan->recorder)
        sample_recorder_put(plan->recorder, ingest->next_sample, stored,
                            ingest->report.center_frequency_hz);
    ingest->next_sample += stored.count;
    ingest->unstored = rest;
    if (holds_back)
        dating_note_held_back(&ingest->dating, clock_now_s(), ingest->next_sample);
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

// Whether the samples in hand are more than can be held with those before them.
static bool overfills_hold(const struct ingest *ingest)
{
    const struct suspected_pause *pause = &ingest->dating.pause;
    const double samples =
        (double)(ingest->next_sample + ingest->unstored.count - pause->first_sample);
    return pause->holds_samples &&
           samples > fmin(LONGEST_HOLD_S * ingest->plan.input->sample_rate_hz,
                          (double)ring_capacity(ingest->plan.ring) / 2);
}

// Samples that overfill the hold stay in hand, until another message shows them to be a backlog or
// the lack of one shows a pause.
static void weigh_pause(struct ingest *ingest)
{
    const bool is_overfull = overfills_hold(ingest);
    if (!inlet_has_message(ingest->plan.inlet, is_overfull))
        dating_note_idle(&ingest->dating, clock_now_s(), ingest->next_sample);
    else if (is_overfull)
        dating_release_samples(&ingest->dating);
}

static void *run_ingest(void *context)
{
    struct ingest *ingest = context;
    pthread_setname_np(pthread_self(), "ingest");
    while (!ingest->must_stop && !ingest->has_failed) {
        ingest->last_turn_s = clock_now_s();
        if (ingest->dating.pause.is_open)
            weigh_pause(ingest);
        withhold_undated(ingest);
        if (ingest->unstored.count == 0)
            ingest->has_failed = fetch(ingest, true) == INLET_FAILED;
        else if (!overfills_hold(ingest))
            store(ingest, true);
    }
    ingest->last_turn_s = HUGE_VAL;
    return NULL;
}

bool ingest_start(struct ingest *ingest, struct ingest_plan plan, struct error *error)
{
    ingest->plan = plan;
    ingest->must_stop = false;
    inlet_take_settings(plan.inlet, plan.input);
    post_report(ingest);
    dating_take_settings(&ingest->dating, plan.input, ingest->next_sample);
    return ingest->is_running = thread_start(&ingest->thread, run_ingest, ingest, error);
}

static void store_rest(struct ingest *ingest, bool takes_messages)
{
    const double began_s = clock_now_s();
    struct stream_piece piece;
    for (bool has_more = true; has_more;) {
        const double spent_s = clock_now_s() - began_s;
        if (ingest->unstored.count > 0)
            store(ingest, spent_s < LAST_ROOM_S);
        else if (inlet_next_of_frame(ingest->plan.inlet, &piece))
            take_piece(ingest, &piece);
        else
            has_more = takes_messages && spent_s < LAST_ROOM_S + LAST_MESSAGES_S &&
                       fetch(ingest, false) == INLET_PIECE;
        dating_release_samples(&ingest->dating);
    }
    post_report(ingest);
    ingest->report.clues = (struct stream_clues){0};
}

bool ingest_stop(struct ingest *ingest, const struct ingest_plan *next, struct error *error)
{
    if (!ingest->is_running)
        return true;
    ingest->must_stop = true;
    pthread_join(ingest->thread, NULL);
    ingest->is_running = false;
    dating_release_samples(&ingest->dating);

    const struct ingest_plan *plan = &ingest->plan;
    const bool keeps_inlet = next && next->inlet == plan->inlet;
    if (!keeps_inlet || next->input->format != plan->input->format)
        store_rest(ingest, !keeps_inlet);
    if (next && !keeps_inlet)
        inlet_take_over(next->inlet, plan->inlet);
    return !ingest->has_failed || error_set(error, "%s", ingest->error.text);
}
