#include "daemon/sink/sample_recorder.h"

#include <errno.h>
#include <stdatomic.h>

#include "daemon/base/ring.h"
#include "daemon/base/thread.h"
#include "daemon/sink/delivery.h"
#include "daemon/sink/sigmf_recording.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

static const double SAVE_PERIOD_S = 0.5; // the most that a kill can cost of the marks
// A busy disk can hold up a write for seconds.
static const double BUFFER_S = 2;
static const double LEAST_BUFFER_BYTES = 64 << 20, MOST_BUFFER_BYTES = 512 << 20;

enum {
    WRITE_SAMPLES = 1 << 20 // room comes free after each write
};

struct sample_recorder {
    struct path destination;
    struct delivery delivery;
    struct timeline *timeline;
    struct ring *ring;
    size_t sample_bytes;
    uint64_t next_put_sample;
    pthread_t thread;
    atomic_bool is_late; // so that it only counts what is left
    atomic_int holders;  // its owner, and its thread, which a slow disk may keep for longer

    // These are the thread's.
    struct sigmf_recording recording;
    uint64_t next_sample; // that would follow those written
    bool has_had_data;
    int failure; // why there is no file
    double retry_at_s, save_at_s;
};

void sample_recorder_put(struct sample_recorder *recorder, uint64_t first_sample,
                         struct sample_run run, struct optional_number center_frequency_hz)
{
    ring_tune(recorder->ring, center_frequency_hz);
    ring_lose(recorder->ring, first_sample - recorder->next_put_sample);
    recorder->next_put_sample = first_sample + run.count;
    const size_t dropped = ring_put_or_drop(recorder->ring, run);
    if (dropped > 0)
        delivery_count_lost(&recorder->delivery, dropped * recorder->sample_bytes, EAGAIN);
}

void sample_recorder_withhold(struct sample_recorder *recorder, bool withholds)
{
    ring_withhold(recorder->ring, withholds);
}

// Sees to it that there is a file, and that it says which sample comes next.
static int prepare_file(struct sample_recorder *recorder, const struct ring_view *view)
{
    struct sigmf_recording *recording = &recorder->recording;
    const uint64_t sample = view->first_sample;
    const bool is_retuned =
        !optional_numbers_match(view->center_frequency_hz, recording->center_frequency_hz);
    recording->center_frequency_hz = view->center_frequency_hz;
    const bool is_deleted = recording->data.is_open && recording_was_deleted(&recording->data);
    delivery_count_fault(&recorder->delivery, is_deleted ? ENOENT : 0);
    if (is_deleted || json_array_size(recording->captures) == MAX_RECORDED_CAPTURES)
        delivery_count_fault(&recorder->delivery, sigmf_recording_close(recording));

    const struct anchor next = timeline_at(recorder->timeline, (double)sample);
    if (!recording->data.is_open) {
        const int failure = sigmf_recording_open(recording, next);
        if (!failure)
            delivery_name_file(&recorder->delivery, recording->data.path);
        return failure;
    }
    const bool follows = !is_retuned && sample == recorder->next_sample &&
                         timeline_next_anchor(recorder->timeline, sample - 1) != sample;
    return follows ? 0 : sigmf_recording_mark(recording, next);
}

static void record(struct sample_recorder *recorder, const struct ring_view *view)
{
    const struct sample_run run = view->run;
    const size_t bytes = run.count * recorder->sample_bytes;
    recorder->has_had_data = true;
    if (recorder->is_late) {
        recorder->failure = EAGAIN;
    } else if (clock_now_s() >= recorder->retry_at_s) {
        recorder->failure = prepare_file(recorder, view);
        if (!recorder->failure)
            recorder->failure = recording_write(&recorder->recording.data, run.samples, bytes);
        if (recorder->failure) {
            sigmf_recording_close(&recorder->recording);
            recorder->retry_at_s = clock_now_s() + RETRY_PERIOD_S;
        }
    }
    recorder->next_sample = view->first_sample + run.count;
    if (recorder->failure)
        delivery_count_lost(&recorder->delivery, bytes, recorder->failure);
    else
        delivery_count(&recorder->delivery, bytes);
}

