// The ingest thread copies the samples into a ring, and a disk writer's thread writes them out.
#include "daemon/sink/sample_recorder.h"

#include <errno.h>

#include "daemon/base/ring.h"
#include "daemon/base/thread.h"
#include "daemon/sink/disk_writer.h"
#include "daemon/sink/sigmf_recording.h"
#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"

// These are chosen by judgement. The metadata is rewritten whole, so it is saved no more often than
// this; a kill can lose the capture segments of that time.
static const double SAVE_PERIOD_S = 0.5;
// The ring holds this much input, within these bounds, since a busy disk can hold up a write for
// seconds. It trades memory against the longest stall that costs no samples.
static const double BUFFER_S = 2;
static const double MIN_BUFFER_BYTES = 64 << 20, MAX_BUFFER_BYTES = 512 << 20;

enum {
    // Room in the ring comes free only after a write, so one takes at most an eighth of the ring.
    WRITE_SAMPLES = 1 << 20
};

struct sample_recorder {
    struct path destination;
    struct delivery delivery;
    struct timeline *timeline;
    struct ring *ring;
    size_t sample_bytes;
    uint64_t next_put_sample;
    struct disk_writer writer;
    atomic_bool is_late; // the time for writing is up, so what is left is only counted

    // These belong to the thread.
    struct sigmf_recording recording;
    uint64_t next_sample; // that would follow those written
    double save_at_s;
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

// Makes sure that a file is open, and that its metadata accounts for the next sample.
static int prepare_file(struct sample_recorder *recorder, const struct sample_block *view)
{
    struct sigmf_recording *recording = &recorder->recording;
    const uint64_t sample = view->first_sample;
    const bool is_retuned =
        !optional_numbers_match(view->center_frequency_hz, recording->center_frequency_hz);
    recording->center_frequency_hz = view->center_frequency_hz;
    disk_writer_end_if_deleted(&recorder->writer);
    if (json_array_size(recording->captures) == MAX_RECORDED_CAPTURES)
        disk_writer_end_file(&recorder->writer);

    const struct anchor next = timeline_at(recorder->timeline, (double)sample);
    if (!recording->data.is_open) {
        const int failure = sigmf_recording_open(recording, next);
        if (!failure)
            delivery_name_file(&recorder->delivery, recording->data.names.path);
        return failure;
    }
    const bool follows = !is_retuned && sample == recorder->next_sample &&
                         timeline_next_anchor(recorder->timeline, sample - 1) != sample;
    return follows ? 0 : sigmf_recording_mark(recording, next);
}

static void record(struct sample_recorder *recorder, const struct sample_block *view)
{
    const struct sample_run run = view->run;
    const size_t bytes = run.count * recorder->sample_bytes;
    if (recorder->is_late) {
        delivery_count_lost(&recorder->delivery, bytes, EAGAIN);
        return;
    }
    if (disk_writer_may_open(&recorder->writer))
        disk_writer_check(&recorder->writer, prepare_file(recorder, view));
    disk_writer_write(&recorder->writer, run.samples, bytes);
    recorder->next_sample = view->first_sample + run.count;
}

static void save_if_due(struct sample_recorder *recorder)
{
    if (!recorder->recording.has_unsaved_captures || clock_now_s() < recorder->save_at_s)
        return;
    delivery_count_fault(&recorder->delivery, sigmf_recording_save(&recorder->recording));
    recorder->save_at_s = clock_now_s() + SAVE_PERIOD_S;
}

// A write ends at the timeline's next anchor, where a capture segment must begin.
static bool write_queued(void *context)
{
    struct sample_recorder *recorder = context;
    struct sample_block view =
        ring_peek(recorder->ring, 0, WRITE_SAMPLES, clock_now_s() + WRITE_PERIOD_S);
    const uint64_t step = timeline_next_anchor(recorder->timeline, view.first_sample);
    view.run.count = fewer(fewer(view.run.count, WRITE_SAMPLES), step - view.first_sample);
    if (view.run.count > 0)
        record(recorder, &view);
    ring_release(recorder->ring, 0, view.run.count);
    save_if_due(recorder);
    return !view.is_closed || view.run.count > 0 || view.has_gap;
}

static int close_file(void *recorder)
{
    return sigmf_recording_close(&((struct sample_recorder *)recorder)->recording);
}

static void destroy(void *recorder)
{
    ring_destroy(((struct sample_recorder *)recorder)->ring);
    free(recorder);
}

struct sample_recorder *sample_recorder_open(const struct input_config *input,
                                             struct timeline *timeline, struct error *error)
{
    static const struct disk_writer_ops ops = {"sample recorder", write_queued, close_file,
                                               destroy};
    struct sample_recorder *recorder = allocate_aligned(sizeof *recorder, error);
    if (!recorder)
        return NULL;
    recorder->destination = input->record;
    recorder->timeline = timeline;
    recorder->sample_bytes = iq_sample_bytes(input->format);
    delivery_init(&recorder->delivery, recorder->destination.text, "the disk cannot keep up");
    sigmf_recording_init(&recorder->recording, input);
    recorder->writer = (struct disk_writer){&ops, recorder, &recorder->recording.data,
                                            .delivery = &recorder->delivery};

    const double wanted_bytes = BUFFER_S * input->sample_rate_hz * (double)recorder->sample_bytes;
    const size_t bytes = (size_t)fmin(fmax(wanted_bytes, MIN_BUFFER_BYTES), MAX_BUFFER_BYTES);
    recorder->ring = ring_create(bytes / recorder->sample_bytes, recorder->sample_bytes, 1, error);
    if (recorder->ring && disk_writer_start(&recorder->writer, error))
        return recorder;
    destroy(recorder);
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
    if (thread_join_within(recorder->writer.thread, deadline_s - clock_now_s()))
        return;
    // Unless the disk has hung, the thread now has time to close the files in good order.
    recorder->is_late = true;
    if (disk_writer_join(&recorder->writer, clock_now_s() + 2 * WRITE_PERIOD_S))
        return;
    const size_t unwritten = ring_read_counts(recorder->ring).waiting_samples;
    if (unwritten > 0)
        delivery_count_lost(&recorder->delivery, unwritten * recorder->sample_bytes, EAGAIN);
}

void sample_recorder_destroy(struct sample_recorder *recorder)
{
    disk_writer_release(&recorder->writer);
}