static void save_if_due(struct sample_recorder *recorder)
{
    if (!recorder->recording.has_unsaved_captures || clock_now_s() < recorder->save_at_s)
        return;
    delivery_count_fault(&recorder->delivery, sigmf_recording_save(&recorder->recording));
    recorder->save_at_s = clock_now_s() + SAVE_PERIOD_S;
}

static void *run_recorder(void *context)
{
    struct sample_recorder *recorder = context;
    pthread_setname_np(pthread_self(), "sample recorder");
    struct ring_view view;
    do {
        if (!recorder->has_had_data)
            delivery_count_probe(&recorder->delivery, recording_probe(&recorder->recording.data));
        view = ring_peek(recorder->ring, 0, WRITE_SAMPLES, clock_now_s() + WRITE_PERIOD_S);
        const uint64_t step = timeline_next_anchor(recorder->timeline, view.first_sample);
        view.run.count = fewer(fewer(view.run.count, WRITE_SAMPLES), step - view.first_sample);
        if (view.run.count > 0)
            record(recorder, &view);
        ring_release(recorder->ring, 0, view.run.count);
        save_if_due(recorder);
        delivery_count_fault(&recorder->delivery, recording_tend(&recorder->recording.data));
    } while (!view.is_closed || view.run.count > 0 || view.has_gap);
    delivery_count_fault(&recorder->delivery, sigmf_recording_close(&recorder->recording));
    sample_recorder_destroy(recorder);
    return NULL;
}

struct sample_recorder *sample_recorder_open(const struct input_config *input,
                                             struct timeline *timeline, struct error *error)
{
    struct sample_recorder *recorder = allocate_aligned(sizeof *recorder, error);
    if (!recorder)
        return NULL;
    recorder->destination = input->record;
    recorder->timeline = timeline;
    recorder->sample_bytes = iq_sample_bytes(input->format);
    delivery_init(&recorder->delivery, recorder->destination.text, "the disk cannot keep up");
    sigmf_recording_init(&recorder->recording, input);

    const double wanted_bytes = BUFFER_S * input->sample_rate_hz * (double)recorder->sample_bytes;
    const size_t bytes = (size_t)fmin(fmax(wanted_bytes, LEAST_BUFFER_BYTES), MOST_BUFFER_BYTES);
    recorder->ring = ring_create(bytes / recorder->sample_bytes, recorder->sample_bytes, 1, error);
    recorder->holders = 2;
    if (recorder->ring && thread_start(&recorder->thread, run_recorder, recorder, error))
        return recorder;
    recorder->holders = 1;
    sample_recorder_destroy(recorder);
    return NULL;
}

struct output_status sample_recorder_read_status(struct sample_recorder *recorder)
{
    struct output_status status = delivery_read(&recorder->delivery);
    status.format = "sigmf";
    return status;
}

void sample_recorder_settle(struct sample_recorder *recorder, double deadline_s)
{
    ring_close(recorder->ring);
    if (thread_join_within(recorder->thread, deadline_s - clock_now_s()))
        return;
    recorder->is_late = true;
    if (thread_join_within(recorder->thread, 2 * WRITE_PERIOD_S))
        return;
    pthread_detach(recorder->thread);
    const size_t unwritten = ring_read_counts(recorder->ring).waiting_samples;
    if (unwritten > 0)
        delivery_count_lost(&recorder->delivery, unwritten * recorder->sample_bytes, EAGAIN);
}

void sample_recorder_destroy(struct sample_recorder *recorder)
{
    if (--recorder->holders > 0)
        return;
    ring_destroy(recorder->ring);
    free(recorder);
}
